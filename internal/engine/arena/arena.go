package arena

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

const (
	smallLimit = 256 << 30 // of all small blocks together; see Arena.Exhausted

	// An arena reserves the most addresses that it can get between these. A kernel with 39 bits has room for the least.
	mostReserved  = 1 << RefBits
	leastReserved = 128 << 30
	leftToGo      = 8 << 30 // for the rest of the process, which dies if its heap cannot grow

	poison = 0xDB // fills free and new memory under the invariants tag
)

// RefBits is how many bits a Ref needs. Its lowest three are always zero.
const RefBits = 40

// A Ref names a block. The zero Ref names none. A block whose size is a power of two is aligned to
// that size, up to 4 KiB.
type Ref uint64

// An Arena allocates blocks. All access goes through a Heap.
type Arena struct {
	mem       []byte
	largeBase Ref // the middle of mem
	small     smallPages
	large     largeBlocks
	used      int64
	frozen    *frozen // while a snapshot runs

	// Limit is how much data the owner means to keep, or 0. The arena only tells whether more would fit.
	Limit      int64
	compaction compaction
	moves      int64
	ledger     ledger
}

func (a *Arena) isLarge(r Ref) bool { return r >= a.largeBase }

// New reserves the addresses of an arena.
func New() (a *Arena, err error) {
	for size := mostReserved; size >= leastReserved; size /= 2 {
		a, err = reserve(size)
		if err == nil {
			return a, nil
		}
	}
	return nil, fmt.Errorf("reserving %d GiB of addresses (is ulimit -v set?): %w", (leastReserved+leftToGo)>>30, err)
}

func addresses(size int) ([]byte, error) {
	return unix.Mmap(-1, 0, size, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
}

func reserve(size int) (*Arena, error) {
	spare, err := addresses(leftToGo)
	if err != nil {
		return nil, err
	}
	mem, err := addresses(size)
	if err := errors.Join(err, unix.Munmap(spare)); err != nil {
		return nil, err
	}
	preferHugePages(mem, false) // where the system gives them unasked, one would fill the gaps between blocks
	a := &Arena{mem: mem, largeBase: Ref(size / 2)}
	a.small.init(mem[:min(smallLimit, size/2)])
	a.large.init(mem, a.largeBase)
	return a, nil
}

// Close gives all memory back. Every Ref and every slice of the arena becomes invalid.
func (a *Arena) Close() error { return unix.Munmap(a.mem) }

// Used returns the bytes in allocated blocks, a snapshot's copies included.
func (a *Arena) Used() int64 { return a.used }

// Data returns the bytes in allocated blocks, less those that only a snapshot keeps alive.
func (a *Arena) Data() int64 {
	if f := a.frozen; f != nil {
		return a.used - f.held + noteCost*int64(len(f.copies))
	}
	return a.used
}

// Idle returns the bytes that are resident and in no block: the room in pages, and what Trim has yet to return.
func (a *Arena) Idle() (bytes int64) {
	for i, class := range a.small.classes {
		bytes += int64(class.pages*pageSize - class.blocks*int(sizeClasses[i]))
	}
	return bytes + int64(len(a.small.spare)*pageSize+a.large.retiredBytes)
}

// Exhausted reports that the addresses are nearly used up. The caller must stop taking new data.
func (a *Arena) Exhausted() bool {
	area := int(a.largeBase)
	return a.lacksSmall(2) || a.large.whole < max(area/4, 3<<wholeOrder) || a.large.spanned > int64(area/2)
}

// Full is Exhausted for data that another arena has taken. It leaves less room, since the same data
// never takes quite the same addresses.
// Either leaves more than one command can allocate. Of large blocks a filter takes the most: two whole ranges.
func (a *Arena) Full() bool {
	return a.lacksSmall(1) || a.large.whole < max(int(a.largeBase)/8, 2<<wholeOrder)
}

// lacksSmall counts in sixteenths of the small pages. One is at least 4 GiB, which covers a request.
func (a *Arena) lacksSmall(headrooms int) bool {
	limit := len(a.small.mem)
	return a.small.inUse() > limit-headrooms*(limit>>4)
}

// Trim returns a few MiB of free memory to the system, and reports whether there is more to return.
// It keeps a little for reuse.
func (a *Arena) Trim() bool {
	large, small := a.large.trim(retiredKept), a.small.trim(sparePages)
	return large || small
}

func (a *Arena) alloc(size int, zeroed bool) Ref {
	var r Ref
	clean := false
	if size <= maxSmall {
		r, size = a.small.alloc(size, (zeroed || size <= maxScattered) && !a.atLimit())
	} else {
		r, size, clean = a.large.alloc(size, zeroed)
		for left := size; clean && left > 0 && a.small.trim(sparePages); { // the new memory takes the place of idle pages
			left -= trimPages * pageSize
		}
	}
	a.used += int64(size)
	if zeroed && !clean {
		clear(a.bytes(r, 0, size))
	} else if Invariants && !zeroed {
		a.poison(r, size)
	}
	return r
}

// atLimit reports whether the data has stopped growing. A new page then only makes up for a shift between sizes,
// which is not worth the wait for a huge page.
func (a *Arena) atLimit() bool {
	return a.Limit > 0 && a.used > a.Limit-hugePage && a.used < a.Limit+hugePage
}

func (a *Arena) free(r Ref) {
	if Invariants {
		a.poison(r, a.size(r))
	}
	if a.isLarge(r) {
		a.used -= int64(a.large.free(r))
	} else {
		a.used -= int64(a.small.free(r))
	}
}

func (a *Arena) size(r Ref) int {
	if a.isLarge(r) {
		return a.large.size(r)
	}
	return a.small.size(r)
}

func (a *Arena) bytes(r Ref, offset, size int) []byte {
	start := int(r) + offset
	return a.mem[start : start+size : start+size]
}

func (a *Arena) poison(r Ref, size int) {
	block := a.bytes(r, 0, min(size, 1<<20))
	block[0] = poison
	for filled := 1; filled < len(block); filled *= 2 {
		copy(block[filled:], block[:filled])
	}
}

// commit makes reserved addresses usable. The system refuses only when it is out of memory, which
// ends the process as it would for Go's own heap.
func commit(mem []byte) {
	if err := unix.Mprotect(mem, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		panic(fmt.Sprintf("arena: out of memory: %v", err))
	}
}

func roundUp(n, unit int) int { return (n + unit - 1) &^ (unit - 1) }
