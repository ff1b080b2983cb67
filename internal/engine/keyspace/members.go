package keyspace

import (
	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Members returns the table of a key's value, if it has one, to prefetch from. It changes nothing, so
// the key may be dead.
func (db *DB) Members(key []byte, slot slots.Slot, hash uint64) (table.Table, bool) {
	e := Entry{DB: db, Slot: slot, ref: db.Table(slot).Find(key, hash)}
	if !e.Exists() || !e.Encoding().HasTable {
		return table.Table{}, false
	}
	return table.Table{Header: arena.As[table.Header](e.Payload()), Heap: e.Heap()}, true
}
