package clients

import (
	"math/bits"
	"time"
)

// Waits count how long the gate has held output: from the start of the turn that made it to the start
// of the turn that released it, so that no clock is read for them.
type Waits struct {
	Count  int64
	Sum    time.Duration
	byBits [64]int64 // of the nanoseconds
}

func (w *Waits) add(d time.Duration) {
	w.Count++
	w.Sum += d
	w.byBits[bits.Len64(uint64(max(d, 0)))]++
}

// Below returns how many waits were shorter than a power of two of nanoseconds.
func (w *Waits) Below(limit time.Duration) (count int64) {
	for _, n := range w.byBits[:bits.Len64(uint64(limit))] {
		count += n
	}
	return count
}

// Gated returns the number of clients whose output the gate holds now.
func (f *Front) Gated() int { return len(f.waiting) }
