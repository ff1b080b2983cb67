package dict

import (
	"iter"
	"math/rand/v2"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

// AppendRandom appends a random name to dst. The Dict must not be empty.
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

// Draws yields independent random picks without end, as All would. The Dict must not be empty.
func (d Dict) Draws() iter.Seq2[[]byte, []byte] { return d.draw }

func (d Dict) draw(yield func(name, value []byte) bool) {
	var buf []byte
	switch more := true; {
	case d.isTable():
		for t := d.items(); more; {
			more = yield(t.pair(t.Random()))
		}
	case d.isInts():
		for more {
			buf = d.AppendRandom(buf[:0])
			more = yield(buf, nil)
		}
	default:
		r, starts := d.run(), make([]int32, 0, 512)
		for at := runHeader; at < len(r.bytes); at = r.spanAt(at).end {
			starts = append(starts, int32(at))
		}
		for more {
			more = yield(r.pair(r.spanAt(int(starts[rand.IntN(len(starts))])), &buf))
		}
	}
}

// Sample visits n different names, which must be at most Len, as All would. Every choice of n is as
// likely as another, but their order need not be random.
func (d Dict) Sample(n int, visit func(name, value []byte)) {
	const walkCheaperFrom = 8 // a random pick costs about as much as walking past this many items
	left := d.Len()
	switch {
	case n == 0:
	case d.isTable() && n < left/walkCheaperFrom:
		t, seen := d.items(), map[arena.Ref]bool{}
		for len(seen) < n {
			if item := t.Random(); !seen[item] {
				seen[item] = true
				visit(t.pair(item))
			}
		}
	default:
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
}
