package importer

import (
	"context"
	"hash/maphash"
	"sync"
)

// ownKeys are the keys that the cluster had before a live import with Merge, and that the source has not
// replaced. The source's log was written without them, so its commands must not see them: an RPUSH that
// made a list there must not add to one here. Each key is kept as a hash of 128 bits.
type ownKeys struct {
	mu    sync.Mutex
	seeds [2]maphash.Seed
	set   map[ownKey]struct{}
}

type ownKey struct {
	db   int
	hash [2]uint64
}

func (o *ownKeys) name(db int, key []byte) ownKey {
	return ownKey{db, [2]uint64{maphash.Bytes(o.seeds[0], key), maphash.Bytes(o.seeds[1], key)}}
}

// collect reads all keys of the cluster. It must come before any other call.
func (o *ownKeys) collect(ctx context.Context, t *target) error {
	o.seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}
	o.set = map[ownKey]struct{}{}
	return t.scanAll(ctx, func(keys []string) error {
		for _, key := range keys {
			o.set[o.name(t.db, []byte(key))] = struct{}{}
		}
		return nil
	})
}

func (o *ownKeys) empty() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.set) == 0
}

func (o *ownKeys) has(db int, key []byte) (found bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.set) > 0 {
		_, found = o.set[o.name(db, key)]
	}
	return found
}

func (o *ownKeys) replaced(db int, key []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.set) > 0 {
		delete(o.set, o.name(db, key))
	}
}
