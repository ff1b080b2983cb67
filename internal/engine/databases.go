package engine

import (
	"math"

	"github.com/slotkv/slotkv/internal/acl"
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

// DBsAt is a Command.DBArgs for arguments that are always there.
func DBsAt(places ...int) func([][]byte) []int { return func([][]byte) []int { return places } }

// usesDB reports whether a user needs the right to the selected database. As in Valkey, that goes by
// the command's keys and categories, unless it has no keys and names its databases.
func (c *Command) usesDB() bool {
	if c.Keys.Any() {
		return c.Flags&PubSub == 0
	}
	return c.DBArgs == nil && (c.ACL.Family() == Keyspace || c.Flags&(Write|ReadOnly) != 0)
}

// dbNumber returns the database that an argument names, unless a client's command would refuse it.
func (e *Engine) dbNumber(arg []byte) (db int, ok bool) {
	n, ok := resp.ParseInt(arg)
	return int(n), ok && n >= 0 && n < int64(e.Selectable())
}

// describeDBs adds the databases to what a request would touch.
func (e *Engine) describeDBs(a *acl.Request, c *Command) {
	if c.Flags&AllDBs != 0 {
		a.AllDBs = e.Selectable()
	}
	if c.DBArgs == nil {
		return
	}
	for _, place := range c.DBArgs(a.Args) {
		if db, ok := e.dbNumber(a.Args[place]); ok {
			a.NamedDBs = append(a.NamedDBs, acl.NamedDB{Number: db, Place: place})
		}
	}
}

// nextDB returns the database of the session's next command. For one that is queued, that is after the SELECTs before it.
func (s *Session) nextDB() int {
	if s.tx.selects {
		return s.tx.db
	}
	return s.db.Index
}
