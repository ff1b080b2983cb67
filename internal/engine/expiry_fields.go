package engine

import (
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/platform/bulk"
)

// deadFields gathers the arguments of the HDEL with which expiry is logged.
type deadFields struct {
	args  [][]byte
	names []byte
	add   func(name []byte) // is kept, since making it would allocate
}

// reapFields removes some of a value's dead fields.
func (e *Engine) reapFields(entry *keyspace.Entry) (removed int, more bool) {
	d := &e.deadFields
	if d.add == nil {
		d.add = func(name []byte) {
			d.names = append(d.names, name...)
			d.args = append(d.args, d.names[len(d.names)-len(name):])
		}
	}
	d.args, d.names = append(d.args[:0], entry.Key), d.names[:0]
	more = entry.Encoding().Reap(entry, d.add)
	removed = len(d.args) - 1
	if removed > 0 {
		e.fieldsExpired(entry, d.args)
	}
	clear(d.args)
	if cap(d.names) > bulk.Large {
		d.names = nil
	}
	return removed, more
}

// fieldsExpired logs and announces the removal of dead fields. The args are the key and their names.
func (e *Engine) fieldsExpired(entry *keyspace.Entry, args [][]byte) {
	e.Stats.ExpiredFields += int64(len(args) - 1)
	e.Log.named(entry.DB.Index, "HDEL", args)
	e.changed(entry, Event{"hexpired", HashEvents})
	if !entry.Exists() {
		e.changed(entry, Event{"del", GenericEvents})
	}
	if e.running == nil {
		e.Log.endUnit()
	}
}

// ReapFields removes a few hundred of the dead fields of a key that is Changeable, and the key if that leaves none.
func (c *Call) ReapFields(e *keyspace.Entry) { c.engine.reapFields(e) }

// FieldsExpired is Changed for dead fields that a command has removed, with their key if it had no others. It logs that
// before the command's own record. The args are the key and the fields.
func (c *Call) FieldsExpired(e *keyspace.Entry, args [][]byte) { c.engine.fieldsExpired(e, args) }

// LogNothing is for a command whose changes have left the data as it was, or have been logged as expiry.
func (c *Call) LogNothing() { c.logged = true }
