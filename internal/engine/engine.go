package engine

import (
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/limits"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A Host is the program around an engine. The engine calls it from the goroutine that runs commands.
type Host interface {
	// Admit returns nil if a command or transaction may run now, ErrHold, or the error to reply.
	Admit(*Session, Demand) error
	// Wake says that a session has got output, or has stopped blocking, outside a command of its own.
	Wake(*Session)
	// Published passes on a message of PUBLISH. The slices are valid only during the call.
	Published(channel, message []byte)
}

// A Demand is what a command needs in order to run.
type Demand struct {
	Flags Flags
	Slot  slots.Slot // of the first key, which in a sharded engine is that of all
	Keyed bool
	// Flushes is set for a write that names no key, and for a transaction with one.
	Flushes bool
}

// Options are fixed for the life of an engine.
type Options struct {
	Databases int
	// MaxDatabases is how many there may come to be, since a log or a file gets those that it uses.
	MaxDatabases int
	Sharded      bool // the keys of a command or transaction must share a slot
	Host         Host
}

// Stats count what has happened.
type Stats struct {
	Commands, Errors, Hits, Misses, Expired, ExpiredFields, Evicted int64

	ExpiryTime   time.Duration // in the background
	ExpiryCapped int64         // cycles that ran out of time
}

// An Engine holds data and runs commands on it. Only one goroutine at a time may use it.
type Engine struct {
	// Limits may change between commands.
	Limits limits.Limits
	Stats  Stats
	Log    Log
	// Scripts may change between commands.
	Scripts ScriptHost

	options  Options
	space    *keyspace.Space
	now      time.Time
	commands index
	call     Call
	fetcher  table.Fetcher
	places   []int
	changes  int64
	flushes  int64
	arrivals int64 // how often hidden slots have come into sight

	watched  map[dbKey][]*Session
	blocking blocking
	pubsub   pubsub
	events   Class
	quiet    bool     // no events are published
	running  *Session // whose reply is being written
	expiry   expiry
	eviction eviction
	woken    []*Session
	restorer *restorer // nil until the first RESTORE

	deadFields deadFields

	tracked  tracked
	observer Observer
	timing   timing
	load     load
	errors   map[string]int64
	asked    acl.Request

	shardedDatabases int

	script    Script
	libraries Libraries
	cache     ScriptCache
}

// A dbKey names a key in a map.
type dbKey struct {
	db  int
	key string
}

// New returns an empty engine with the commands of its families, besides those of this package.
func New(options Options, families []Family) (*Engine, error) {
	var types []*keyspace.ValueType
	for _, family := range families {
		if family.Type != nil {
			types = append(types, family.Type)
		}
	}
	space, err := keyspace.New(options.Databases, types...)
	if err != nil {
		return nil, err
	}
	e := &Engine{options: options, space: space, watched: map[dbKey][]*Session{}}
	e.Limits = limits.Default()
	e.call.engine = e
	e.call.Limits = &e.Limits
	e.blocking.queues = map[dbKey]*queue{}
	e.pubsub.init()
	e.errors = map[string]int64{}
	e.timing.born = time.Now()
	e.Log.Restart(0, 0)
	e.Log.export.commands = &e.commands
	space.Expired = e.expired
	e.SetTime(time.Now())
	for _, family := range families {
		e.commands.add(family)
	}
	e.commands.add(Family{Commands: slices.Concat(sessionCommands(), transactionCommands(), pubsubCommands(), logCommands())})
	return e, nil
}

// Close gives all memory back. No snapshot may be running.
func (e *Engine) Close() error { return e.space.Close() }

// SetTime sets the clock by which commands judge deadlines. The engine does not advance it.
func (e *Engine) SetTime(now time.Time) {
	e.now, e.space.Now = now, now.UnixMilli()
	e.Log.marks.setTime(e.space.Now)
	e.timing.long = false
}

// SetSlots says in which slots dead keys may be deleted, and which are left out of counts and scans.
// At first all are expirable and none is hidden. The host must admit writes only to expirable slots.
func (e *Engine) SetSlots(expirable, hidden slots.Set) {
	if e.space.Hidden.Without(hidden) != (slots.Set{}) {
		e.arrivals++
	}
	if gone := hidden.Without(e.space.Hidden); gone != (slots.Set{}) {
		e.resetSlots(gone)
	}
	e.space.Expirable, e.space.Hidden = expirable, hidden
}

// SetDialect says whose format a snapshot, or DUMP's payload, has where Redis and Valkey differ.
func (e *Engine) SetDialect(dialect rdb.Dialect) { e.space.Dialect = dialect }

// Snapshot begins an image of some slots as they are now. Only one may exist at a time.
func (e *Engine) Snapshot(set slots.Set, of replication.History) *keyspace.Snapshot {
	snapshot := e.space.Snapshot(set, e.Log.Stamp(of))
	for _, code := range e.libraries.Sources() {
		snapshot.AddLibrary(code)
	}
	return snapshot
}

// Digest begins to sum up some slots, which must not change until its last step.
func (e *Engine) Digest(set slots.Set) *keyspace.Digest { return e.space.Digest(set) }

// Reclaim takes a bounded step of freeing memory, old tables included, and reports whether there is more to do.
func (e *Engine) Reclaim() bool {
	if e.space.Rehashing {
		e.space.Rehash()
	}
	return e.space.Reclaim() || e.space.Rehashing
}

// Usage describes what an engine holds.
type Usage struct {
	Memory, SnapshotMemory int64 // bytes in all, and of those that a running snapshot keeps alive
	Keys                   int64 // hidden ones included
	Deadlines              int64 // of those keys
	Libraries              int   // of functions
	Changes                int64 // since the start
	PendingFrees           int

	Blocked, WatchedKeys              int
	Channels, Patterns, ShardChannels int
}

// Usage returns what the engine holds now.
func (e *Engine) Usage() Usage {
	u := Usage{
		Memory: e.space.Arena.Used(), SnapshotMemory: e.space.Arena.Held(), Changes: e.changes,
		PendingFrees: e.space.PendingFrees(), Blocked: len(e.blocking.timeouts), WatchedKeys: len(e.watched),
		Channels: len(e.pubsub.topics[channels]), Patterns: len(e.pubsub.topics[patterns]),
		ShardChannels: len(e.pubsub.topics[shardChannels]),
	}
	u.Libraries, _ = e.libraries.Counts()
	for _, db := range e.space.DBs {
		u.Keys += int64(db.Total())
		u.Deadlines += int64(db.Deadlines())
	}
	return u
}

// Flushes counts those that have removed keys of hidden slots, and so invalidated their import.
func (e *Engine) Flushes() int64 { return e.flushes }

// Databases returns how many databases there are.
func (e *Engine) Databases() int { return len(e.space.DBs) }

// DBSize returns the keys of a database, those with a deadline, and about how many milliseconds these have left.
func (e *Engine) DBSize(db int) (keys, volatile int, averageTTL int64) {
	keys, volatile = e.space.DBs[db].Len()
	return keys, volatile, e.space.DBs[db].AverageTTL()
}

// TimedKeys returns how many keys of a database have a field with a deadline.
func (e *Engine) TimedKeys(db int) int { return e.space.DBs[db].TimedKeys() }

// UsedSlots returns those of some slots that have keys in any database, even if they are hidden.
func (e *Engine) UsedSlots(set slots.Set) (used slots.Set) {
	for _, db := range e.space.Filled() {
		for slot := range set.All() {
			if db.SlotLen(slot) > 0 {
				used.Add(slot)
			}
		}
	}
	return used
}

// SlotSize returns the number of keys that a database has in a slot, even a hidden one.
func (e *Engine) SlotSize(db int, slot slots.Slot) int { return e.space.DBs[db].SlotLen(slot) }

// SlotKeys returns up to limit keys that a database has in a slot. They are valid until the next command.
func (e *Engine) SlotKeys(db int, slot slots.Slot, limit int) (keys [][]byte) {
	for at := keyspace.SlotCursor(slot); at.Slot() == slot && len(keys) < limit; {
		at, _ = e.space.DBs[db].Scan(at, func(entry *keyspace.Entry) {
			if entry.Slot == slot && len(keys) < limit {
				keys = append(keys, entry.Key)
			}
		})
		if at == 0 {
			break
		}
	}
	return keys
}

// A HostCommand is a command that the host runs. Its Keys, if it has any, are for permissions and routing.
type HostCommand struct {
	Name            string
	Arity           int
	Flags           Flags
	Keys            Keys
	ACL             Category
	Tips            Tips
	Syntax, Summary string
	Run             func(s *Session, args [][]byte) error
	Subcommands     []HostCommand
}

// Extend adds the host's commands.
func (e *Engine) Extend(commands []HostCommand) { e.commands.add(Family{Commands: adapt(commands)}) }

func adapt(commands []HostCommand) (adapted []Command) {
	for _, h := range commands {
		adapted = append(adapted, Command{
			Name: h.Name, Arity: h.Arity, Flags: h.Flags, Keys: h.Keys, ACL: h.ACL, Tips: h.Tips,
			Doc:         Doc{Syntax: h.Syntax, Summary: h.Summary},
			Run:         func(c *Call) error { return h.Run(c.session, c.Args) },
			Subcommands: adapt(h.Subcommands),
		})
	}
	return adapted
}
