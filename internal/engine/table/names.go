package table

import (
	"bytes"
	"math/bits"
	"slices"
	"sync"

	"github.com/slotkv/slotkv/internal/platform/bulk"
)

// Names is a set of strings on Go's heap, for work within one command. It keeps copies, and numbers them from
// 0 in the order of their arrival. It needs a Reset before each use.
type Names struct {
	// The names lie in blocks, since one buffer would take three times their size while it grows.
	full  [][]byte
	text  []byte   // the block after those
	ends  []int    // where the name before each ends: the number of its block, and then an offset
	slots []uint64 // open addressing: the upper half of a name's hash, and then 1 + its number; or 0
}

const (
	numberMask = 1<<32 - 1
	blockSize  = 1 << 20 // but a longer name has a block of its own
	offsetBits = 40
	offsetMask = 1<<offsetBits - 1
)

// Reset empties the set, and makes room for n names.
func (s *Names) Reset(n int) {
	const fewest = 16 // since growing costs more than clearing
	size := 2 << bits.Len(uint(max(n+n/4, fewest)))
	s.full = nil
	s.text = s.text[:0]
	s.ends = append(slices.Grow(s.ends[:0], n+1), 0)
	s.slots = slices.Grow(s.slots[:0], size)[:size]
	clear(s.slots)
}

var spareNames = sync.Pool{New: func() any { return new(Names) }}

// BorrowNames returns an empty set with room for n names.
func BorrowNames(n int) *Names {
	s := spareNames.Get().(*Names)
	s.Reset(n)
	return s
}

// Return ends the use of a borrowed set.
func (s *Names) Return() {
	if s.full == nil && cap(s.text)+8*cap(s.ends)+8*cap(s.slots) <= blockSize {
		spareNames.Put(s)
	}
}

// Len returns the number of names.
func (s *Names) Len() int { return len(s.ends) - 1 }

// at returns the name with a number.
func (s *Names) at(number int) []byte {
	start, end, text := s.ends[number], s.ends[number+1], s.text
	block := end >> offsetBits
	if block < len(s.full) {
		text = s.full[block]
	}
	return text[max(start-block<<offsetBits, 0) : end&offsetMask]
}

func (s *Names) store(name []byte) {
	if len(s.text)+len(name) <= blockSize {
		s.text = append(s.text, name...)
	} else {
		s.full = append(s.full, s.text)
		s.text = make([]byte, len(name), max(len(name), blockSize))
		bulk.Copy(s.text, name)
	}
	s.ends = append(s.ends, len(s.full)<<offsetBits|len(s.text))
}

// probe returns the slot that has a name, or the empty one in which it belongs.
func (s *Names) probe(name []byte, hash uint64) *uint64 {
	for i := hash >> 32; ; i++ {
		slot := &s.slots[i&uint64(len(s.slots)-1)]
		if *slot == 0 || *slot^hash <= numberMask && bytes.Equal(s.at(int(*slot&numberMask)-1), name) {
			return slot
		}
	}
}

// Find returns the number of a name, or -1.
func (s *Names) Find(name []byte) int { return int(*s.probe(name, Hash(name))&numberMask) - 1 }

// Add returns the number of a name, and whether it is new.
func (s *Names) Add(name []byte) (number int, added bool) {
	hash := Hash(name)
	slot := s.probe(name, hash)
	if *slot != 0 {
		return int(*slot&numberMask) - 1, false
	}
	s.store(name)
	*slot = hash&^numberMask | uint64(s.Len())
	if 2*s.Len() > len(s.slots) {
		s.grow()
	}
	return s.Len() - 1, true
}

func (s *Names) grow() {
	old := s.slots
	s.slots = make([]uint64, 2*len(old))
	mask := uint64(len(s.slots) - 1)
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		i := slot >> 32
		for s.slots[i&mask] != 0 {
			i++
		}
		s.slots[i&mask] = slot
	}
}
