package commands

import (
	"bytes"
	"fmt"
	"strconv"
	"sync"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A cursor of CLUSTERSCAN is 0, or "order-{tag}-position". The tag routes it like a key of its slot. The order
// names the table in which the position counts: in any other, as after a failover or a move, the slot starts over.
func clusterScanCommand() engine.Command {
	cursor := engine.KeyAt(1)
	cursor.Channels = true
	return engine.Command{Name: "clusterscan", Arity: -2, Flags: engine.ReadOnly, Keys: cursor, ACL: engine.Keyspace,
		Tips: engine.SpecialRequest | engine.SpecialResponse, Run: clusterScan,
		Demands: func(args [][]byte) engine.Flags {
			if string(args[1]) == "0" {
				return engine.ReadOnly | engine.Unrouted
			}
			return engine.ReadOnly
		},
		Doc: doc("cursor [MATCH pattern] [COUNT count] [TYPE type] [SLOT slot]",
			"Is SCAN for a whole sharded cluster. Its cursor is routed like a key.", "O(count)")}
}

// slotTags has a short hash tag for each slot.
var slotTags = sync.OnceValue(func() *[slots.Count]string {
	const letters = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
	var tags [slots.Count]string
	var tag []byte
	for n, left := 1, len(tags); left > 0; n++ {
		tag = tag[:0]
		for rest := n; rest > 0; rest = (rest - 1) / len(letters) {
			tag = append(tag, letters[(rest-1)%len(letters)])
		}
		if slot := slots.Of(tag); tags[slot] == "" {
			tags[slot] = string(tag)
			left--
		}
	}
	return &tags
})

func orderOf(db *keyspace.DB, slot slots.Slot) string {
	return strconv.FormatUint(uint64(db.Table(slot).Order()), 36)
}

func formatClusterCursor(db *keyspace.DB, at keyspace.Cursor) string {
	order := "0"
	if uint32(at) != 0 {
		order = orderOf(db, at.Slot())
	}
	return fmt.Sprintf("%s-{%s}-%d", order, slotTags()[at.Slot()], uint32(at))
}

func parseClusterCursor(db *keyspace.DB, arg []byte) (keyspace.Cursor, error) {
	order, rest, opened := bytes.Cut(arg, []byte("-{"))
	_, digits, closed := bytes.Cut(rest, []byte("}-"))
	position, err := strconv.ParseUint(string(digits), 10, 64)
	if !opened || !closed || err != nil {
		return 0, engine.Error("ERR Invalid cursor")
	}
	slot := slots.Of(arg)
	if string(order) != orderOf(db, slot) {
		position = 0
	}
	return keyspace.SlotCursor(slot) | keyspace.Cursor(uint32(position)), nil
}

// parseClusterScan returns the options, and the first and the last of the slots to scan.
func parseClusterScan(c *engine.Call) (o scanOptions, first, last slots.Slot, err error) {
	var others [][]byte
	last = slots.Count - 1
	for args := c.Args[2:]; len(args) > 0; args = args[min(2, len(args)):] {
		if len(args) == 1 || !engine.Is(args[0], "slot") {
			others = append(others, args[:min(2, len(args))]...)
			continue
		}
		switch n, err := parseInt(args[1]); {
		case first == last:
			return o, 0, 0, engine.Error("ERR SLOT option can only be specified once")
		case err != nil || n < 0 || n >= slots.Count:
			return o, 0, 0, engine.Error("ERR Invalid or out of range slot")
		default:
			first, last = slots.Slot(n), slots.Slot(n)
		}
	}
	o, err = parseScanOptions(c, others)
	return o, first, last, err
}

// CLUSTERSCAN cursor [MATCH pattern] [COUNT count] [TYPE type] [SLOT slot]
func clusterScan(c *engine.Call) error {
	if !c.Sharded() {
		return engine.Error("ERR This instance has cluster support disabled")
	}
	o, first, last, err := parseClusterScan(c)
	if err != nil {
		return err
	}
	var keys [][]byte
	at := keyspace.SlotCursor(first)
	if string(c.Args[1]) != "0" {
		if at, err = parseClusterCursor(c.DB, c.Args[1]); err != nil {
			return err
		}
		if at.Slot() < first || at.Slot() > last {
			return engine.Error("ERR Cursor slot mismatch with SLOT argument")
		}
		keys, at = scanOwnSlots(c.DB, at, last, &o)
		c.Reveal() // of more slots than the cursor's
	}
	c.Reply.Array(2)
	if at.Slot() > last {
		c.Reply.String("0")
	} else {
		c.Reply.String(formatClusterCursor(c.DB, at))
	}
	c.Reply.Array(len(keys))
	for _, key := range keys {
		c.Reply.Bulk(key)
	}
	return nil
}

// scanOwnSlots does a step of a scan, which ends after the last slot or before one of another node.
func scanOwnSlots(db *keyspace.DB, at keyspace.Cursor, last slots.Slot, o *scanOptions) (keys [][]byte, next keyspace.Cursor) {
	end := db.ShownUntil(at.Slot()+1, last+1)
	visit := func(e *keyspace.Entry) {
		if e.Slot < end && o.wants(e) {
			keys = append(keys, e.Key)
		}
	}
	for left, buckets := o.count, o.count*10; left > 0 && buckets > 0; buckets-- {
		var seen int
		at, seen = db.Scan(at, visit)
		if at == 0 || at.Slot() >= end {
			return keys, keyspace.SlotCursor(end)
		}
		left -= seen
	}
	return keys, at
}
