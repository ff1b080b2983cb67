package engine

import (
	"cmp"
	"math"
	"time"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// ErrOOM refuses a command that may need memory, while the data is over the limit and no key can be evicted.
const ErrOOM Error = "OOM command not allowed when used memory > 'maxmemory'."

const (
	evictionSlice = 250 * time.Microsecond // of the background, between which clients are served
	// A write first makes room for what the writes before it have added, so that writers cannot outrun
	// eviction. Of a large debt it pays an instalment: this many bytes, or this share if that is more.
	instalment, instalmentShare = 256 << 10, 16

	// A step of compaction follows each so many evictions, once they have freed so many bytes. A compaction
	// that is behind then ends its walk over all keys before a thirtieth are gone, and small keys do not
	// make a turn of the loop take many steps.
	evictionsPerStep, bytesPerStep = 32, 8 << 10
	// A compaction that is behind gets this share of the time that commands have taken, up to a limit.
	compactionShare, longestCompaction = 3, 5 * time.Millisecond
)

// A MemoryLimit bounds the data: keys, values and their tables, but no buffer and no copy that a snapshot keeps.
type MemoryLimit struct {
	Bytes  int64  // 0 for no limit
	Policy string // as maxmemory-policy names it; any other name evicts nothing
	// Samples is how many keys an eviction looks at.
	Samples int
	// LogFactor and DecayMinutes are lfu-log-factor and lfu-decay-time.
	LogFactor, DecayMinutes int
	// NoCompaction leaves sparse pages as they are, unless Compact is called.
	NoCompaction bool
	// MaxString bounds the strings that commands build. 0 stands for 512 MiB.
	MaxString int
}

type eviction struct {
	evicts bool
	choice keyspace.Choice
	// allowed is the data that a write finds no fault with: the limit, and what was over it when it was set.
	allowed int64
	// These have been evicted since the last step of compaction.
	keys, bytes int64

	limit MemoryLimit
	peak  int64
}

var evictionPolicies = map[string]keyspace.Choice{
	"allkeys-lru":     {Order: keyspace.LeastRecent},
	"allkeys-lfu":     {Order: keyspace.LeastFrequent},
	"allkeys-random":  {Order: keyspace.AtRandom},
	"volatile-lru":    {Order: keyspace.LeastRecent, Volatile: true},
	"volatile-lfu":    {Order: keyspace.LeastFrequent, Volatile: true},
	"volatile-random": {Order: keyspace.AtRandom, Volatile: true},
	"volatile-ttl":    {Order: keyspace.NearestDeadline, Volatile: true},
}

// IsEvictionPolicy reports whether maxmemory-policy takes a name.
func IsEvictionPolicy(name string) bool {
	_, evicts := evictionPolicies[name]
	return evicts || name == "noeviction"
}

// SetMemoryLimit sets the limit. Evict and the next writes get under it.
func (e *Engine) SetMemoryLimit(limit MemoryLimit) {
	choice, evicts := evictionPolicies[limit.Policy]
	choice.Samples = max(limit.Samples, 1)
	x := &e.eviction
	x.limit, x.evicts, x.choice, x.allowed = limit, evicts, choice, max(limit.Bytes, e.space.Arena.Data())
	e.space.Arena.Limit = limit.Bytes
	e.space.Counting = keyspace.Counting{On: choice.Order == keyspace.LeastFrequent, LogFactor: limit.LogFactor, DecayMinutes: limit.DecayMinutes}
}

// MaxString returns the size past which a command must not grow a string.
func (c *Call) MaxString() int64 {
	if c.Replaying() {
		return math.MaxUint32 // the most that the limit can have been
	}
	return int64(cmp.Or(c.engine.eviction.limit.MaxString, resp.DefaultMaxBulk))
}

// checkFragmentation notes the peak, and begins a compaction if one is due.
func (e *Engine) checkFragmentation() {
	x := &e.eviction
	x.peak = max(x.peak, e.space.Arena.Used())
	if !x.limit.NoCompaction {
		e.space.CompactIfSparse()
	}
}

// Footprint returns the bytes of the data, of the copies that a snapshot keeps, and of the gaps that a compaction could close.
func (e *Engine) Footprint() int64 { return e.space.Arena.Used() + e.space.Arena.Surplus() }

// CompactionIsBehind reports whether one has much memory to give back. It cannot during a snapshot.
func (e *Engine) CompactionIsBehind() bool { return e.space.CompactionIsBehind() }

// CatchUp gives such a compaction time in proportion to the commands that have run since a moment. With one step
// after each batch, the busiest node would compact the least.
func (e *Engine) CatchUp(since time.Time) {
	if !e.space.CompactionIsBehind() {
		return
	}
	now := time.Now()
	end := now.Add(min(now.Sub(since)/compactionShare, longestCompaction))
	for e.space.Reclaim() && time.Now().Before(end) {
	}
}

func (e *Engine) overLimit() bool {
	a := e.space.Arena
	return a.Limit > 0 && a.Data() > a.Limit
}

// outOfMemory reports whether commands that may need memory must be refused. It changes nothing.
func (e *Engine) outOfMemory() bool {
	x := &e.eviction
	return e.overLimit() && e.space.PendingFrees() == 0 && (!x.evicts || !e.space.CanEvict(x.choice))
}

// OutOfMemory reports whether a DenyOOM command would get ErrOOM now. A script, in the middle of which
// nothing may be evicted, asks this.
func (c *Call) OutOfMemory() bool { return !c.Replaying() && c.engine.outOfMemory() }

// makeRoom comes before a command that may need memory, while there is a limit.
func (e *Engine) makeRoom() error {
	x := &e.eviction
	if !e.overLimit() {
		x.allowed = e.space.Arena.Limit
		return nil
	}
	data := e.space.Arena.Data()
	e.evictTo(max(x.allowed, data-max(instalment, (data-x.allowed)/instalmentShare)), func() bool { return false })
	if e.outOfMemory() {
		return ErrOOM
	}
	return nil
}

// Evict spends a slice of time on getting under the limit, and reports whether it wants another at once.
func (e *Engine) Evict() bool {
	if !e.overLimit() {
		return false
	}
	start := time.Now()
	return e.evictTo(e.space.Arena.Limit, func() bool { return time.Since(start) > evictionSlice })
}

// evictTo reports whether it was stopped. What waits to be freed goes first, as it may be enough.
func (e *Engine) evictTo(target int64, stop func() bool) (stopped bool) {
	x, space := &e.eviction, e.space
	for ; space.Arena.Data() > target && !stopped; stopped = stop() {
		before := space.Arena.Data()
		if space.PendingFrees() > 0 {
			space.Reclaim()
		} else if !x.evicts || !e.evictKey() {
			break
		}
		x.bytes += max(before-space.Arena.Data(), 0)
	}
	x.allowed = max(space.Arena.Limit, min(x.allowed, space.Arena.Data()))
	e.blocking.forgetSignals()
	e.wakeAll()
	return stopped
}

func (e *Engine) evictKey() bool {
	x := &e.eviction
	entry := e.space.Evict(x.choice)
	if entry == nil {
		return false
	}
	e.Stats.Evicted++
	e.Log.named(entry.DB.Index, "DEL", [][]byte{entry.Key})
	e.changed(entry, Event{"evicted", evictedEvents})
	e.Log.endUnit()
	x.keys++
	if x.keys >= evictionsPerStep && x.bytes >= bytesPerStep {
		x.keys, x.bytes = 0, 0
		e.checkFragmentation()
		e.space.Reclaim()
	}
	return true
}
