package lua

import (
	"iter"
	"math/bits"
)

// A Table keeps the keys from 1 to some size in an array, and all others in a scatter table: a power of two of
// nodes, chained through one another. A key whose value becomes nil keeps its node, so a traversal can go on from it.
type Table struct {
	items  []Value
	nodes  []node
	meta   *Table
	free   int32 // no node from here on is unused
	mark   uint32
	frozen bool
}

type node struct {
	key, value Value
	next       *node
}

// hash is MurmurHash3 with the length as its seed. That is what decides the order of pairs in Valkey.
func hash(s string) uint32 {
	scramble := func(word uint32) uint32 { return bits.RotateLeft32(word*0xcc9e2d51, 15) * 0x1b873593 }
	size := uint32(len(s))
	h := size
	for ; len(s) >= 4; s = s[4:] {
		h ^= scramble(uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24)
		h = bits.RotateLeft32(h, 13)*5 + 0xe6546b64
	}
	var tail uint32
	for i := range len(s) {
		tail |= uint32(s[i]) << (8 * i)
	}
	h ^= scramble(tail) ^ size
	h = (h ^ h>>16) * 0x85ebca6b
	h = (h ^ h>>13) * 0xc2b2ae35
	return h ^ h>>16
}

// home returns the node at which the chain of a key starts. There must be nodes, and a string must be hashed.
func (t *Table) home(key Value) *node {
	mask := uint32(len(t.nodes) - 1)
	switch {
	case key.IsNumber():
		if key.Float() == 0 {
			return &t.nodes[0]
		}
		return &t.nodes[(uint32(key.n)+uint32(key.n>>32))%(mask|1)]
	case key.n&stringBit != 0:
		return &t.nodes[uint32(key.n>>32)&mask]
	case key.n != 0:
		return &t.nodes[uint32(uintptr(key.p))%(mask|1)]
	case key.Kind() == BoolKind && key.Truthy():
		return &t.nodes[1&mask]
	}
	return &t.nodes[0]
}

// findName returns the node of a hashed string, or nil.
func (t *Table) findName(key Value) *node {
	if len(t.nodes) == 0 {
		return nil
	}
	n := &t.nodes[int(key.n>>32)&(len(t.nodes)-1)]
	for n != nil && (n.key.n != key.n || n.key.p != key.p && (n.key.IsNumber() || n.key.Text() != key.Text())) {
		n = n.next
	}
	return n
}

// find returns the node of a key, or nil.
func (t *Table) find(key Value) *node {
	switch {
	case len(t.nodes) == 0 || key.IsNil():
		return nil
	case key.IsString():
		return t.findName(key.hashed())
	}
	n := t.home(key)
	for n != nil && !rawEqual(key, n.key) {
		n = n.next
	}
	return n
}

// item returns the place of a key in the array, or nil.
func (t *Table) item(key Value) *Value {
	if key.IsNumber() {
		f := key.Float()
		if i := int(f); uint(i-1) < uint(len(t.items)) && float64(i) == f {
			return &t.items[i-1]
		}
	}
	return nil
}

// Get returns t[key], without asking a metatable.
func (t *Table) Get(key Value) Value {
	if v := t.item(key); v != nil {
		return *v
	}
	if n := t.find(key); n != nil {
		return n.value
	}
	return Value{}
}

// Field is Get for a key from Const.
func (t *Table) Field(name Value) Value {
	if n := t.findName(name); n != nil {
		return n.value
	}
	return Value{}
}

// Item is Get for an integer.
func (t *Table) Item(i int) Value {
	if uint(i-1) < uint(len(t.items)) {
		return t.items[i-1]
	}
	return t.Get(Int(i))
}

// Len returns #t: an index whose item is not nil, or 0, with nil after it.
func (t *Table) Len() int {
	present, absent := 0, len(t.items)
	if absent == 0 || !t.items[absent-1].IsNil() {
		present = absent
		if len(t.nodes) == 0 {
			return present
		}
		for absent++; !t.Item(absent).IsNil(); absent *= 2 {
			if absent >= 1<<52 { // beyond which doubles are no longer all the integers
				return absent
			}
			present = absent
		}
	}
	for absent-present > 1 {
		if middle := (present + absent) / 2; t.Item(middle).IsNil() {
			absent = middle
		} else {
			present = middle
		}
	}
	return present
}

// Places returns the number of places that a traversal looks at: first the array's, then the nodes.
func (t *Table) Places() int { return len(t.items) + len(t.nodes) }

// HasNodes reports whether any key may lie outside the array.
func (t *Table) HasNodes() bool { return len(t.nodes) > 0 }

// from returns the first field at or after a place, and the place after it. Past the last field the key is nil.
func (t *Table) from(place int) (key, value Value, after int) {
	for ; place < len(t.items); place++ {
		if v := t.items[place]; !v.IsNil() {
			return Int(place + 1), v, place + 1
		}
	}
	for i := place - len(t.items); i < len(t.nodes); i++ {
		if n := &t.nodes[i]; !n.value.IsNil() {
			return n.key, n.value, len(t.items) + i + 1
		}
	}
	return Value{}, Value{}, t.Places()
}

// Fields yields the keys and values, as pairs does.
func (t *Table) Fields() iter.Seq2[Value, Value] {
	return func(yield func(Value, Value) bool) {
		for place := 0; ; {
			key, value, after := t.from(place)
			if key.IsNil() || !yield(key, value) {
				return
			}
			place = after
		}
	}
}
