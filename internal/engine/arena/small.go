package arena

import "encoding/binary"

const (
	pageShift = 16
	pageSize  = 1 << pageShift
	maxSmall  = 16 << 10 // larger blocks get addresses of their own
	// Blocks above maxScattered are read from end to end, as a list's are, unless they start as zeros, as a table does.
	maxScattered = 2 << 10
	// A size that has filled this many pages will likely fill the next, which is then made resident in one go.
	populateFrom = 2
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
	draining             bool   // a compaction is emptying it, so it is not among the open pages
	prev, next           uint32 // neighbours among the open pages of the class
}

// A class is the pages for one size of block.
type class struct {
	open          uint32 // the first page with room
	capacity      int    // of a page
	pages, blocks int
}

type smallPages struct {
	emptyPages
	pages   []page // page 0 stays unused, so that 0 can mean no page and no block
	classes []class
}

func (s *smallPages) init(mem []byte) {
	*s = smallPages{emptyPages: emptyPages{mem: mem}, pages: make([]page, regionPages)}
	for _, size := range sizeClasses {
		s.classes = append(s.classes, class{capacity: pageSize / int(size)})
	}
	s.take(true)
}

func (s *smallPages) inUse() int { return (len(s.pages) - len(s.spare) - s.returned) * pageSize }

func (s *smallPages) size(r Ref) int { return int(s.pages[r>>pageShift].size) }

func (s *smallPages) alloc(size int, atRandom bool) (Ref, int) {
	index := classOf[(size+7)/8]
	class := &s.classes[index]
	id := class.open
	if id == 0 {
		resident := len(s.spare) > 0
		id = s.take(atRandom)
		if !resident && class.pages >= populateFrom {
			populate(s.mem[int(id)*pageSize:][:pageSize])
		}
		if int(id) >= len(s.pages) {
			s.pages = append(s.pages, make([]page, regionPages)...)
		}
		s.pages[id] = page{size: sizeClasses[index], capacity: uint16(class.capacity)}
		s.link(id, class)
		class.pages++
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
	class.blocks++
	p.used++
	if p.used == p.capacity {
		s.unlink(id, class)
	}
	return r, int(p.size)
}

func (s *smallPages) free(r Ref) int {
	id := uint32(r >> pageShift)
	p := &s.pages[id]
	class := &s.classes[classOf[p.size/8]]
	if p.used == p.capacity && !p.draining {
		s.link(id, class)
	}
	binary.LittleEndian.PutUint16(s.mem[r:], p.freeList)
	p.freeList = uint16(r) + 1
	class.blocks--
	p.used--
	if p.used == 0 {
		if !p.draining {
			s.unlink(id, class)
		}
		p.draining = false
		s.spare = append(s.spare, id)
		class.pages--
	}
	return int(p.size)
}

func (s *smallPages) link(id uint32, class *class) {
	first := class.open
	s.pages[id].prev, s.pages[id].next = 0, first
	s.pages[first].prev, class.open = id, id
}

func (s *smallPages) unlink(id uint32, class *class) {
	prev, next := s.pages[id].prev, s.pages[id].next
	s.pages[next].prev = prev
	if prev == 0 {
		class.open = next
	} else {
		s.pages[prev].next = next
	}
}
