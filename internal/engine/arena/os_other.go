//go:build !linux

package arena

import (
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"
)

// discard gives pages back to the system. They read as zeros afterwards, which only Linux's madvise promises.
func discard(mem []byte) {
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&mem[0]), uintptr(len(mem)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_FIXED)
	if err != nil {
		panic(fmt.Sprintf("arena: returning memory: %v", err))
	}
}

func preferHugePages([]byte, bool) {}

func populate([]byte) {}
