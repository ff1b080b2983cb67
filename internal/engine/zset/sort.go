package zset

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"sync"
)

// A sortKey stands for an item, whose member only ties need.
type sortKey struct {
	number uint64 // in the order of the scores
	id     uint64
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

// sort orders the keys by score, and then by member. It spoils their numbers.
func (s *sorter) sort(member func(id uint64) []byte) {
	s.sortByNumber(s.keys)
	for keys := s.keys; len(keys) > 0; {
		n := tied(keys)
		if n > 1 {
			s.sortByMember(keys[:n], member)
		}
		keys = keys[n:]
	}
}

// tied returns how many keys have the number of the first.
func tied(keys []sortKey) int {
	n := 1
	for n < len(keys) && keys[n].number == keys[0].number {
		n++
	}
	return n
}

// sortByMember sorts by the eight bytes after what all members start with, and compares only those that agree there too.
func (s *sorter) sortByMember(keys []sortKey, member func(id uint64) []byte) {
	common := member(keys[0].id)
	for _, key := range keys[1:] {
		other, n := member(key.id), 0
		for n < min(len(common), len(other)) && common[n] == other[n] {
			n++
		}
		common = common[:n]
	}
	for i, key := range keys {
		var word [8]byte
		copy(word[:], member(key.id)[len(common):])
		keys[i].number = binary.BigEndian.Uint64(word[:])
	}
	s.sortByNumber(keys)
	for len(keys) > 0 {
		n := tied(keys)
		if n > 1 {
			slices.SortFunc(keys[:n], func(a, b sortKey) int { return bytes.Compare(member(a.id), member(b.id)) })
		}
		keys = keys[n:]
	}
}

func (s *sorter) sortByNumber(keys []sortKey) {
	const fewKeys = 48
	var differing uint64
	rising, falling := true, true
	for i := 1; i < len(keys); i++ {
		before, number := keys[i-1].number, keys[i].number
		differing |= before ^ number
		rising = rising && before <= number
		falling = falling && before >= number
	}
	switch {
	case rising:
	case falling:
		slices.Reverse(keys)
	case len(keys) <= fewKeys:
		insertionSort(keys)
	default:
		s.spare = slices.Grow(s.spare[:0], len(keys))
		from, to := keys, s.spare[:len(keys)]
		for shift := uint(0); shift < 64; shift += 8 {
			if byte(differing>>shift) != 0 {
				sortByByte(to, from, shift)
				from, to = to, from
			}
		}
		copy(keys, from)
	}
}

func insertionSort(keys []sortKey) {
	for i, key := range keys {
		for ; i > 0 && keys[i-1].number > key.number; i-- {
			keys[i] = keys[i-1]
		}
		keys[i] = key
	}
}

// sortByByte is one stable pass of a radix sort.
func sortByByte(to, from []sortKey, shift uint) {
	shift &= 63
	var places [256]int
	for _, key := range from {
		places[byte(key.number>>shift)]++
	}
	sum := 0
	for digit, count := range &places {
		places[digit] = sum
		sum += count
	}
	for _, key := range from {
		place := &places[byte(key.number>>shift)]
		to[*place] = key
		*place++
	}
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
