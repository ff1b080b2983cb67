package arena

import "math/bits"

const (
	hugePage     = 2 << 20
	hugePageFrom = 16 << 20 // a small dataset does without huge pages, to stay small
	sparePages   = 32       // empty pages that stay resident for reuse
	trimPages    = 16       // pages returned by one call of trim

	regionPages = hugePage / pageSize
)

// holes has a bit for each page of a region, the size of a huge page, that the system has got back.
// A region with some holes must do without huge pages, or the kernel would fill them again.
type holes uint32

const allHoles holes = 1<<regionPages - 1

// emptyPages hands out the pages that hold no block.
type emptyPages struct {
	mem      []byte
	spare    []uint32 // resident
	regions  []holes
	holed    []uint32 // the regions with holes; the last is filled before another is begun
	plain    uint32   // or 0: one more with holes, which is being filled page by page
	returned int      // holes in all
}

func (e *emptyPages) region(id uint32) []byte { return e.mem[int(id)*hugePage:][:hugePage] }

// extend adds a region of holes.
func (e *emptyPages) extend() {
	id := uint32(len(e.regions))
	commit(e.region(id))
	e.regions = append(e.regions, allHoles)
	e.holed = append(e.holed, id)
	e.returned += regionPages
}

// take returns a page. Unless its blocks will be read at random it spares the caller a huge page, which
// the system takes up to milliseconds to clear.
func (e *emptyPages) take(atRandom bool) uint32 {
	if len(e.spare) > 0 {
		return pop(&e.spare)
	}
	if atRandom {
		return e.takeFromHoled()
	}
	if e.plain == 0 {
		id := e.nextHoled()
		if !isHuge(id) || e.regions[id] != allHoles {
			return e.takeFromHoled()
		}
		e.plain = pop(&e.holed)
	}
	page := e.fillHole(e.plain)
	if e.regions[e.plain] == 0 {
		e.plain = 0
	}
	return page
}

func isHuge(region uint32) bool { return int(region)*hugePage >= hugePageFrom }

func (e *emptyPages) nextHoled() uint32 {
	if len(e.holed) == 0 {
		e.extend()
	}
	return e.holed[len(e.holed)-1]
}

func (e *emptyPages) takeFromHoled() uint32 {
	id := e.nextHoled()
	if first := id * regionPages; e.regions[id] == allHoles && isHuge(id) { // the first write will bring in all of it
		for page := first + regionPages - 1; page > first; page-- {
			e.spare = append(e.spare, page)
		}
		e.regions[id], e.returned = 1, e.returned-(regionPages-1)
	}
	page := e.fillHole(id)
	if e.regions[id] == 0 {
		pop(&e.holed)
	}
	return page
}

func (e *emptyPages) fillHole(id uint32) uint32 {
	left := &e.regions[id]
	page := id*regionPages + uint32(bits.TrailingZeros32(uint32(*left)))
	e.returned--
	*left &= *left - 1
	if *left == 0 {
		preferHugePages(e.region(id), isHuge(id))
	}
	return page
}

// trim returns a few spare pages to the system, and reports whether more than keep remain.
func (e *emptyPages) trim(keep int) bool {
	for i := 0; i < trimPages && len(e.spare) > keep; i++ {
		page := pop(&e.spare)
		id := page / regionPages
		if e.regions[id] == 0 {
			e.holed = append(e.holed, id)
			preferHugePages(e.region(id), false)
		}
		e.regions[id] |= 1 << (page % regionPages)
		e.returned++
		discard(e.mem[int(page)*pageSize:][:pageSize])
	}
	return len(e.spare) > keep
}

func pop[T any](stack *[]T) T {
	last := len(*stack) - 1
	top := (*stack)[last]
	*stack = (*stack)[:last]
	return top
}
