package commands

import (
	"bytes"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/pkg/slots"
)

type sortOptions struct {
	by                    *sortPattern
	gets                  []*sortPattern
	offset, count         int64
	unsorted, desc, alpha bool
	storeAt               int // the destination's place among the arguments, or 0
}

func parseSortOptions(c *engine.Call) (o sortOptions, err error) {
	o.count = -1
	for at := 2; at < len(c.Args) && err == nil; at++ {
		switch option, rest := c.Args[at], c.Args[at+1:]; {
		case engine.Is(option, "asc"), engine.Is(option, "desc"):
			o.desc = engine.Is(option, "desc")
		case engine.Is(option, "alpha"):
			o.alpha = true
		case engine.Is(option, "limit") && len(rest) >= 2:
			o.offset, err = parseInt(rest[0])
			if err == nil {
				o.count, err = parseInt(rest[1])
			}
			at += 2
		case len(rest) == 0:
			err = engine.ErrSyntax
		case engine.Is(option, "store") && c.Command.Flags&engine.Write != 0:
			at++
			o.storeAt = at
		case engine.Is(option, "by"):
			at++
			o.by = newSortPattern(rest[0])
			if o.by.varies {
				err = checkSortPattern(c, "BY", rest[0])
			} else {
				o.unsorted = true
			}
		case engine.Is(option, "get"):
			at++
			get := newSortPattern(rest[0])
			o.gets, err = append(o.gets, get), checkSortPattern(c, "GET", rest[0])
		default:
			err = engine.ErrSyntax
		}
	}
	return o, err
}

// window returns the part of n elements that LIMIT asks for.
func (o *sortOptions) window(n int) (from, to int) {
	from = int(min(max(o.offset, 0), int64(n)))
	if o.count < 0 {
		return from, n
	}
	return from, from + int(min(o.count, int64(n-from)))
}

// sortDestination appends the place of the key that the last STORE names.
func sortDestination(args [][]byte, places []int) []int {
	storeAt := 0
	for at := 2; at < len(args)-1; at++ {
		switch {
		case engine.Is(args[at], "limit"):
			at += 2
		case engine.Is(args[at], "by"), engine.Is(args[at], "get"):
			at++
		case engine.Is(args[at], "store"):
			at++
			storeAt = at
		}
	}
	if storeAt == 0 {
		return places
	}
	return append(places, storeAt)
}

// checkSortPattern refuses a pattern unless the command may read every key that it could name.
func checkSortPattern(c *engine.Call, option string, pattern []byte) error {
	if !c.MayReadAnyKey() {
		return engine.Errorf("ERR %s option of SORT denied due to insufficient ACL permissions.", option)
	}
	if string(pattern) == "#" {
		return nil
	}
	return checkSortSlot(c, option, pattern)
}

// checkSortSlot refuses, in a sharded cluster, a pattern that could name a key outside the slot of the
// sorted one. Its hash tag must be complete before the first character that is special in a glob.
func checkSortSlot(c *engine.Call, option string, pattern []byte) error {
	if !c.Sharded() || c.Replaying() {
		return nil
	}
	certain := true
	if special := bytes.IndexAny(pattern, `*?[\`); special >= 0 {
		_, tag, _ := bytes.Cut(pattern[:special], []byte("{"))
		certain = bytes.IndexByte(tag, '}') > 0
	}
	if !certain || slots.Of(pattern) != slots.Of(c.Args[1]) {
		return engine.Errorf("ERR %s option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots.", option)
	}
	return nil
}

// A sortPattern leads from an element to a value. It is "#" for the element itself, "prefix*suffix" for
// a string, or "prefix*suffix->field" for a field of a hash. Any other leads nowhere.
type sortPattern struct {
	itself, varies        bool
	prefix, suffix, field []byte
	key                   []byte // the last one made
}

func newSortPattern(text []byte) *sortPattern {
	p := &sortPattern{itself: string(text) == "#"}
	p.prefix, p.suffix, p.varies = bytes.Cut(text, []byte("*"))
	if suffix, field, _ := bytes.Cut(p.suffix, []byte("->")); len(field) > 0 {
		p.suffix, p.field = suffix, field
	}
	return p
}

// lookUp returns a value that is valid until its key changes.
func (p *sortPattern) lookUp(c *engine.Call, element []byte) (value []byte, found bool) {
	if p.itself {
		return element, true
	}
	if !p.varies {
		return nil, false
	}
	p.key = append(append(append(p.key[:0], p.prefix...), element...), p.suffix...)
	e := c.DB.Locate(p.key)
	c.CountRead(&e)
	if !e.Exists() {
		return nil, false
	}
	e.Touch()
	switch {
	case p.field == nil && e.Type() == keyspace.String:
		return e.Payload(), true
	case p.field != nil && e.Type() == dict.Hash:
		if dict.Of(&e).IsDead(p.field) && e.Changeable() { // A replica that repeats STORE would find it.
			expireFields(c, &e, [][]byte{p.field}, 1)
		}
		return dict.Of(&e).Get(p.field)
	}
	return nil, false
}
