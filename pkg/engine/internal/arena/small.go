package arena

import "encoding/binary"

const (
	pageShift = 16
	pageSize  = 1 << pageShift
	maxSmall  = 16 << 10 // larger blocks get addresses of their own

	hugePage     = 2 << 20
	hugePageFrom = 16 << 20 // a small dataset does without huge pages, to stay small
	sparePages   = 32       // empty pages that stay resident for reuse
	trimPages    = 16       // pages returned by one call of trim
)

// sizeClasses lists the block sizes: every 8 bytes to 128, every 16 to 512, then 8 to a doubling, so
// that rounding wastes little where blocks are many. classOf maps a size, in units of 8, to its class.
var sizeClasses, classOf = func() (sizes []uint16, index [maxSmall/8 + 1]uint8) {
	for size, step, unit := 8, 8, 0; size <= maxSmall; size += step {
		widest := pageSize / (pageSize / size) &^ 7 // as many of these fit in a page
		if size <= 512 {
			widest = size
		}
		if unit <= widest/8 {
			sizes = append(sizes, uint16(widest))
		}
		for ; unit <= widest/8; unit++ {
			index[unit] = uint8(len(sizes) - 1)
		}
		if size >= 128 && size&(size-1) == 0 {
			step = size / 8
		}
		if size >= 128 && size < 512 {
			step = 16
		}
	}
	return sizes, index
}()

// A page describes 64 KiB of blocks of one size. Its free blocks form a list through their first two
// bytes; blocks that were never used are not on it.
type page struct {
	size, used, capacity uint16
	touched              uint16 // blocks that have been handed out at least once
	freeList             uint16 // 1 + the offset of the first free block, or 0
	prev, next           uint32 // neighbours among the open pages of the class
}

type smallPages struct {
	mem      []byte
	pages    []page   // page 0 stays unused, so that 0 can mean no page and no block
	open     []uint32 // for each class, the first page with room
	spare    []uint32 // empty and resident
	returned []uint32 // empty and given back to the system
}

func (s *smallPages) init(mem []byte) {
	*s = smallPages{mem: mem, pages: make([]page, 1), open: make([]uint32, len(sizeClasses))}
	commit(mem[:hugePage])
}

func (s *smallPages) inUse() int { return (len(s.pages) - len(s.spare) - len(s.returned)) * pageSize }

func (s *smallPages) size(r Ref) int { return int(s.pages[r>>pageShift].size) }

func (s *smallPages) alloc(size int) (Ref, int) {
	class := classOf[(size+7)/8]
	id := s.open[class]
	if id == 0 {
		id = s.emptyPage()
		s.pages[id] = page{size: sizeClasses[class], capacity: uint16(pageSize / int(sizeClasses[class]))}
		s.link(id, class)
	}
	p := &s.pages[id]
	r := Ref(id) << pageShift
	if p.freeList != 0 {
		r += Ref(p.freeList - 1)
		p.freeList = binary.LittleEndian.Uint16(s.mem[r:])
	} else {
		r += Ref(p.touched) * Ref(p.size)
		p.touched++
	}
	if p.used++; p.used == p.capacity {
		s.unlink(id, class)
	}
	return r, int(p.size)
}

func (s *smallPages) free(r Ref) int {
	id := uint32(r >> pageShift)
	p := &s.pages[id]
	if p.used == p.capacity {
		s.link(id, classOf[p.size/8])
	}
	binary.LittleEndian.PutUint16(s.mem[r:], p.freeList)
	p.freeList = uint16(r) + 1
	if p.used--; p.used == 0 {
		s.unlink(id, classOf[p.size/8])
		s.spare = append(s.spare, id)
	}
	return int(p.size)
}

func (s *smallPages) link(id uint32, class uint8) {
	first := s.open[class]
	s.pages[id].prev, s.pages[id].next = 0, first
	s.pages[first].prev, s.open[class] = id, id
}

func (s *smallPages) unlink(id uint32, class uint8) {
	prev, next := s.pages[id].prev, s.pages[id].next
	s.pages[next].prev = prev
	if prev == 0 {
		s.open[class] = next
	} else {
		s.pages[prev].next = next
	}
}

func (s *smallPages) emptyPage() uint32 {
	if len(s.spare) > 0 {
		return pop(&s.spare)
	}
	if len(s.returned) > 0 {
		return pop(&s.returned)
	}
	id := len(s.pages)
	if start := id * pageSize; start%hugePage == 0 {
		commit(s.mem[start : start+hugePage])
		if start >= hugePageFrom {
			preferHugePages(s.mem[start:start+hugePage], true)
		}
	}
	s.pages = append(s.pages, page{})
	return uint32(id)
}

func (s *smallPages) trim() bool {
	for i := 0; i < trimPages && len(s.spare) > sparePages; i++ {
		id := pop(&s.spare)
		start := int(id) * pageSize
		around := start &^ (hugePage - 1)
		preferHugePages(s.mem[around:around+hugePage], false) // or the kernel would fill the hole again
		discard(s.mem[start : start+pageSize])
		s.returned = append(s.returned, id)
	}
	return len(s.spare) > sparePages
}

func pop[T any](stack *[]T) T {
	last := len(*stack) - 1
	top := (*stack)[last]
	*stack = (*stack)[:last]
	return top
}
