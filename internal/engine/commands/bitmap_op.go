package commands

import (
	"bytes"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/vector"
)

type bitOperation uint8

const (
	bitAnd bitOperation = iota
	bitOr
	bitXor
	bitNot

	// Valkey lacks the others, so their result is logged.
	bitDiff  // in the first source and in no other
	bitDiff1 // in another source and not in the first
	bitAndOr // in the first source and in another
	bitOne   // in exactly one source
)

// bitStretch bytes of all sources are combined at a time, so that what lies between the steps stays in the cache.
const bitStretch = 8 << 10

// zeroStretch stands for a source that has ended.
var zeroStretch [bitStretch]byte

// A bitCombiner has the room in which BITOP works on a stretch.
type bitCombiner struct{ gathered, twice, again [bitStretch]byte }

// BITOP AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE destkey key [key ...]
//
// A shorter string counts as padded with zeros.
func (b *bitCombiner) bitop(c *engine.Call) error {
	op, err := parseBitOperation(c)
	if err != nil {
		return err
	}
	sources, size := make([][]byte, 0, 32), 0
	for i := 3; i < len(c.Args); i++ {
		e, err := c.Find(i, keyspace.String)
		if err != nil {
			return err
		}
		c.CountRead(&e)
		sources = append(sources, stringOf(&e))
		size = max(size, len(stringOf(&e)))
	}
	if e := c.Peek(2); size > 0 {
		b.compute(op, bitDestination(&e, size, c.Args[3:], sources), sources)
		c.Changed(&e, stringEvent("set"))
		if op > bitNot {
			c.LogAs("SET", c.Args[2], e.Payload())
		}
	} else if e.Exists() {
		e.Delete()
		c.Changed(&e, deleted)
		if op > bitNot {
			c.LogAs("DEL", c.Args[2])
		}
	}
	c.Reply.Count(size)
	return nil
}

// bitDestination returns the place for the result. A destination that is a source too is padded and
// changed in place, so its places in sources are set anew.
func bitDestination(e *keyspace.Entry, size int, keys, sources [][]byte) (result []byte) {
	for i, key := range keys {
		if !bytes.Equal(key, e.Key) {
			continue
		}
		if result == nil {
			growString(e, size)
			e.SetDeadline(keyspace.NoDeadline)
			result = e.Edit(0, size)
		}
		sources[i] = result
	}
	if result == nil {
		return e.Create(keyspace.PlainString, size, keyspace.NoDeadline)
	}
	return result
}

func parseBitOperation(c *engine.Call) (bitOperation, error) {
	switch name := c.Args[1]; {
	case engine.Is(name, "and"):
		return bitAnd, nil
	case engine.Is(name, "or"):
		return bitOr, nil
	case engine.Is(name, "xor"):
		return bitXor, nil
	case engine.Is(name, "one"):
		return bitOne, nil
	case engine.Is(name, "diff"):
		return bitDiff, needTwoSources(c)
	case engine.Is(name, "diff1"):
		return bitDiff1, needTwoSources(c)
	case engine.Is(name, "andor"):
		return bitAndOr, needTwoSources(c)
	case !engine.Is(name, "not"):
		return 0, engine.ErrSyntax
	case len(c.Args) > 4:
		return 0, engine.Error("ERR BITOP NOT must be called with a single source key.")
	}
	return bitNot, nil
}

func needTwoSources(c *engine.Call) error {
	if len(c.Args) < 5 {
		return engine.Errorf("ERR BITOP %s must be called with at least two source keys.", bytes.ToUpper(c.Args[1]))
	}
	return nil
}

// compute fills result, which is as long as the longest source and may be one of them. A stretch ends
// where any source does.
func (b *bitCombiner) compute(op bitOperation, result []byte, sources [][]byte) {
	first, others := sources[0], sources[1:]
	for at := 0; at < len(result); {
		left := slices.DeleteFunc(others, func(source []byte) bool { return len(source) <= at })
		if op == bitAnd && len(left) < len(others) {
			first = nil
		}
		others = left
		end, part := min(at+bitStretch, len(result)), zeroStretch[:]
		if at < len(first) {
			end, part = min(end, len(first)), first[at:]
		}
		for _, source := range others {
			end = min(end, len(source))
		}
		b.combine(op, result[at:end], part, others, at)
		at = end
	}
}

// combine fills a stretch of the result from that of the first source, and from the others at an offset.
// It writes there only in its last step.
func (b *bitCombiner) combine(op bitOperation, result, first []byte, others [][]byte, at int) {
	n := len(result)
	switch op {
	case bitAnd:
		if len(others) == 0 {
			copy(result, first)
		} else {
			vector.And.Apply(result, first, b.gather(vector.And, others, at, n))
		}
	case bitOr:
		vector.Or.Apply(result, first, b.gather(vector.Or, others, at, n))
	case bitXor:
		vector.Xor.Apply(result, first, b.gather(vector.Xor, others, at, n))
	case bitNot:
		vector.Nor.Apply(result, first, first)
	case bitDiff:
		vector.AndNot.Apply(result, first, b.gather(vector.Or, others, at, n))
	case bitDiff1:
		vector.AndNot.Apply(result, b.gather(vector.Or, others, at, n), first)
	case bitAndOr:
		vector.And.Apply(result, first, b.gather(vector.Or, others, at, n))
	case bitOne:
		seen, twice := first, zeroStretch[:]
		for _, source := range others {
			vector.And.Apply(b.again[:n], seen, source[at:])
			vector.Or.Apply(b.twice[:n], twice, b.again[:])
			vector.Or.Apply(b.gathered[:n], seen, source[at:])
			seen, twice = b.gathered[:], b.twice[:]
		}
		vector.AndNot.Apply(result, seen, twice)
	}
}

// gather combines n bytes of each source, from an offset on. No sources give zeros.
func (b *bitCombiner) gather(op vector.Op, sources [][]byte, at, n int) []byte {
	if len(sources) == 0 {
		return zeroStretch[:]
	}
	gathered := sources[0][at:]
	for _, source := range sources[1:] {
		op.Apply(b.gathered[:n], gathered, source[at:])
		gathered = b.gathered[:]
	}
	return gathered
}
