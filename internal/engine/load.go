package engine

import (
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Load is counted where calls are timed, so an untimed call pays nothing for it: the sample that stands for such
// calls in CommandStats stands for them in its slot and key too. A timed call that is large or slow is counted for itself.
const (
	// Of the small and quick calls that are timed and are no sample, a busy engine counts one in so many.
	countGap = 16

	hotSets, listedHotKeys = 32, 32
	hotHalfLife            = 2 * time.Second
	surveySlice            = 250 * time.Microsecond
)

// Traffic is what clients' commands have cost.
type Traffic struct {
	Commands int64
	Time     time.Duration
	In, Out  int64 // bytes
}

// Add adds other traffic, so many times.
func (t *Traffic) Add(other Traffic, times int64) {
	t.Commands += other.Commands * times
	t.Time += other.Time * time.Duration(times)
	t.In += other.In * times
	t.Out += other.Out * times
}

func (t Traffic) isLarge() bool { return max(t.In, t.Out) > bigCall }

// weight ranks hot keys. It adds about what it takes to receive and answer the requests.
func (t Traffic) weight() int64 { return int64(t.Time) + 2000*t.Commands + (t.In+t.Out)/2 }

// A Key names a key or a shard channel.
type Key struct {
	DB      int
	Slot    slots.Slot
	Name    []byte // up to keyspace.MaxName bytes
	Length  int    // of the whole name
	Channel bool

	hash uint64
}

func keyOf(db int, name []byte, slot slots.Slot, hash uint64, channel bool) Key {
	if channel {
		db, hash = 0, ^hash
	}
	return Key{DB: db, Slot: slot, Name: name[:min(len(name), keyspace.MaxName)], Length: len(name), Channel: channel, hash: hash + uint64(db)}
}

// keep makes k a copy of another key, in its own buffer.
func (k *Key) keep(other *Key) {
	buffer := k.Name[:0]
	*k = *other
	k.Name = slices.Insert(buffer, 0, other.Name...)
}

// load is what the engine keeps to count by slot and key.
type load struct {
	slots *[slots.Count]Traffic // since the start; nil until there is any
	base  *[slots.Count]Traffic // what that was when a slot was last reset; nil until one is
	hot   *HotKeys
	faded time.Time // when the hot keys last did

	keys []Key // scratch
	// scripted is the first key that the last script has used, for one that has declared none.
	scripted    Key
	hasScripted bool

	surveyed dataVersion // when the survey last had nothing to do
}

// A dataVersion differs after any command or background work that has changed the data.
type dataVersion struct{ changes, bytes int64 }

// hasClient reports whether a session's command is a client's own: not a log's, and not part of a script.
func (s *Session) hasClient() bool { return !s.replays && !s.scripting }

// requestSize returns the bytes of a request, as it came or as a client would have sent it.
func requestSize(r *Request) int64 {
	if r.Frame != nil {
		return int64(len(r.Frame))
	}
	size := headerSize(len(r.Args))
	for _, arg := range r.Args {
		size += bulkSize(len(arg))
	}
	return size
}

func headerSize(n int) int64 {
	size := int64(len("$0\r\n"))
	for ; n >= 10; n /= 10 {
		size++
	}
	return size
}

func bulkSize(n int) int64 { return headerSize(n) + int64(n+len(lineEnd)) }

// keysOf returns the keys of a request that has just run: all, or one drawn at random. They are valid until the next call.
func (e *Engine) keysOf(r *Request, all bool) []Key {
	l, c, db := &e.load, r.command, r.Session.db.Index
	l.keys = l.keys[:0]
	switch {
	case !c.Keys.Any() || c.Keys.Channels && c.Flags&PubSub == 0:
	case r.keyAt > 0 && c.Keys.atMostOne():
		l.keys = append(l.keys, keyOf(db, r.Args[r.keyAt], r.slot, r.hash, c.Keys.Channels))
	default:
		e.places = c.Keys.Places(r.Args, e.places[:0])
		places := e.places
		if !all && len(places) > 1 {
			places = places[rand.IntN(len(places)):][:1]
		}
		for _, i := range places[:min(len(places), maxCountedKeys)] {
			l.keys = append(l.keys, keyOf(db, r.Args[i], slots.Of(r.Args[i]), table.Hash(r.Args[i]), c.Keys.Channels))
		}
		if len(places) == 0 && l.hasScripted {
			l.keys = append(l.keys, l.scripted)
		}
	}
	return l.keys
}

// maxCountedKeys bounds the keys of one command that an Observer is told of.
const maxCountedKeys = 1024

// count charges a call, which is no sample, to one of its keys.
func (e *Engine) count(r *Request, cost Traffic) {
	times := int64(1)
	if e.timing.exact <= 0 && cost.Time < typical && !cost.isLarge() {
		if rand.Uint32()%countGap != 0 {
			return
		}
		times = countGap
	}
	e.chargeOneKey(r, cost, times)
}

func (e *Engine) chargeOneKey(r *Request, cost Traffic, times int64) {
	if keys := e.keysOf(r, false); len(keys) > 0 {
		e.charge(&keys[0], cost, times)
		keys[0].Name = nil // or it would keep a large request alive
	}
}

func (e *Engine) charge(key *Key, cost Traffic, times int64) {
	l := &e.load
	if l.slots == nil {
		l.slots, l.hot = new([slots.Count]Traffic), NewHotKeys(hotSets)
	}
	if halvings := e.now.Sub(l.faded) / hotHalfLife; halvings != 0 {
		l.hot.fade(uint(max(halvings, 0)))
		l.faded = e.now
	}
	var all Traffic
	all.Add(cost, times)
	l.slots[key.Slot].Add(all, 1)
	l.hot.Add(key, all, all.weight())
}

// countDelivery charges a shard channel with a message to its listeners.
func (e *Engine) countDelivery(channel, message []byte, listeners int) {
	key := keyOf(0, channel, slots.Of(channel), table.Hash(channel), true)
	size := headerSize(3) + bulkSize(len("smessage")) + bulkSize(len(channel)) + bulkSize(len(message))
	e.charge(&key, Traffic{Out: size}, int64(listeners))
}

// noteScripted is told of each command of a script that has a key in a fixed place.
func (l *load) noteScripted(r *Request) {
	if !l.hasScripted {
		key := keyOf(r.Session.db.Index, r.Args[r.keyAt], r.slot, r.hash, r.command.Keys.Channels)
		l.scripted.keep(&key)
		l.hasScripted = true
	}
}

// resetSlots makes the traffic of some slots count from now, for those who ask for that.
func (e *Engine) resetSlots(set slots.Set) {
	l := &e.load
	e.settleSamples()
	if l.slots == nil {
		return
	}
	if l.base == nil {
		l.base = new([slots.Count]Traffic)
	}
	for slot := range set.All() {
		l.base[slot] = l.slots[slot]
	}
}

// A SlotLoad is a slot's traffic, and what it holds in all databases.
type SlotLoad struct {
	Slot slots.Slot
	// Total never falls. Recent is the part of it since ResetStats, or since the slot was last hidden.
	Total, Recent Traffic
	Keys, Memory  int64 // 0 for a hidden slot
}

// SlotLoads yields the load of some slots, in their order.
func (e *Engine) SlotLoads(set slots.Set) iter.Seq[SlotLoad] {
	return func(yield func(SlotLoad) bool) {
		e.settleSamples()
		l, keys := &e.load, e.space.SlotKeys()
		for slot := range set.All() {
			load := SlotLoad{Slot: slot}
			if l.slots != nil {
				load.Total, load.Recent = l.slots[slot], l.slots[slot]
			}
			if l.base != nil {
				load.Recent.Add(l.base[slot], -1)
			}
			if keys[slot] > 0 && !e.space.Hidden.Has(slot) {
				load.Keys, load.Memory = keys[slot], e.space.SlotMemory(slot)
			}
			if !yield(load) {
				return
			}
		}
	}
}

// HottestKeys returns the keys with the most load of late, which are valid until the next command. All others
// begin to count anew. So the traffic of a key that the last call did not return, whoever made it, has all come since.
func (e *Engine) HottestKeys() []HotKey {
	e.settleSamples()
	if e.load.hot == nil {
		return nil
	}
	return e.load.hot.restartAllBut(listedHotKeys)
}

// Survey spends a slice of time on finding the biggest keys, unless no data has changed since it was last done.
// It reports whether there is more to do, which is never urgent.
func (e *Engine) Survey() bool {
	now := dataVersion{e.changes, e.space.Arena.Used()}
	if e.load.surveyed == now {
		return false
	}
	start := time.Now()
	if e.space.Survey(func() bool { return time.Since(start) > surveySlice }) {
		return true
	}
	e.load.surveyed = now
	return false
}

// BiggestKeys returns what Survey has found, the biggest first, and whether it has yet to see much of the data.
func (e *Engine) BiggestKeys() (keys []keyspace.BigKey, searching bool) { return e.space.BigKeys() }

// Born returns when the engine was made, which is when its slots' totals began.
func (e *Engine) Born() time.Time { return e.timing.born }
