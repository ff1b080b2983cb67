package core

import (
	"github.com/slotkv/slotkv/pkg/engine/internal/table"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Prepare looks up the commands of a batch and starts to load their keys, so that the cache misses
// overlap. It changes nothing, and each request needs it before Execute.
func (e *Engine) Prepare(batch []Request) {
	members := 0
	for i := range batch {
		if r := &batch[i]; e.resolve(r) {
			r.Session.db.PrefetchTable(r.slot)
			members |= r.command.Member
		}
	}
	if len(batch) == 1 {
		return
	}
	for i := range batch {
		if r := &batch[i]; r.keyAt > 0 {
			r.Session.db.PrefetchBucket(r.slot, r.hash)
		}
	}
	for i := range batch {
		if r := &batch[i]; r.keyAt > 0 {
			r.Session.db.PrefetchEntry(r.slot, r.hash)
		}
	}
	if members != 0 {
		prefetchMembers(batch)
	}
}

// resolve finds a request's command, and reports whether it has a key in a fixed place.
func (e *Engine) resolve(r *Request) bool {
	r.command, r.keyAt = e.commands.find(r.Args), 0
	if r.command == nil || r.command.Keys.First == 0 || r.command.Keys.First >= len(r.Args) {
		return false
	}
	key := r.Args[r.command.Keys.First]
	r.keyAt, r.slot, r.hash = uint16(r.command.Keys.First), slots.Of(key), table.Hash(key)
	return true
}

// prefetchMembers takes the same steps in the big collections that the keys hold.
func prefetchMembers(batch []Request) {
	type lookup struct {
		in   table.Table
		hash uint64
	}
	lookups := make([]lookup, 0, 32)
	for i := range batch {
		r := &batch[i]
		if r.keyAt == 0 || r.command.Member == 0 || r.command.Member >= len(r.Args) {
			continue
		}
		if t, big := r.Session.db.Members(r.Args[r.keyAt], r.slot, r.hash); big {
			hash := table.Hash(r.Args[r.command.Member])
			t.PrefetchBucket(hash)
			lookups = append(lookups, lookup{t, hash})
		}
	}
	for _, l := range lookups {
		l.in.PrefetchItem(l.hash)
	}
}
