package topology

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/slotkv/slotkv/pkg/slots"
)

// CmdLoad asks a node for its LoadReport, as JSON. The Start and NextSlow of an earlier report may follow,
// which leave out the slow commands that it had.
const CmdLoad = "slotkv.load"

// SamplerName is the client name of the connections on which clusterctl reads a node's figures again and again.
const SamplerName = "clusterctl-sampler"

// A LoadReport is what a node has counted since it started. No count falls while Start stays the same,
// whatever becomes of the node's role and slots, so that the difference of two reports is the load between them.
type LoadReport struct {
	Start int64         `json:"start"` // in Unix nanoseconds
	Age   time.Duration `json:"age"`   // since then, by a clock that does not jump

	Slots   SlotRecords `json:"slots"`
	HotKeys []HotKey    `json:"hot_keys"`
	BigKeys []BigKey    `json:"big_keys"`
	// Searching is set while much of the data has yet to be searched for big keys.
	Searching bool `json:"searching,omitempty"`

	Slow     []SlowCommand `json:"slow"`
	NextSlow int64         `json:"next_slow"`
}

// Traffic is what clients' commands have cost.
type Traffic struct {
	Commands int64         `json:"commands"`
	Time     time.Duration `json:"time"`
	In       int64         `json:"in"` // bytes
	Out      int64         `json:"out"`
}

// A KeyName is a key, or the start of a long one.
type KeyName struct {
	DB     int        `json:"db"`
	Slot   slots.Slot `json:"slot"`
	Name   []byte     `json:"name"`
	Length int        `json:"length"` // of the whole key
}

// A HotKey has the traffic of a key since the node began to follow it. Each such beginning has another Serial.
type HotKey struct {
	KeyName
	Serial uint64 `json:"serial"`
	Traffic
}

// A BigKey is one of a node's biggest.
type BigKey struct {
	KeyName
	Type   string `json:"type"`
	Memory int64  `json:"memory"`
}

// A SlowCommand is an entry of the slow log.
type SlowCommand struct {
	At     time.Time     `json:"at"`
	Took   time.Duration `json:"took"`
	Args   [][]byte      `json:"args"`
	Client string        `json:"client"`
	Name   []byte        `json:"name"`
}

// A SlotRecord has a slot's traffic at a node, and what the node holds of it now.
type SlotRecord struct {
	Slot slots.Slot
	Traffic
	Keys, Memory int64
}

// SlotRecords are packed as varints, since a node has thousands and serves no client while it writes them.
type SlotRecords []byte

// Append adds a record.
func (p SlotRecords) Append(r SlotRecord) SlotRecords {
	for _, n := range [...]int64{int64(r.Slot), r.Commands, int64(r.Time), r.In, r.Out, r.Keys, r.Memory} {
		p = binary.AppendUvarint(p, uint64(n))
	}
	return p
}

var errSlotRecords = errors.New("malformed records of slots")

// Unpack returns the records, which must be in the order of their slots.
func (p SlotRecords) Unpack() (records []SlotRecord, err error) {
	for last := int64(-1); len(p) > 0; {
		var n [7]int64
		for i := range n {
			value, size := binary.Uvarint(p)
			if size <= 0 || int64(value) < 0 {
				return nil, errSlotRecords
			}
			n[i], p = int64(value), p[size:]
		}
		if n[0] <= last || n[0] >= slots.Count {
			return nil, errSlotRecords
		}
		last = n[0]
		records = append(records, SlotRecord{slots.Slot(n[0]), Traffic{n[1], time.Duration(n[2]), n[3], n[4]}, n[5], n[6]})
	}
	return records, nil
}
