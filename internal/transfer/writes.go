package transfer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/pkg/slots"
)

var errResharded = errors.New("slots are moving in the source; import once that has ended")

// write copies a command of a source's log. A transaction's commands come one by one.
func (c *copier) write(ctx context.Context, args [][]byte) error {
	name := lower(args[0])
	switch name {
	case "ping", "replconf", "multi", "exec", "publish", "spublish", "script":
		return nil
	case "select", "function", "flushall", "flushdb", "swapdb":
		return c.keyless(ctx, args)
	case "restore-asking", "slotkv.drop":
		return errResharded
	}
	if (name == "move" || name == "copy" && len(args) > 4) && (c.sharded || c.DB != nil) {
		return fmt.Errorf("the source ran %s between databases, and only one is copied", args[0])
	}
	keys, err := c.shop.keys(args)
	if err != nil || len(keys) == 0 {
		return err
	}
	if wanted, err := c.enter(ctx, keys[0]); !wanted {
		return err
	}
	c.writes.Add(1)
	first := slots.Of(keys[0])
	switch {
	case !c.sharded || !slices.ContainsFunc(keys[1:], func(key []byte) bool { return slots.Of(key) != first }):
		c.to.add(keys[0], false, c.postponed(args)...)
	case name == "del" || name == "unlink":
		for _, key := range keys {
			c.to.add(key, false, "DEL", key)
		}
	case name == "mset" || name == "msetnx": // which is logged only if it set them all
		for pair := range slices.Chunk(args[1:], 2) {
			c.to.add(pair[0], false, "SET", pair[0], pair[1])
		}
	default:
		return c.acrossSlots(ctx, args, keys)
	}
	return nil
}

// acrossSlots runs a command such as RENAME or SUNIONSTORE in the workshop, on copies of its keys.
func (c *copier) acrossSlots(ctx context.Context, args, keys [][]byte) error {
	for i := range keys {
		keys[i] = bytes.Clone(keys[i])
	}
	slices.SortFunc(keys, bytes.Compare)
	keys = slices.CompactFunc(keys, bytes.Equal)
	var payloads, deadlines []*request
	for _, key := range keys {
		payloads, deadlines = append(payloads, c.to.add(key, true, "DUMP", key)), append(deadlines, c.to.add(key, true, "PEXPIRETIME", key))
	}
	if err := c.to.flush(ctx); err != nil {
		return err
	}
	c.shop.tick()
	for i, key := range keys {
		deadline, _ := deadlines[i].reply.Int64()
		if payload, err := payloads[i].reply.Text(); err != nil { // the key is missing
			continue
		} else if err := c.shop.apply([]byte("RESTORE"), key, strconv.AppendInt(nil, max(deadline, 0), 10), []byte(payload), []byte("ABSTTL")); err != nil {
			return err
		}
	}
	if err := c.shop.apply(args...); err != nil {
		return err
	}
	for _, key := range keys {
		c.restore(key, 0)
	}
	return c.to.flush(ctx) // before another request names these keys
}

// keyless copies a command that names no key.
func (c *copier) keyless(ctx context.Context, args [][]byte) (err error) {
	switch name := lower(args[0]); {
	case name == "select" && len(args) == 2:
		return c.selectDB(args[1])
	case name == "flushall" || name == "flushdb":
		return c.flushed(ctx, name == "flushall")
	case name == "swapdb" && (c.sharded || c.DB != nil):
		return errors.New("the source ran SWAPDB, and only one database is copied")
	case len(args) == 3 && lower(args[1]) == "load": // Each shard of the source has the library.
		args = [][]byte{args[0], args[1], []byte("REPLACE"), args[2]}
	}
	_, err = c.to.everywhere(ctx, asAny(args)...)
	if c.slots != slots.Full() && len(args) > 1 && lower(args[1]) == "delete" && isMissingLibrary(err) {
		return nil
	}
	return err
}

// flushed deletes what has come from this source, or from its selected database.
func (c *copier) flushed(ctx context.Context, all bool) error {
	db, wanted, err := c.destination(c.db)
	switch {
	case !all && (!wanted || err != nil): // nothing has come from there
		return nil
	case c.Merge:
		return errors.New("the source was flushed, and with --merge its keys cannot be told from the cluster's own")
	case all:
		db = 0
	}
	if err := c.to.use(ctx, db); err != nil {
		return err
	}
	if c.slots == slots.Full() {
		_, err := c.to.everywhere(ctx, map[bool]string{true: "FLUSHALL", false: "FLUSHDB"}[all])
		return err
	}
	return c.to.scan(ctx, func(keys []string) error {
		for _, key := range keys {
			if c.slots.Has(slots.Of([]byte(key))) {
				c.to.add([]byte(key), true, "DEL", key)
			}
		}
		return c.to.flush(ctx)
	})
}

func isMissingLibrary(err error) bool {
	refusal, ok := errors.AsType[redis.Error](err)
	return ok && redis.HasErrorPrefix(refusal, "Library not found")
}
