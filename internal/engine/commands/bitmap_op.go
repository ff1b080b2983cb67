package commands

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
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

// BITOP AND|OR|XOR|NOT|DIFF|DIFF1|ANDOR|ONE destkey key [key ...]
//
// A shorter string counts as padded with zeros.
func bitop(c *engine.Call) error {
	op, err := parseBitOperation(c)
	if err != nil {
		return err
	}
	sources, size := make([][]byte, 0, 8), 0
	var overwritten []byte // a copy of the destination, if that is a source too
	for i := 3; i < len(c.Args); i++ {
		e, err := c.Find(i, keyspace.String)
		if err != nil {
			return err
		}
		c.CountRead(&e)
		source := stringOf(&e)
		if bytes.Equal(e.Key, c.Args[2]) {
			if overwritten == nil {
				overwritten = bytes.Clone(source)
			}
			source = overwritten
		}
		sources, size = append(sources, source), max(size, len(source))
	}
	if e := c.Peek(2); size > 0 {
		op.compute(e.Create(keyspace.PlainString, size, keyspace.NoDeadline), sources)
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

// compute fills result, which is as long as the longest source.
func (op bitOperation) compute(result []byte, sources [][]byte) {
	switch op {
	case bitDiff1:
		bitOr.foldAll(result, sources[1:])
		bitDiff.fold(result, sources[0])
	case bitAndOr:
		bitOr.foldAll(result, sources[1:])
		bitAnd.fold(result, sources[0])
		clear(result[len(sources[0]):])
	case bitOne:
		keepLoneBits(result, sources)
	default:
		op.foldAll(result, sources)
	}
}

// keepLoneBits works a stretch at a time, so that it needs little room for the bits that it has seen twice.
func keepLoneBits(result []byte, sources [][]byte) {
	const stretch = 4096
	for at := 0; at < len(result); at += stretch {
		var twice [stretch]byte
		seen := result[at:min(at+stretch, len(result))]
		clear(seen)
		sources = slices.DeleteFunc(sources, func(source []byte) bool { return len(source) <= at })
		for _, source := range sources {
			for i, b := range source[at:min(at+stretch, len(source))] {
				twice[i] |= seen[i] & b
				seen[i] |= b
			}
		}
		bitDiff.fold(seen, twice[:])
	}
}

// foldAll fills result by combining the sources from left to right.
func (op bitOperation) foldAll(result []byte, sources [][]byte) {
	if op != bitNot {
		clear(result[copy(result, sources[0]):])
		sources = sources[1:]
	}
	for _, source := range sources {
		if op == bitAnd {
			clear(result[min(len(source), len(result)):])
			result = result[:min(len(source), len(result))]
		}
		op.fold(result, source)
	}
}

// fold combines into with source, as far as both go.
func (op bitOperation) fold(into, source []byte) {
	words := binary.LittleEndian
	for ; len(into) >= 8 && len(source) >= 8; into, source = into[8:], source[8:] {
		words.PutUint64(into, op.of(words.Uint64(into), words.Uint64(source)))
	}
	for i := range min(len(into), len(source)) {
		into[i] = byte(op.of(uint64(into[i]), uint64(source[i])))
	}
}

func (op bitOperation) of(a, b uint64) uint64 {
	switch op {
	case bitAnd:
		return a & b
	case bitOr:
		return a | b
	case bitXor:
		return a ^ b
	case bitDiff:
		return a &^ b
	default:
		return ^b
	}
}
