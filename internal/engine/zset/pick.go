package zset

import (
	"iter"
	"math/rand/v2"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

// At returns the item with a rank that the set has.
func (s Set) At(rank int) (item Item) {
	for item = range s.Range(rank, rank+1, false) {
		break
	}
	return item
}

// Draws yields n independent random picks. The set must not be empty.
func (s Set) Draws(n int) iter.Seq[Item] {
	return func(yield func(Item) bool) {
		size := s.Len()
		if s.Packed() && n > 1 {
			items := s.run().appendItems(make([]Item, 0, usualItems))
			for left := n; left > 0 && yield(items[rand.IntN(size)]); left-- {
			}
			return
		}
		for left := n; left > 0 && yield(s.At(rand.IntN(size))); left-- {
		}
	}
}

// Sample visits n different items, which must be at most Len. Every choice of n is as likely as
// another, but their order need not be random.
func (s Set) Sample(n int, visit func(Item)) {
	const seekCost = 16 // of finding a rank, in items walked past
	size := s.Len()
	if !s.Packed() && n < size/seekCost {
		for taken := make(map[int]bool, n); len(taken) < n; {
			if rank := rand.IntN(size); !taken[rank] {
				taken[rank] = true
				visit(s.At(rank))
			}
		}
		return
	}
	for item := range s.Range(0, size, true) {
		if rand.IntN(size) < n {
			visit(item)
			n--
		}
		size--
	}
}

// Scan visits about count items from a cursor on, or all of a packed set, and returns the next cursor.
// A scan starts at 0 and is over when it gets 0 back. It visits every member that was there throughout.
func (s Set) Scan(cursor uint64, count int, visit func(Item)) uint64 {
	if s.Packed() {
		for item := range s.All() {
			visit(item)
		}
		return 0
	}
	big := s.skip()
	return big.table().ScanValue(cursor, int64(count), func(ref arena.Ref) { visit(big.item(ref)) })
}
