package commands

import (
	"bytes"
	"math"
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/glob"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// scanOptions are what follows the cursor in SCAN, HSCAN, SSCAN and ZSCAN.
type scanOptions struct {
	count     int          // at least 1, and small enough to be multiplied by 10
	pattern   glob.Pattern // only if filtered
	filtered  bool
	types     keyspace.TypeSet // empty for any type
	namesOnly bool             // NOVALUES or NOSCORES
}

func (o *scanOptions) matches(name []byte) bool { return !o.filtered || o.pattern.Match(name) }

func (o *scanOptions) setPattern(pattern []byte) {
	o.pattern = glob.Compile(pattern)
	o.filtered = string(pattern) != "*"
}

// wants reports whether a key has the type and the name that are asked for.
func (o *scanOptions) wants(e *keyspace.Entry) bool {
	return (o.types == 0 || o.types.Has(e.Type())) && o.matches(e.Key)
}

func parseCursor(arg []byte) (uint64, error) {
	digits := bytes.TrimPrefix(bytes.TrimLeft(arg, " \t\n\v\f\r"), []byte("+"))
	cursor, err := strconv.ParseUint(string(digits), 10, 64)
	if err != nil {
		return 0, engine.Error("ERR invalid cursor")
	}
	return cursor, nil
}

// parseScan reads the options of the running command. The scans of a value check the cursor and the key
// first, and answer for a missing key without looking at the options.
func parseScan(c *engine.Call) (scanOptions, error) {
	return parseScanOptions(c, c.Args[c.Command.Keys.First+2:])
}

func parseScanOptions(c *engine.Call, args [][]byte) (scanOptions, error) {
	o := scanOptions{count: 10}
	family := c.Command.ACL.Family()
	for len(args) > 0 {
		used := 2
		switch option, valued := args[0], len(args) > 1; {
		case valued && engine.Is(option, "count"):
			n, err := parseInt(args[1])
			if err != nil {
				return o, err
			}
			if n < 1 {
				return o, engine.ErrSyntax
			}
			o.count = int(min(n, math.MaxInt/10))
		case valued && engine.Is(option, "match"):
			o.setPattern(args[1])
		case valued && engine.Is(option, "type") && family == engine.Keyspace:
			o.types = c.DB.TypesNamed(string(args[1]))
			if o.types == 0 {
				return o, engine.Errorf("ERR unknown type name '%.128s'", args[1])
			}
		case engine.Is(option, "novalues"):
			o.namesOnly, used = true, 1
			if family != engine.Hash {
				return o, engine.Error("ERR NOVALUES option can only be used in HSCAN")
			}
		case engine.Is(option, "noscores"):
			o.namesOnly, used = true, 1
			if family != engine.SortedSet {
				return o, engine.Error("ERR NOSCORES option can only be used in ZSCAN")
			}
		default:
			return o, engine.ErrSyntax
		}
		args = args[used:]
	}
	return o, nil
}

// findScanned reads the "key cursor [option ...]" of the scan of a value.
func findScanned(c *engine.Call, t keyspace.Type) (e keyspace.Entry, cursor uint64, o scanOptions, err error) {
	if cursor, err = parseCursor(c.Args[2]); err == nil {
		e, err = c.Find(1, t)
	}
	if err == nil && e.Exists() {
		o, err = parseScan(c)
	}
	return e, cursor, o, err
}

// replyScan makes a scan's reply of the next cursor and the n values written since start.
func replyScan(c *engine.Call, start resp.Mark, n int, cursor uint64) {
	var room [20]byte
	c.Reply.ArrayAt(start, n)
	end := c.Reply.Mark()
	c.Reply.Array(2)
	c.Reply.Bulk(strconv.AppendUint(room[:0], cursor, 10))

	var head [40]byte
	size := copy(head[:], c.Reply.Buf[end:])
	copy(c.Reply.Buf[int(start)+size:], c.Reply.Buf[start:end])
	copy(c.Reply.Buf[start:], head[:size])
}
