package lua

import (
	"math"
	"math/bits"
	"unsafe"
)

// maxArrayBits bounds the array part. Higher indexes go to the nodes.
const maxArrayBits = 26

// NewTable returns an empty table with room for some items and some other fields.
func (vm *VM) NewTable(items, fields int) *Table {
	vm.charge(tableSize)
	t := &vm.region.tables.take(1)[0]
	if items > 0 {
		t.items = vm.newValues(items)
	}
	if fields > 0 {
		t.nodes = vm.newNodes(fields)
		t.free = int32(len(t.nodes))
	}
	return t
}

// Record returns a table with one field.
func (vm *VM) Record(name, v Value) Value {
	t := vm.NewTable(0, 1)
	vm.Set(t, name, v)
	return t.Value()
}

// powerOfTwo returns the least one that is not below a positive n.
func powerOfTwo(n int) int { return 1 << bits.Len(uint(n-1)) }

// Set sets t[key] without asking a metatable, and raises an error for a key that is nil or NaN.
func (vm *VM) Set(t *Table, key, v Value) { *vm.place(t, key) = v }

// SetItem is Set for an integer.
func (vm *VM) SetItem(t *Table, i int, v Value) {
	if uint(i-1) < uint(len(t.items)) {
		t.items[i-1] = v
	} else {
		vm.Set(t, Int(i), v)
	}
}

// place returns where the value of a key is kept, and makes room for one that is new.
func (vm *VM) place(t *Table, key Value) *Value {
	var n *node
	if key.IsString() {
		key = key.hashed()
		n = t.findName(key)
	} else {
		if v := t.item(key); v != nil {
			return v
		}
		n = t.find(key)
	}
	switch {
	case n != nil:
		return &n.value
	case key.IsNil():
		vm.fail("table index is nil")
	case key.IsNumber() && math.IsNaN(key.Float()):
		vm.fail("table index is NaN")
	}
	if v := t.add(key); v != nil {
		return v
	}
	vm.rehash(t, key)
	return t.settle(key)
}

// settle returns the place for a new key, in a table that is known to have room.
func (t *Table) settle(key Value) *Value {
	if v := t.item(key); v != nil {
		return v
	}
	return t.add(key)
}

// add gives a new key a node, or returns nil if none is left. A key that is in its home stays there, and one
// that is in another's gives way, so chains stay short even in a full table.
func (t *Table) add(key Value) *Value {
	if len(t.nodes) == 0 {
		return nil
	}
	n := t.home(key)
	if !n.value.IsNil() {
		spare := t.unusedNode()
		if spare == nil {
			return nil
		}
		if before := t.home(n.key); before == n {
			spare.next = n.next
			n.next = spare
			n = spare
		} else {
			for before.next != n {
				before = before.next
			}
			before.next = spare
			*spare = *n
			*n = node{}
		}
	}
	n.key = key
	return &n.value
}

func (t *Table) unusedNode() *node {
	for t.free > 0 {
		t.free--
		if n := &t.nodes[t.free]; n.key.IsNil() {
			return n
		}
	}
	return nil
}

// An indexCount counts keys that could lie in an array, by the bits of the size that they would need.
type indexCount struct {
	byBits [maxArrayBits + 1]int32
	all    int
}

func (c *indexCount) add(key Value) {
	if !key.IsNumber() {
		return
	}
	if i := Truncate(key.Float()); i >= 1 && i <= 1<<maxArrayBits && float64(i) == key.Float() {
		c.byBits[bits.Len64(uint64(i-1))]++
		c.all++
	}
}

// rehash sizes both parts for the fields that have a value, and a new key. The array gets the largest
// power of two of which more than half would be used.
func (vm *VM) rehash(t *Table, key Value) {
	var indexes indexCount
	fields := 1
	indexes.add(key)
	for i, v := range t.items {
		if !v.IsNil() {
			fields++
			if i < 1<<maxArrayBits {
				indexes.byBits[bits.Len(uint(i))]++
				indexes.all++
			}
		}
	}
	for i := range t.nodes {
		if n := &t.nodes[i]; !n.value.IsNil() {
			fields++
			indexes.add(n.key)
		}
	}
	size, inArray := 0, 0
	for b, below := 0, 0; below < indexes.all; b++ {
		below += int(indexes.byBits[b])
		if below > 1<<b/2 {
			size, inArray = 1<<b, below
		}
	}
	vm.steps -= t.Places() / placesPerStep
	vm.resize(t, size, fields-inArray)
}

func (vm *VM) resize(t *Table, items, fields int) {
	oldItems, oldNodes := t.items, t.nodes
	newItems := oldItems
	if items != len(oldItems) {
		newItems = vm.newValues(items)
		copy(newItems, oldItems)
	}
	var newNodes []node
	if fields > 0 {
		newNodes = vm.newNodes(fields)
	}
	t.items, t.nodes, t.free = newItems, newNodes, int32(len(newNodes))
	for i := items; i < len(oldItems); i++ {
		if v := oldItems[i]; !v.IsNil() {
			*t.add(Int(i + 1)) = v
		}
	}
	for i := len(oldNodes) - 1; i >= 0; i-- {
		if n := &oldNodes[i]; !n.value.IsNil() {
			*t.settle(n.key) = n.value
		}
	}
}

// following returns the field after a key, as next does.
func (vm *VM) following(t *Table, key Value) (Value, Value) {
	place := 0
	if t.item(key) != nil {
		place = int(key.Float())
	} else if n := t.find(key); n != nil {
		place = len(t.items) + 1 + int(uintptr(unsafe.Pointer(n))-uintptr(unsafe.Pointer(&t.nodes[0])))/nodeSize
	} else if !key.IsNil() {
		vm.fail("invalid key to 'next'")
	}
	key, value, after := t.from(place)
	vm.steps -= (after - place) / placesPerStep
	return key, value
}
