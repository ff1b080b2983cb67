package commands

import (
	"math"
	"math/bits"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/vector"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// A bitmap is a string. Its bit 0 is the highest of its first byte.
const (
	errBitOffset engine.Error = "ERR bit offset is not an integer or out of range"
)

func bitmapCommands() []engine.Command {
	const writes, span = engine.Write | engine.DenyOOM, " [start [end [BYTE | BIT]]]"
	one := engine.KeyAt(1)
	return []engine.Command{
		{Name: "getbit", Arity: 3, Flags: engine.ReadOnly | engine.Fast, Keys: one, ACL: engine.Bitmap, Run: getbit,
			Doc: doc("key offset", "Returns a bit of a string.", "O(1)")},
		{Name: "setbit", Arity: 4, Flags: writes, Keys: one, ACL: engine.Bitmap, Run: setbit,
			Doc: doc("key offset value", "Sets a bit of a string, and returns what it was.", "O(1)")},
		{Name: "bitcount", Arity: -2, Flags: engine.ReadOnly, Keys: one, ACL: engine.Bitmap, Run: bitcount,
			Doc: doc("key"+span, "Counts the bits that are set.", "O(bytes)")},
		{Name: "bitpos", Arity: -3, Flags: engine.ReadOnly, Keys: one, ACL: engine.Bitmap, Run: bitpos,
			Doc: doc("key bit"+span, "Finds the first bit that is 1, or 0.", "O(bytes)")},
		{Name: "bitop", Arity: -4, Flags: writes, Keys: engine.KeyRange(2, -1).Use(engine.OW|engine.Update, engine.RO|engine.Access),
			ACL: engine.Bitmap, Run: new(bitCombiner).bitop,
			Doc: doc("AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE destkey key [key ...]", "Combines strings bit by bit, and stores the result.", "O(bytes)")},
		{Name: "bitfield", Arity: -2, Flags: writes, Keys: one, NarrowUse: bitfieldKeyUse, ACL: engine.Bitmap, Run: bitfield,
			Doc: doc("key [GET type offset | SET type offset value | INCRBY type offset increment | OVERFLOW WRAP|SAT|FAIL ...]",
				"Reads and changes integers of any width in a string.", "O(1) for each operation")},
		{Name: "bitfield_ro", Arity: -2, Flags: engine.ReadOnly | engine.Fast, Keys: one, ACL: engine.Bitmap, Run: bitfield,
			Doc: doc("key [GET type offset ...]", "Is BITFIELD with only GET.", "O(1) for each operation")},
	}
}

// parseBitOffset returns the place of the bit at which the n-th field of some width starts.
func parseBitOffset(c *engine.Call, arg []byte, width int64) (int64, error) {
	n, ok := resp.ParseInt(arg)
	if maxBits := 8 * c.MaxString(); !ok || n < 0 || n >= maxBits || n*width >= maxBits {
		return 0, errBitOffset
	}
	return n * width, nil
}

func bitAt(value []byte, offset int64) bool {
	return offset/8 < int64(len(value)) && value[offset/8]&(0x80>>(offset%8)) != 0
}

// GETBIT key offset
func getbit(c *engine.Call) error {
	offset, err := parseBitOffset(c, c.Args[2], 1)
	if err != nil {
		return err
	}
	e, err := c.Find(1, keyspace.String)
	if err != nil {
		return err
	}
	c.Reply.Flag(bitAt(stringOf(&e), offset))
	return nil
}

// SETBIT key offset value
func setbit(c *engine.Call) error {
	offset, err := parseBitOffset(c, c.Args[2], 1)
	if err != nil {
		return err
	}
	on := string(c.Args[3]) == "1"
	if !on && string(c.Args[3]) != "0" {
		return engine.Error("ERR bit is not an integer or out of range")
	}
	e, err := c.Find(1, keyspace.String)
	if err != nil {
		return err
	}
	grew := growString(&e, int(offset/8)+1)
	was := bitAt(e.Payload(), offset)
	if was != on {
		e.Edit(int(offset/8), 1)[0] ^= 0x80 >> (offset % 8)
	}
	if grew || was != on {
		c.Changed(&e, stringEvent("setbit"))
	}
	c.Reply.Flag(was)
	return nil
}

// A bitRange is the "start end BYTE|BIT" of a command.
type bitRange struct {
	start, end int64
	inBits     bool
}

func parseBitRange(args [][]byte) (r bitRange, err error) {
	r.end = math.MaxInt64
	if len(args) > 3 {
		return r, engine.ErrSyntax
	}
	if len(args) > 0 {
		r.start, err = parseInt(args[0])
	}
	if len(args) > 1 && err == nil {
		r.end, err = parseInt(args[1])
	}
	if len(args) > 2 && err == nil {
		r.inBits = engine.Is(args[2], "bit")
		if !r.inBits && !engine.Is(args[2], "byte") {
			err = engine.ErrSyntax
		}
	}
	return r, err
}

// bounds returns the first bit of the range in a string, and the bit after the last.
func (r bitRange) bounds(value []byte) (from, to int64) {
	if r.inBits {
		return clampStringRange(r.start, r.end, int64(len(value))*8)
	}
	from, to = clampStringRange(r.start, r.end, int64(len(value)))
	return from * 8, to * 8
}

// BITCOUNT key [start [end [BYTE | BIT]]]
func bitcount(c *engine.Call) error {
	r, err := parseBitRange(c.Args[2:])
	if err != nil {
		return err
	}
	e, err := c.Find(1, keyspace.String)
	if err != nil {
		return err
	}
	value := stringOf(&e)
	if r.start < 0 && r.start > r.end {
		value = nil
	}
	from, to := r.bounds(value)
	c.Reply.Count(countBits(value, from, to))
	return nil
}

func countBits(value []byte, from, to int64) int {
	if from == to {
		return 0
	}
	value = value[from/8 : (to+7)/8]
	outside := bits.OnesCount8(value[0]>>(8-from%8)) + bits.OnesCount8(value[len(value)-1]<<((to-1)%8+1))
	return vector.Count(value) - outside
}

// BITPOS key bit [start [end [BYTE | BIT]]]
//
// Unless an end is given, zeros follow the string.
func bitpos(c *engine.Call) error {
	bit, err := parseInt(c.Args[2])
	if err != nil {
		return err
	}
	if bit != 0 && bit != 1 {
		return engine.Error("ERR The bit argument must be 1 or 0.")
	}
	r, err := parseBitRange(c.Args[3:])
	if err != nil {
		return err
	}
	e, err := c.Find(1, keyspace.String)
	if err != nil {
		return err
	}
	if !e.Exists() {
		c.Reply.Int(-bit)
		return nil
	}
	from, to := r.bounds(e.Payload())
	at := findBit(e.Payload(), bit == 1, from, to)
	if from == to || at == to && (bit == 1 || len(c.Args) > 4) {
		at = -1
	}
	c.Reply.Int(at)
	return nil
}

// findBit returns the place of the first such bit in a range, or else to.
func findBit(value []byte, bit bool, from, to int64) int64 {
	var unwanted byte
	if !bit {
		unwanted = math.MaxUint8
	}
	for from < to {
		if wanted := (value[from/8] ^ unwanted) << (from % 8); wanted != 0 {
			return min(from+int64(bits.LeadingZeros8(wanted)), to)
		}
		next := from/8 + 1
		from = 8 * (next + int64(vector.Skip(value[next:(to+7)/8], unwanted)))
	}
	return to
}
