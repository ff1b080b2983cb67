package commands

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"

	"github.com/zeebo/xxh3"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

const (
	comparisonSyntax = "IFEQ value | IFNE value | IFDEQ digest | IFDNE digest"
	digestDigits     = 16
)

// A comparison is the condition IFEQ, IFNE, IFDEQ or IFDNE. The zero value is none, and always holds.
type comparison struct {
	given, negated, byDigest bool
	operand                  []byte
}

// comparisonOf returns the condition that a word names, if it names one.
func comparisonOf(word, operand []byte) comparison {
	switch {
	case engine.Is(word, "ifeq"):
		return comparison{given: true, operand: operand}
	case engine.Is(word, "ifne"):
		return comparison{given: true, negated: true, operand: operand}
	case engine.Is(word, "ifdeq"):
		return comparison{given: true, byDigest: true, operand: operand}
	case engine.Is(word, "ifdne"):
		return comparison{given: true, negated: true, byDigest: true, operand: operand}
	}
	return comparison{}
}

// holds tests the condition. A missing key differs from every value.
func (o *comparison) holds(e *keyspace.Entry) (bool, error) {
	switch {
	case !o.given:
		return true, nil
	case !e.Exists():
		return o.negated, nil
	case e.Form() != keyspace.PlainString:
		return false, engine.ErrWrongType
	case !o.byDigest:
		return bytes.Equal(e.Payload(), o.operand) != o.negated, nil
	case len(o.operand) != digestDigits:
		return false, engine.Error("ERR must be exactly 16 hexadecimal characters")
	}
	digest := digestOf(e.Payload())
	return bytes.EqualFold(digest[:], o.operand) != o.negated, nil
}

// digestOf returns a string's XXH3 hash of 64 bits, in hexadecimal.
func digestOf(value []byte) (digits [digestDigits]byte) {
	var sum [8]byte
	binary.BigEndian.PutUint64(sum[:], xxh3.Hash(value))
	hex.Encode(digits[:], sum[:])
	return digits
}

// DIGEST key
func digestString(c *engine.Call) error {
	switch e, err := c.Find(1, keyspace.String); {
	case err != nil:
		return err
	case e.Exists():
		digest := digestOf(e.Payload())
		c.Reply.Bulk(digest[:])
	default:
		c.Reply.Null()
	}
	return nil
}

// DELIFEQ key value
func delifeq(c *engine.Call) error {
	e := c.Key(1)
	return deleteIf(c, &e, comparison{given: true, operand: c.Args[2]})
}

// DELEX key [IFEQ value | IFNE value | IFDEQ digest | IFDNE digest]
func delex(c *engine.Call) error {
	var condition comparison
	switch len(c.Args) {
	case 2:
	case 4:
		condition = comparisonOf(c.Args[2], c.Args[3])
		if !condition.given {
			return engine.Error("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE")
		}
	default:
		return c.Command.WrongArity()
	}
	e := c.Key(1)
	if condition.given && e.Exists() && e.Type() != keyspace.String {
		return engine.Error("ERR Key should be of string type if conditions are specified")
	}
	return deleteIf(c, &e, condition)
}

func deleteIf(c *engine.Call, e *keyspace.Entry, condition comparison) error {
	holds, err := condition.holds(e)
	if !holds || !e.Exists() {
		c.Reply.Int(0)
		return err
	}
	e.Delete()
	c.Changed(e, deleted)
	c.LogAs("DEL", c.Args[1])
	c.Reply.Int(1)
	return nil
}
