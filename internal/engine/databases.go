package engine

import (
	"math"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// SetShardedDatabases says, between commands, how many databases a sharded engine offers. At first it is one.
func (e *Engine) SetShardedDatabases(count int) { e.shardedDatabases = count }

// Selectable returns how many databases a client may name. A sharded engine offers more than it was told to
// while a later one has keys, so that none is out of reach which a log, a file or a move has brought.
func (e *Engine) Selectable() int {
	dbs := e.space.DBs
	if !e.options.Sharded {
		return len(dbs)
	}
	offered := max(e.shardedDatabases, 1)
	for count := len(dbs); count > offered; count-- {
		if dbs[count-1].Total() > 0 {
			return count
		}
	}
	return offered
}

// DBs returns all databases that may have keys.
func (c *Call) DBs() []*keyspace.DB { return c.engine.space.DBs }

// ShardedWithOneDB reports whether the engine is sharded, and offers only database 0.
func (c *Call) ShardedWithOneDB() bool { return c.Sharded() && c.engine.Selectable() == 1 }

// ParseDB returns the database that an argument numbers.
func (c *Call) ParseDB(arg []byte) (*keyspace.DB, error) {
	e := c.engine
	count := e.Selectable()
	if c.Replaying() {
		count = max(count, len(e.space.DBs), e.options.MaxDatabases)
	}
	n, ok := resp.ParseInt(arg)
	switch {
	case !ok:
		return nil, ErrNotInteger
	case n < math.MinInt32 || n > math.MaxInt32:
		return nil, Errorf("ERR value is out of range, value must between %d and %d", math.MinInt32, math.MaxInt32)
	case n < 0 || n >= int64(count):
		return nil, ErrDBRange
	}
	e.space.Extend(int(n) + 1)
	return e.space.DBs[n], nil
}
