package arena

import (
	"math/bits"
	"os"
	"slices"
)

const (
	largeUnit = 4 << 10     // sizes are rounded to this, and a snapshot copies this much at a time
	topOrder  = RefBits - 1 // of the largest arena
	// A range of wholeOrder has room for the largest block, which is a filter's 16 GiB.
	wholeOrder = 34

	retiredKept   = 4 << 20  // freed bytes that stay resident, to spare the next block its page faults
	retiredLimit  = 16 << 20 // past this, allocation itself returns memory
	retiredSearch = 8        // recently freed blocks that are considered for reuse
	trimBytes     = 2 << 20  // returned by one call of trim
)

// A span is a large block: size bytes at the start of 1<<order addresses.
type span struct {
	ref   Ref
	size  int
	order int
	huge  bool // huge pages were asked for, which must not outlast it
}

// largeBlocks is a buddy allocator of addresses. Addresses that are not in a live or a retired span
// read as zeros and take no memory.
type largeBlocks struct {
	mem       []byte
	live      map[Ref]span
	vacant    [topOrder + 1]map[Ref]struct{}
	committed Ref   // addresses below this are usable
	spanned   int64 // addresses in live and retired spans
	whole     int   // addresses in vacant ranges of at least wholeOrder

	retired      []span // freed and still resident, oldest first
	retiredBytes int
}

func (l *largeBlocks) init(mem []byte, base Ref) {
	*l = largeBlocks{mem: mem, live: map[Ref]span{}, committed: base}
	for order := range l.vacant {
		l.vacant[order] = map[Ref]struct{}{}
	}
	l.vacant[bits.TrailingZeros64(uint64(base))][base] = struct{}{}
	l.countWhole()
}

func (l *largeBlocks) countWhole() {
	l.whole = 0
	for order := wholeOrder; order <= topOrder; order++ {
		l.whole += len(l.vacant[order]) << order
	}
}

func (l *largeBlocks) size(r Ref) int { return l.live[r].size }

// alloc returns a block, its size and whether it is known to hold zeros.
func (l *largeBlocks) alloc(size int, zeroed bool) (Ref, int, bool) {
	size = roundUp(size, largeUnit)
	reuses := !zeroed || size <= retiredLimit // clearing a block makes all of it resident
	for i := len(l.retired) - 1; reuses && i >= max(0, len(l.retired)-retiredSearch); i-- {
		if s := l.retired[i]; s.size >= size && s.size <= size+size/8 && s.size > 1<<s.order/2 {
			l.retired = slices.Delete(l.retired, i, i+1)
			l.retiredBytes -= s.size
			l.live[s.ref] = s
			return s.ref, s.size, false
		}
	}
	for left := size; left > 0 && l.trim(retiredLimit); {
		left -= trimBytes
	}
	s := span{size: size, order: bits.Len(uint(max(size, os.Getpagesize()) - 1))}
	s.ref = l.claim(s.order)
	l.spanned += 1 << s.order
	l.countWhole()
	if end := s.ref + 1<<s.order; end > l.committed {
		commit(l.mem[l.committed:end])
		l.committed = end
	}
	l.live[s.ref] = s
	return s.ref, size, true
}

func (l *largeBlocks) makeHuge(r Ref) {
	s := l.live[r]
	s.huge = true
	l.live[r] = s
	preferHugePages(l.mem[r:][:s.size], true)
}

func (l *largeBlocks) claim(order int) Ref {
	if order > topOrder {
		panic("arena: out of addresses")
	}
	for r := range l.vacant[order] {
		delete(l.vacant[order], r)
		return r
	}
	r := l.claim(order + 1)
	l.vacant[order][r+1<<order] = struct{}{}
	return r
}

func (l *largeBlocks) vacate(r Ref, order int) {
	for ; order < topOrder; order++ {
		buddy := r ^ 1<<order
		if _, vacant := l.vacant[order][buddy]; !vacant {
			break
		}
		delete(l.vacant[order], buddy)
		r = min(r, buddy)
	}
	l.vacant[order][r] = struct{}{}
}

// grow extends a block in place if its addresses allow, and returns the bytes that it gained.
func (l *largeBlocks) grow(r Ref, size int) (gained int, ok bool) {
	s := l.live[r]
	if size > 1<<s.order {
		return 0, false
	}
	gained = roundUp(size, largeUnit) - s.size
	s.size += gained
	l.live[r] = s
	return gained, true
}

func (l *largeBlocks) free(r Ref) int {
	s, live := l.live[r]
	if !live {
		panic("arena: a large block was freed twice")
	}
	delete(l.live, r)
	l.retired = append(l.retired, s)
	l.retiredBytes += s.size
	return s.size
}

// trim returns up to trimBytes of retired memory, and reports whether more than keep bytes remain.
func (l *largeBlocks) trim(keep int) bool {
	for budget := trimBytes; budget > 0 && l.retiredBytes > keep; {
		s := &l.retired[0]
		if s.huge {
			s.huge = false
			preferHugePages(l.mem[s.ref:][:1<<s.order], false)
		}
		rest := roundUp(max(0, s.size-trimBytes), trimBytes)
		discard(l.mem[int(s.ref)+rest : int(s.ref)+roundUp(s.size, os.Getpagesize())])
		budget -= s.size - rest
		l.retiredBytes -= s.size - rest
		s.size = rest
		if rest == 0 {
			l.vacate(s.ref, s.order)
			l.spanned -= 1 << s.order
			l.countWhole()
			l.retired = l.retired[1:]
		}
	}
	return l.retiredBytes > keep
}
