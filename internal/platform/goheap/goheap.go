// Package goheap keeps Go's own heap, which holds a node's buffers and none of its data, from
// staying large. Left alone, the runtime lets it grow to twice what is live, and an idle process keeps
// the garbage of a burst for minutes.
package goheap

import (
	"context"
	"fmt"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"syscall"
	"time"
)

const (
	small = 32 << 20 // a heap below this is left alone
	// A larger one may grow by slack between collections, within these percentages. It is mostly bytes, so they are cheap.
	slack                    = 10 << 20
	largeGrowth, smallGrowth = 25, 100

	period    = 3 * time.Second // between forced collections, at least,
	restRatio = 50              // and this many times as long as the last one took
)

// Usage returns the bytes in objects, live or not yet collected, and all that the runtime keeps resident.
func Usage() (objects, resident int64) {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	return int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64() - samples[2].Value.Uint64())
}

// CanGrow returns an error if the system would refuse a buffer a larger size. Go would end the process for that.
func CanGrow(from, size int64) error {
	if size <= from {
		return nil
	}
	block, err := syscall.Mmap(-1, 0, int(size), syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	if err != nil {
		return fmt.Errorf("the system refuses %d bytes: %w", size, err)
	}
	return syscall.Munmap(block)
}

// Limit gives garbage back to the system until ctx ends. With GOGC set, it leaves
// the pace of collections to that.
func Limit(ctx context.Context) {
	growth, rest := smallGrowth, period
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(rest):
			if _, resident := Usage(); resident < small {
				continue
			}
		}
		start := time.Now()
		debug.FreeOSMemory()
		rest = max(period, restRatio*time.Since(start))
		live, _ := Usage()
		wanted := min(max(int(100*slack/(live+1)), largeGrowth), smallGrowth)
		if wanted != growth && os.Getenv("GOGC") == "" {
			growth = wanted
			debug.SetGCPercent(growth)
		}
	}
}
