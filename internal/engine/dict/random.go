package dict

import (
	"iter"
	"math/bits"
	"math/rand/v2"
	"slices"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

// AppendRandom appends a random name to dst. The Dict must not be empty, nor have dead fields.
func (d Dict) AppendRandom(dst []byte) []byte {
	switch {
	case d.isTable():
		t := d.items()
		return append(dst, t.Key(t.Random())...)
	case d.isInts():
		return appendInt(dst, d.ints().at(rand.IntN(d.Len())))
	}
	r := d.run()
	return r.appendName(dst, r.nth(rand.IntN(r.len())))
}

// Draws yields independent random picks without end, as All would, or none if all are dead. The Dict must not be empty.
func (d Dict) Draws() iter.Seq2[[]byte, []byte] { return d.draw }

func (d Dict) draw(yield func(name, value []byte) bool) {
	var buf []byte
	switch more := true; {
	case d.MayHaveDead():
		d.drawAlive(yield)
	case d.isTable():
		for t := d.items(); more; {
			more = yield(t.pair(t.Random()))
		}
	case d.isInts():
		for s, size := d.ints(), d.Len(); more; {
			buf = appendInt(buf[:0], s.at(rand.IntN(size)))
			more = yield(buf, nil)
		}
	default:
		r, starts := d.run(), make([]int32, 0, 512)
		for at := runHeader; at < len(r.bytes); at = r.skip(at, 1) {
			starts = append(starts, int32(at))
		}
		for more {
			more = yield(r.pair(r.spanAt(int(starts[rand.IntN(len(starts))])), &buf))
		}
	}
}

// drawAlive gathers the living fields only if they turn out to be rare.
func (d Dict) drawAlive(yield func(name, value []byte) bool) {
	const rare = 64
	t := d.items()
	for misses := 0; misses < rare; misses++ {
		if name, value := t.pair(t.Random()); d.Contains(name) {
			if !yield(name, value) {
				return
			}
			misses = 0
		}
	}
	alive := slices.Collect(d.aliveItems)
	for len(alive) > 0 && yield(t.pair(alive[rand.IntN(len(alive))])) {
	}
}

// Sample visits n different names, or all if there are fewer, as All would. Every choice of n is as
// likely as another, but their order need not be random.
func (d Dict) Sample(n int, visit func(name, value []byte)) {
	const walkCheaperFrom = 8 // a random pick costs about as much as walking past this many items
	if n == 0 || !d.e.Exists() || d.isTable() && n < d.Len()/walkCheaperFrom && d.pick(n, visit) {
		return
	}
	if !d.isTable() && n < d.Len() {
		d.sampleFlat(n, visit)
		return
	}
	left := d.Alive()
	for name, value := range d.All() {
		if rand.IntN(left) < n {
			visit(name, value)
			n--
		}
		left--
		if n == 0 {
			return
		}
	}
}

// sampleFlat is Sample for fewer than all names of a flat Dict. It chooses their places by Floyd's method.
func (d Dict) sampleFlat(n int, visit func(name, value []byte)) {
	size := d.Len()
	chosen := append(make([]uint64, 0, 8), make([]uint64, (size+63)/64)...)
	for top := size - n; top < size; top++ {
		i := rand.IntN(top + 1)
		if chosen[i/64]>>(i%64)&1 != 0 {
			i = top
		}
		chosen[i/64] |= 1 << (i % 64)
	}
	var buf []byte
	r, asInts, at, passed := d.run(), d.isInts(), runHeader, 0
	for word, left := range chosen {
		for ; left != 0; left &= left - 1 {
			i := word*64 + bits.TrailingZeros64(left)
			if asInts {
				buf = appendInt(buf[:0], ints(r.bytes).at(i))
				visit(buf, nil)
			} else {
				at, passed = r.skip(at, i-passed), i
				visit(r.pair(r.spanAt(at), &buf))
			}
		}
	}
}

// pick is Sample for a few of a table's names. It visits none, and reports false, if it meets too many dead ones.
func (d Dict) pick(n int, visit func(name, value []byte)) bool {
	t, seen, allAlive := d.items(), map[arena.Ref]bool{}, !d.MayHaveDead()
	for tries := 0; len(seen) < n; tries++ {
		if tries > 4*n+64 {
			return false
		}
		if item := t.Random(); allAlive || d.Contains(t.Key(item)) {
			seen[item] = true
		}
	}
	for item := range seen {
		visit(t.pair(item))
	}
	return true
}
