package engine

import "github.com/slotkv/slotkv/internal/engine/keyspace"

// Amended is Changed for what a value keeps beside its contents, such as a stream's consumer groups.
// As in Redis, that spoils no WATCH and wakes nobody.
func (c *Call) Amended(e *keyspace.Entry, event Event) {
	c.unlogged = true
	c.engine.changes++
	c.engine.Log.touch(e.Slot)
	c.engine.notify(e.DB, e.Key, event)
}

// Logging reports whether LogAs does anything. If not, a handler may spare itself the arguments.
func (c *Call) Logging() bool { return c.engine.Log.On }

// Rouse makes the commands that wait for a key run again.
func (c *Call) Rouse(e *keyspace.Entry) {
	b := &c.engine.blocking
	b.signal(b.queues[dbKey{e.DB.Index, string(e.Key)}])
}

// BlockWhileThere is Block for a command that must also run again, to fail, when one of its keys is
// deleted or gets another type.
func (c *Call) BlockWhileThere(keys [][]byte, wants keyspace.Type, timeout int64) {
	c.Block(keys, wants, timeout)
	w := c.session.blocked
	w.mindsLoss = true
	for q := range w.places {
		q.mindsLoss = true
	}
}
