package commands

import (
	"bytes"
	"encoding/binary"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

type bitOperation uint8

const (
	bitAnd bitOperation = iota
	bitOr
	bitXor
	bitNot
)

// BITOP AND|OR|XOR|NOT destkey key [key ...]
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
	} else if e.Exists() {
		e.Delete()
		c.Changed(&e, deleted)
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
	case !engine.Is(name, "not"):
		return 0, engine.ErrSyntax
	case len(c.Args) > 4:
		return 0, engine.Error("ERR BITOP NOT must be called with a single source key.")
	}
	return bitNot, nil
}

// compute fills result, which is as long as the longest source.
func (op bitOperation) compute(result []byte, sources [][]byte) {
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
	default:
		return ^b
	}
}
