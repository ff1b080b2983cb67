package arena

// pagesPerDrain are looked at by one call of Drain.
const pagesPerDrain = 8192

// A compaction empties sparse pages. The arena cannot find who refers to a block, so its owner does the
// moving: it calls Drain until that is done, Heap.Relocate on every block, and then EndDrain.
type compaction struct {
	next     uint32 // the page that Drain looks at next, going down; 0 if it has not begun
	quota    []int  // for each class, how many more of its pages the others have room for
	draining []uint32
}

func (c *class) surplus() int { return c.pages - (c.blocks+c.capacity-1)/c.capacity }

// Surplus returns the bytes that a compaction could give back.
func (a *Arena) Surplus() (bytes int64) {
	for i := range a.small.classes {
		bytes += int64(a.small.classes[i].surplus()) * pageSize
	}
	return bytes
}

// Drain takes a step of choosing the pages to empty, which get no new blocks, and reports whether
// there are more steps. With all, it chooses every page, so that a test sees each block move.
func (a *Arena) Drain(all bool) bool {
	s, c := &a.small, &a.compaction
	if c.next == 0 {
		c.next = uint32(len(s.pages) - 1)
		c.quota = c.quota[:0]
		for i := range s.classes {
			c.quota = append(c.quota, s.classes[i].surplus())
		}
	}
	for left := pagesPerDrain; left > 0 && c.next > 0; left, c.next = left-1, c.next-1 {
		p := &s.pages[c.next]
		if p.used == 0 {
			continue
		}
		index := classOf[p.size/8]
		// A page is sparse if it has at least half the room that is usual in its class.
		class, room := &s.classes[index], int(p.capacity-p.used)
		if all || c.quota[index] > 0 && room > 0 && 2*room*class.pages >= class.pages*class.capacity-class.blocks {
			if room > 0 {
				s.unlink(c.next, class)
			}
			c.quota[index]--
			p.draining, c.draining = true, append(c.draining, c.next)
		}
	}
	return c.next > 0
}

// EndDrain lets the pages that still hold blocks take new ones again, and returns their bytes.
func (a *Arena) EndDrain() (stuck int64) {
	s := &a.small
	for _, id := range a.compaction.draining {
		if p := &s.pages[id]; p.draining {
			p.draining = false
			stuck += pageSize
			if p.used < p.capacity {
				s.link(id, &s.classes[classOf[p.size/8]])
			}
		}
	}
	a.compaction = compaction{}
	return stuck
}

// Leaving reports whether Relocate would move a block. It does not read the block.
func (h Heap) Leaving(r Ref) bool { return !h.a.isLarge(r) && h.a.small.pages[r>>pageShift].draining }

// Relocate moves a block if its page is being emptied, and returns where it is now. It keeps the
// block's size, and leaves the zero Ref as it is. The caller must mend all that refers to the block.
func (h Heap) Relocate(r Ref) Ref {
	if !h.Leaving(r) {
		return r
	}
	moved := h.Clone(r)
	h.Free(r)
	h.a.moves++
	return moved
}

// Moves returns how many blocks have been relocated.
func (a *Arena) Moves() int64 { return a.moves }
