package engine

import (
	"math/bits"
	"time"
)

const (
	subBucketBits = 3
	subBuckets    = 1 << subBucketBits
	longestBit    = 37 // longer durations than 2^37 ns, or 137 s, count as that
)

// A Histogram counts durations. It has eight buckets for each power of two of nanoseconds, so a bucket's
// bounds differ by at most an eighth.
type Histogram [(longestBit - subBucketBits + 1) * subBuckets]int64

func (h *Histogram) add(d time.Duration, count int64) {
	ns := uint64(min(d, 1<<longestBit-1))
	shift := max(bits.Len64(ns)-subBucketBits-1, 0)
	h[shift*subBuckets+int(ns>>shift)] += count
}

// bucketEnd returns the least duration that is too long for a bucket.
func bucketEnd(i int) time.Duration {
	shift := max(i/subBuckets-1, 0)
	return time.Duration(i-shift*subBuckets+1) << shift
}

// Below returns how many durations were certainly shorter than limit. That is all such if limit is a power of two.
func (h *Histogram) Below(limit time.Duration) (count int64) {
	for i := 0; i < len(h) && bucketEnd(i) <= limit; i++ {
		count += h[i]
	}
	return count
}

// Percentile returns a duration that this many percent of all did not exceed.
func (h *Histogram) Percentile(percent float64) time.Duration {
	wanted, count := percent/100*float64(h.Below(1<<longestBit)), int64(0)
	for i, n := range h {
		count += n
		if n > 0 && float64(count) >= wanted {
			return bucketEnd(i) - 1
		}
	}
	return 0
}
