package engine

import (
	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Prepare looks up the commands of a batch and starts to load their keys, so that the cache misses
// overlap. It changes nothing, and each request needs it before Execute.
func (e *Engine) Prepare(batch []Request) {
	gated := e.Log.End() > e.Log.Safe
	for i := range batch {
		r := &batch[i]
		if !e.resolve(r) {
			continue
		}
		arena.Prefetch(r.Session.db.Table(r.slot).Header)
		if e.Log.On && (gated || r.command.Flags&Write != 0) {
			arena.Prefetch(e.Log.lastWrites.Place(r.slot))
		}
	}
	if len(batch) == 1 {
		return
	}
	members := 0
	for i := range batch {
		if r := &batch[i]; r.keyAt > 0 {
			e.fetcher.Add(r.Session.db.Table(r.slot), r.hash)
			members |= r.command.Member
		}
	}
	e.fetcher.Run()
	if members != 0 {
		e.prefetchMembers(batch)
	}
}

// resolve finds a request's command, and reports whether it has a key in a fixed place.
func (e *Engine) resolve(r *Request) bool {
	r.command = e.commands.findUnchanged(r.Args)
	if r.command == nil {
		e.commands.resolveRenamed(r)
	}
	r.keyAt = 0
	if r.command == nil || r.command.Keys.First == 0 || r.command.Keys.First >= len(r.Args) {
		return false
	}
	key := r.Args[r.command.Keys.First]
	r.keyAt, r.slot, r.hash = uint16(r.command.Keys.First), slots.Of(key), table.Hash(key)
	return true
}

// prefetchMembers takes the same steps in the big collections that the keys hold.
func (e *Engine) prefetchMembers(batch []Request) {
	for i := range batch {
		r := &batch[i]
		if r.keyAt == 0 || r.command.Member == 0 || r.command.Member >= len(r.Args) {
			continue
		}
		if t, big := r.Session.db.Members(r.Args[r.keyAt], r.slot, r.hash); big {
			e.fetcher.Add(t, table.Hash(r.Args[r.command.Member]))
		}
	}
	e.fetcher.Run()
}

// PrefetchKeys starts to load every step-th argument from first on, as far as is useful at once.
// A handler of many keys calls it for each key; it acts on one in table.FetchSize.
func (c *Call) PrefetchKeys(i, first, step int) {
	stride := table.FetchSize * step
	if (i-first)%stride != 0 || i+step >= len(c.Args) {
		return
	}
	for end := min(i+stride, len(c.Args)); i < end; i += step {
		c.engine.fetcher.Add(c.DB.Table(slots.Of(c.Args[i])), table.Hash(c.Args[i]))
	}
	c.engine.fetcher.Run()
}
