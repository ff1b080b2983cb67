package table

import (
	"math/rand/v2"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

// Random returns an item of a table that is not empty. Chains are accepted in proportion to their
// length, so each item is about as likely as another.
func (t Table) Random() arena.Ref {
	b, i := t.randomPlace()
	return b.item(i)
}

func (t Table) randomPlace() (*bucket, int) {
	const fairTries = 200
	longChain := min(t.count, max(2*places, 2*t.count>>t.bits))
	for try := 0; ; try++ {
		position := rand.Uint32()
		if !t.leadsChain(position) {
			continue
		}
		head, length := t.chain(position), 0
		for l := head; l.block != 0; l = t.read(l).overflow() {
			length += t.read(l).occupied().len()
		}
		if n := rand.IntN(max(length, longChain)); n < length {
			return t.nth(head, n)
		} else if try > fairTries && length > 0 {
			return t.nth(head, n%length)
		}
	}
}

// leadsChain is true for equally many positions of each chain, though during a resize the chains of
// the smaller array have more.
func (h *Header) leadsChain(position uint32) bool {
	if h.old == 0 {
		return true
	}
	own := h.bits
	if position >= h.frontier {
		own = h.oldBits
	}
	return position<<own>>own>>(maxBits-max(h.bits, h.oldBits)) == 0
}

func (t Table) nth(l link, n int) (*bucket, int) {
	for ; ; l = t.read(l).overflow() {
		b := t.read(l)
		for left := b.occupied(); left != 0; left, n = left.rest(), n-1 {
			if n == 0 {
				return b, left.first()
			}
		}
	}
}

// RandomMarked returns one of the table's marked items, of which the caller says how many there are.
// Each is about as likely as another; where they are very rare, one that follows a long gap is likelier.
func (t Table) RandomMarked(marked int) arena.Ref {
	const rare = 64
	for try := 0; try < 4*rare && marked*rare >= t.count; try++ {
		if b, i := t.randomPlace(); b.marked(i) {
			return b.item(i)
		}
	}
	var buf [2 * places]arena.Ref
	for at, items := Cursor(rand.Uint32()), buf[:0]; ; {
		items, at = t.ScanMarked(at, items)
		if len(items) > 0 {
			return items[rand.IntN(len(items))]
		}
	}
}

// Sample appends each item, or each marked one, with the chance of some in all. It takes whole chains that
// lie side by side, which costs few cache misses, so how many items come is a matter of chance too.
func (t Table) Sample(some, all int, onlyMarked bool, items []arena.Ref) []arena.Ref {
	from, width := Cursor(rand.Uint32()), uint64(some)<<maxBits/uint64(all)
	at := t.after(from - 1)
	for passed := uint64(at - from); passed < width; {
		var next Cursor
		items, next = t.scan(at, items, onlyMarked)
		at, passed = next, passed+uint64(next-at-1)+1 // a lone chain ends where it begins
	}
	return items
}
