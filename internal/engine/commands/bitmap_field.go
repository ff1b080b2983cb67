package commands

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// A bitField is an integer in a bitmap, highest bit first. An unsigned one has at most 63 bits.
type bitField struct {
	offset, width int64
	signed        bool
}

// An overflowRule says what becomes of a result that does not fit its field.
type overflowRule uint8

const (
	overflowWraps overflowRule = iota
	overflowSaturates
	overflowFails
)

// A fieldOperation is a GET, a SET or an INCRBY.
type fieldOperation struct {
	bitField
	sets, adds bool
	operand    int64
	overflow   overflowRule
}

// BITFIELD key [GET type offset | SET type offset value | INCRBY type offset increment | OVERFLOW WRAP|SAT|FAIL ...]
// BITFIELD_RO key [GET type offset ...]
func bitfield(c *engine.Call) error {
	operations, err := parseFieldOperations(c, c.Args[2:], make([]fieldOperation, 0, 8))
	if err != nil {
		return err
	}
	var end int64 // of the bits written
	for _, op := range operations {
		if op.sets || op.adds {
			end = max(end, op.offset+op.width)
		}
	}
	if end > 0 && c.Command.Flags&engine.Write == 0 {
		return engine.Error("ERR BITFIELD_RO only supports the GET subcommand")
	}
	if end > 8*c.MaxString() {
		return errLongString
	}
	e, err := c.Find(1, keyspace.String)
	if err != nil {
		return err
	}
	grown, changed := end > 0 && growString(&e, int((end+7)/8)), false
	c.Reply.Array(len(operations))
	for _, op := range operations {
		wrote, differs := op.run(c, &e)
		changed = changed || differs || wrote && grown
	}
	if changed {
		c.Changed(&e, stringEvent("setbit"))
	} else if grown { // for writes that all failed
		c.Changed(&e, engine.Event{})
	}
	return nil
}

func parseFieldOperations(c *engine.Call, args [][]byte, operations []fieldOperation) (_ []fieldOperation, err error) {
	var op fieldOperation
	for len(args) > 0 && err == nil {
		op.sets, op.adds = engine.Is(args[0], "set"), engine.Is(args[0], "incrby")
		switch {
		case len(args) >= 2 && engine.Is(args[0], "overflow"):
			op.overflow, err = parseOverflowRule(args[1])
			args = args[2:]
		case len(args) >= 3 && engine.Is(args[0], "get"):
			op.bitField, err = parseBitField(c, args[1], args[2])
			operations, args = append(operations, op), args[3:]
		case len(args) >= 4 && (op.sets || op.adds):
			op.bitField, err = parseBitField(c, args[1], args[2])
			if err == nil {
				op.operand, err = parseInt(args[3])
			}
			operations, args = append(operations, op), args[4:]
		default:
			err = engine.ErrSyntax
		}
	}
	return operations, err
}

func parseOverflowRule(arg []byte) (overflowRule, error) {
	for rule, name := range [...]string{"wrap", "sat", "fail"} {
		if engine.Is(arg, name) {
			return overflowRule(rule), nil
		}
	}
	return 0, engine.Error("ERR Invalid OVERFLOW type specified")
}

// parseBitField reads a type such as i16 or u8, and an offset, which after a # counts fields.
func parseBitField(c *engine.Call, kind, offset []byte) (f bitField, err error) {
	ok := len(kind) > 0 && (kind[0] == 'i' || kind[0] == 'u')
	if ok {
		f.signed = kind[0] == 'i'
		f.width, ok = resp.ParseInt(kind[1:])
	}
	if !ok || f.width < 1 || f.width > 64 || f.width == 64 && !f.signed {
		return f, engine.Error("ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.")
	}
	unit := int64(1)
	if rest, counted := bytes.CutPrefix(offset, []byte("#")); counted {
		offset, unit = rest, f.width
	}
	f.offset, err = parseBitOffset(c, offset, unit)
	return f, err
}

// run replies, and reports whether it has written the field, and whether with another value.
func (op *fieldOperation) run(c *engine.Call, e *keyspace.Entry) (wrote, differs bool) {
	old := op.load(stringOf(e))
	if !op.sets && !op.adds {
		c.Reply.Int(old)
		return false, false
	}
	result, ok := op.result(old)
	switch {
	case !ok:
		c.Reply.Null()
		return false, false
	case op.adds:
		c.Reply.Int(result)
	default:
		c.Reply.Int(old)
	}
	op.flip(e, uint64(old^result))
	return true, result != old
}

// result returns the field's next value, or false if the operation fails.
func (op *fieldOperation) result(old int64) (int64, bool) {
	low, high := int64(0), int64(math.MaxInt64)>>(63-min(op.width, 63))
	if op.signed {
		high = math.MaxInt64 >> (64 - op.width)
		low = -high - 1
	}
	if op.sets {
		old = 0
	}
	sum, upwards := old+op.operand, op.operand >= 0
	switch {
	case (sum >= old) == upwards && low <= sum && sum <= high:
		return sum, true
	case op.overflow != overflowSaturates:
		return op.fromTop(uint64(sum) << (64 - op.width)), op.overflow == overflowWraps
	case upwards || op.sets && !op.signed: // an unsigned SET takes a negative number for a huge one
		return high, true
	case op.sets && high-op.operand < 0: // Valkey's own check overflows, and a replica of it must get the same
		return high, true
	}
	return low, true
}

// fromTop returns the value that the highest bits of a word would give the field.
func (f bitField) fromTop(word uint64) int64 {
	if f.signed {
		return int64(word) >> (64 - f.width)
	}
	return int64(word >> (64 - f.width))
}

// load reads the field from a string that zeros follow.
func (f bitField) load(value []byte) int64 {
	var window [9]byte
	copy(window[:], value[min(int(f.offset/8), len(value)):])
	skip := f.offset % 8
	return f.fromTop(binary.BigEndian.Uint64(window[:])<<skip | uint64(window[8]>>(8-skip)))
}

// flip inverts the bits of the field that are set in the lowest bits of mask.
func (f bitField) flip(e *keyspace.Entry, mask uint64) {
	var window [9]byte
	skip, top := f.offset%8, mask<<(64-f.width)
	binary.BigEndian.PutUint64(window[:], top>>skip)
	window[8] = byte(top << (8 - skip))
	part := e.Edit(int(f.offset/8), int((skip+f.width+7)/8))
	for i := range part {
		part[i] ^= window[i]
	}
}

// bitfieldKeyUse lets a BITFIELD that changes nothing do with the permission to read.
func bitfieldKeyUse(args [][]byte) engine.KeyUse {
	if hasWord(args[2:], "set") || hasWord(args[2:], "incrby") {
		return 0
	}
	return engine.RO | engine.Access
}
