package dict

import (
	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/packed"
	"github.com/slotkv/slotkv/internal/engine/table"
)

// items is the table of a TableHash or a TableSet, whose payload is the table's Header. Each item is a block:
//
//	| name length: uvarint | name | value length: uvarint | value |
//
// A set has neither of the value's parts, so a member of 14 bytes takes 16, and 9 to 14 in the buckets.
type items struct {
	table.Table
	values bool
}

func itemsAt(heap arena.Heap, payload []byte, values bool) items {
	return items{table.Table{Header: arena.As[table.Header](payload), Heap: heap}, values}
}

// editItems returns the table for adding and removing.
func (d Dict) editItems() items {
	return itemsAt(d.e.Heap(), d.e.Edit(0, arena.SizeOf[table.Header]()), d.hasValues())
}

func (t items) pair(item arena.Ref) (name, value []byte) {
	block := t.Heap.Peek(item)
	name, end := packed.Next(block, 0)
	if t.values {
		value, _ = packed.Next(block, end)
	}
	return name, value
}

func (t items) newItem(name, value []byte) arena.Ref {
	size := table.KeySize(name)
	if t.values {
		size += packed.Size(value)
	}
	item := t.Heap.Alloc(size)
	rest := table.PutKey(t.Heap.Read(item, 0, size), name) // no snapshot needs what a new block held
	if t.values {
		packed.Put(rest, value)
	}
	return item
}

// add inserts a pair whose name is not in the table.
func (t items) add(name, value []byte, hash uint64) { t.Insert(t.newItem(name, value), hash, false) }

func (t items) overwrite(item arena.Ref, name, value []byte, hash uint64) {
	at, size := table.KeySize(name), packed.Size(value)
	if t.Heap.Refit(item, at+size) {
		packed.Put(t.Heap.Edit(item, at, size), value)
		return
	}
	t.Replace(item, t.newItem(name, value), hash, false)
	t.Heap.Free(item)
}

func (t items) drop(item arena.Ref, hash uint64) {
	t.Remove(item, hash)
	t.Heap.Free(item)
}

func (t items) each(yield func(name, value []byte) bool) {
	var walk table.Walk
	for batch := walk.Next(t.Table); len(batch) > 0; batch = walk.Next(t.Table) {
		for _, item := range batch {
			if !yield(t.pair(item)) {
				return
			}
		}
	}
}
