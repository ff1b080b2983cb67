package engine

import (
	"cmp"
	"fmt"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/commands"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	maxDatabases = 4096
	// tickPeriod is the time between cycles of active expiry, as under Redis's default hz.
	tickPeriod = 100 * time.Millisecond
)

// Options are fixed for the life of an engine.
type Options struct {
	// Databases is how many there are, up to 4096. Zero means one.
	Databases int
	// Sharded makes the engine one shard of a cluster: it has one database, the keys of a command or
	// transaction must share a slot, and PUBLISH goes to [Host.Published] in place of the log.
	Sharded bool
	// Host may be nil. Then every command is admitted, and nobody is told of wake-ups.
	Host Host
}

// An Engine holds data, outside the Go heap, and runs commands on it.
type Engine struct {
	// Log has the changes that the host has yet to take.
	Log Log

	core     *engine.Engine
	host     Host
	replica  bool
	nextTick time.Time
	batch    []engine.Request
}

// New returns an empty engine, whose clock stands at the present. The caller must close it.
func New(options Options) (*Engine, error) {
	databases := cmp.Or(options.Databases, 1)
	if databases < 1 || databases > maxDatabases {
		return nil, fmt.Errorf("an engine has 1 to %d databases, not %d", maxDatabases, databases)
	}
	if options.Sharded && databases > 1 {
		return nil, fmt.Errorf("a sharded engine has one database, not %d", databases)
	}
	e := &Engine{host: options.Host}
	core, err := commands.New(engine.Options{Databases: databases, Sharded: options.Sharded, Host: coreHost{e}})
	if err != nil {
		return nil, fmt.Errorf("starting an engine: %w", err)
	}
	e.core = core
	e.Log.core = &core.Log
	return e, nil
}

// Close gives the data's memory back. Afterwards only Close may be called.
func (e *Engine) Close() error {
	core := e.core
	if core == nil {
		return nil
	}
	e.core = nil // so that a later call panics, and does not touch unmapped memory
	return core.Close()
}

// enter returns the core for a call that may write to the log, which the host switches by a field.
// A replica's log is its primary's, so nothing of its own may go there, not even a message.
func (e *Engine) enter() *engine.Engine {
	e.core.Log.On = e.Log.On && !e.replica
	return e.core
}

// SetTime sets the clock by which commands judge deadlines and time-outs. The engine never advances it,
// so call this before each command or batch.
func (e *Engine) SetTime(now time.Time) { e.core.SetTime(now) }

// Maintain sets the clock and does a short slice of background work: it ends the waits whose time is up,
// deletes expired keys, evicts down to the memory limit, and frees and compacts memory.
//
// It returns when to call it again: 0 while there is more to do, and never more than 100 ms. Call it sooner
// after a command that has blocked, whose time-out may come first.
func (e *Engine) Maintain(now time.Time) time.Duration {
	core := e.enter()
	core.SetTime(now)
	untilTimeout := core.TimeOut()
	if untilTick := e.nextTick.Sub(now); untilTick <= 0 || untilTick > tickPeriod { // the clock may have gone back
		e.nextTick = now.Add(tickPeriod)
		core.Tick(tickPeriod)
	}
	expiring := core.Expire()
	evicting := core.Evict()
	freeing := core.Reclaim()
	if expiring || evicting || freeing {
		return 0
	}
	return min(untilTimeout, e.nextTick.Sub(now))
}

// SetMemoryLimit bounds the bytes of keys and values, as maxmemory does; 0 is no limit. The policy is a
// value of maxmemory-policy, such as "allkeys-lru" or "noeviction". With no key to evict, a command that
// may need memory gets an OOM error.
func (e *Engine) SetMemoryLimit(bytes int64, policy string) error {
	if bytes < 0 {
		return fmt.Errorf("the memory limit %d is negative", bytes)
	}
	if !engine.IsEvictionPolicy(policy) {
		return fmt.Errorf("there is no eviction policy %q", policy)
	}
	e.core.SetMemoryLimit(engine.MemoryLimit{Bytes: bytes, Policy: policy, Samples: 5, LogFactor: 10, DecayMinutes: 1})
	return nil
}

// Memory returns the bytes that keys and values take.
func (e *Engine) Memory() int64 { return e.core.Usage().Memory }

// SetReplica says whether the engine follows a primary through a [Replayer]. A replica refuses writes with
// READONLY, and neither expires nor evicts: it hides a dead key until the primary's log deletes it.
func (e *Engine) SetReplica(replica bool) {
	e.replica = replica
	expirable := slots.Full()
	if replica {
		expirable = slots.Set{}
	}
	e.core.SetSlots(expirable, slots.Set{})
	if replica {
		e.core.Recheck() // a blocked pop is a write
	}
}
