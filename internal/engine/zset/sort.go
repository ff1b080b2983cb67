package zset

import (
	"bytes"
	"math"
	"slices"
	"sync"
)

// A sortKey stands for an item, whose member only ties need.
type sortKey struct {
	score uint64 // in the order of the scores
	id    uint64
}

func keyOf(score float64, id uint64) sortKey {
	raw := math.Float64bits(unsigned(score))
	return sortKey{raw ^ (uint64(int64(raw)>>63) | 1<<63), id}
}

// A sorter holds the keys of one sort.
type sorter struct{ keys, spare []sortKey }

var sorters = sync.Pool{New: func() any { return new(sorter) }}

func newSorter(n int) *sorter {
	s := sorters.Get().(*sorter)
	s.keys = slices.Grow(s.keys[:0], n)
	return s
}

func (s *sorter) release() {
	const mostKept = 1 << 16
	if cap(s.keys) <= mostKept {
		sorters.Put(s)
	}
}

// sort orders the keys by score, and then by member.
func (s *sorter) sort(member func(id uint64) []byte) {
	s.sortByScore()
	byMember := func(a, b sortKey) int { return bytes.Compare(member(a.id), member(b.id)) }
	for keys := s.keys; len(keys) > 0; {
		n := 1
		for n < len(keys) && keys[n].score == keys[0].score {
			n++
		}
		if n > 1 {
			slices.SortFunc(keys[:n], byMember)
		}
		keys = keys[n:]
	}
}

func (s *sorter) sortByScore() {
	const fewKeys = 48
	keys := s.keys
	var differing uint64
	rising, falling := true, true
	for i := 1; i < len(keys); i++ {
		before, score := keys[i-1].score, keys[i].score
		differing |= before ^ score
		rising = rising && before <= score
		falling = falling && before >= score
	}
	switch {
	case rising:
	case falling:
		slices.Reverse(keys)
	case len(keys) <= fewKeys:
		insertionSort(keys)
	default:
		for shift := 0; shift < 64; shift += 8 {
			if byte(differing>>shift) != 0 {
				s.sortByByte(uint(shift))
			}
		}
	}
}

func insertionSort(keys []sortKey) {
	for i, key := range keys {
		for ; i > 0 && keys[i-1].score > key.score; i-- {
			keys[i] = keys[i-1]
		}
		keys[i] = key
	}
}

// sortByByte is one stable pass of a radix sort.
func (s *sorter) sortByByte(shift uint) {
	shift &= 63
	from, to := s.keys, slices.Grow(s.spare[:0], len(s.keys))[:len(s.keys)]
	var places [256]int
	for _, key := range from {
		places[byte(key.score>>shift)]++
	}
	sum := 0
	for digit, count := range &places {
		places[digit] = sum
		sum += count
	}
	for _, key := range from {
		place := &places[byte(key.score>>shift)]
		to[*place] = key
		*place++
	}
	s.keys, s.spare = to, from
}

// Sort puts items in the order of Compare, several times faster than comparing them would.
func Sort(items []Item) {
	s := newSorter(len(items))
	defer s.release()
	for i, item := range items {
		s.keys = append(s.keys, keyOf(item.Score, uint64(i)))
	}
	s.sort(func(id uint64) []byte { return items[id].Member })
	for start := range items { // each cycle of the permutation moves round by one
		first, at := items[start], start
		for from := int(s.keys[at].id); from != start; from = int(s.keys[at].id) {
			items[at] = items[from]
			s.keys[at].id = uint64(at)
			at = from
		}
		items[at] = first
		s.keys[at].id = uint64(at)
	}
}
