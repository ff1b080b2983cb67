package arena

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// discard gives pages back to the system. They read as zeros afterwards.
func discard(mem []byte) {
	if err := unix.Madvise(mem, unix.MADV_DONTNEED); err != nil {
		panic(fmt.Sprintf("arena: returning memory: %v", err))
	}
}

// preferHugePages is a hint. With small pages, most look-ups in a large dataset also miss the TLB.
func preferHugePages(mem []byte, huge bool) {
	advice := unix.MADV_NOHUGEPAGE
	if huge {
		advice = unix.MADV_HUGEPAGE
	}
	_ = unix.Madvise(mem, advice)
}

// populate is a hint, which Linux takes since 5.14. One call costs less than a fault for each of the system's pages.
func populate(mem []byte) { _ = unix.Madvise(mem, unix.MADV_POPULATE_WRITE) }
