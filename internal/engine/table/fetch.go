package table

import "github.com/slotkv/slotkv/internal/engine/arena"

// FetchSize look-ups are fetched together.
const FetchSize = 64

// A Fetcher brings what some look-ups will read into the cache. It works out all addresses of one step
// before it asks for any: a processor overlaps only the misses that lie within a few hundred
// instructions of each other. The tables must share an arena, and must not change until Run.
type Fetcher struct {
	heap    arena.Heap
	count   int
	buckets [FetchSize]arena.Ref
	tags    [FetchSize]byte
}

// Add notes that Find will be called with a hash.
func (f *Fetcher) Add(t Table, hash uint64) {
	if t.count == 0 {
		return
	}
	if f.count == FetchSize {
		f.Run()
	}
	l := t.chain(t.position(hash))
	f.heap, f.buckets[f.count], f.tags[f.count] = t.Heap, l.block+arena.Ref(l.offset), tagOf(hash)
	f.count++
}

// Run fetches the buckets, and then the items that Find will probably return.
func (f *Fetcher) Run() {
	if f.count == 0 {
		return
	}
	var room [3 * FetchSize]arena.Ref
	lines := f.buckets[:f.count]
	for f.heap.PrefetchAll(lines); f.count > 0; f.heap.PrefetchAll(lines) {
		pending := f.buckets[:f.count]
		lines, f.count = room[:0], 0
		for i, at := range pending {
			b := arena.As[bucket](f.heap.Peek(at))
			if found := b.match(f.tags[i]); found != 0 {
				item := b.item(found.first())
				lines = append(lines, item, item+bucketSize-8) // most small items straddle two lines
			} else if next := b.overflow().block; next != 0 {
				f.buckets[f.count], f.tags[f.count], lines = next, f.tags[i], append(lines, next)
				f.count++
			}
		}
	}
}
