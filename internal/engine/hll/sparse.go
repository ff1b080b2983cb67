package hll

import (
	"slices"

	"github.com/slotkv/slotkv/internal/engine/vector"
)

// sparse holds the registers as runs of equal ranks. Lengths and ranks are stored less one.
//
//	00llllll            up to 64 zeros
//	01llllll llllllll   up to 16384 zeros
//	1rrrrrll            up to 4 registers with a rank of up to 32
type sparse []byte

const (
	longZerosTag = 0x40
	rankTag      = 0x80

	maxShortZeros = 64
	maxRankRun    = 4
	maxSparseRank = 32
	maxSparseSize = 2 * registerCount // anything longer is corrupt
)

// A run is len registers of one rank. It takes size bytes.
type run struct {
	rank      uint8
	len, size int
}

// runAt returns a run whose size reaches past the end if it is cut short. Redis reads a zero there.
func (s sparse) runAt(at int) run {
	switch b := s[at]; {
	case b >= rankTag:
		return run{b>>2%maxSparseRank + 1, int(b%maxRankRun) + 1, 1}
	case b < longZerosTag:
		return run{0, int(b) + 1, 1}
	case at+1 < len(s):
		return run{0, int(b-longZerosTag)<<8 + int(s[at+1]) + 1, 2}
	}
	return run{0, int(s[at]-longZerosTag)<<8 + 1, 2}
}

func rankRun(rank uint8, n int) byte { return rankTag | (rank-1)<<2 | byte(n-1) }

// appendRun adds a run that one code can hold, or nothing for an empty one.
func appendRun(s sparse, rank uint8, n int) sparse {
	switch {
	case n == 0:
		return s
	case rank > 0:
		return append(s, rankRun(rank, n))
	case n <= maxShortZeros:
		return append(s, byte(n-1))
	}
	return append(s, longZerosTag|byte((n-1)>>8), byte(n-1))
}

// mergeInto reports whether the runs cover exactly all registers.
func (s sparse) mergeInto(r *Registers) bool {
	index, at := 0, 0
	for at < len(s) {
		code := s[at]
		if isLongTag(code) {
			index += s.runAt(at).len
			at += 2
			continue
		}
		// Zeros and ranks take turns at random, so both take the same steps, with no branch between them.
		short := shortRuns[code]
		end := index + int(short.len)
		if end > registerCount {
			return false
		}
		r[index] = max(r[index], short.rank)
		for i := range int(short.repeats) {
			r[index+1+i] = max(r[index+1+i], short.rank)
		}
		index = end
		at++
	}
	return index == registerCount && at == len(s)
}

// shortRuns has the runs of one byte by that byte. A rank repeats in the registers after its first; zeros do not count.
var shortRuns = func() (runs [256]struct{ rank, len, repeats, _ uint8 }) {
	for code := range runs {
		run := sparse{byte(code)}.runAt(0)
		runs[code].rank = run.rank
		runs[code].len = uint8(run.len)
		if run.rank > 0 {
			runs[code].repeats = uint8(run.len - 1)
		}
	}
	return runs
}()

// A spot is the run that holds some register.
type spot struct {
	run
	at, previous int // the offsets of the run and of the one before it, if there is one
	before       int // registers of the run that precede the one sought
}

func (s sparse) find(index int) (spot, bool) {
	at, passed := vector.SumRuns(s, index)
	if s.startsLong(at - 1) {
		at--
		passed -= int(s[at]-longZerosTag) << 8
	}
	previous := max(at-1, 0)
	if s.startsLong(at - 2) {
		previous--
	}
	for index -= passed; at < len(s); {
		run := s.runAt(at)
		if index < run.len {
			return spot{run, at, previous, index}, true
		}
		index, at, previous = index-run.len, at+run.size, at
	}
	return spot{}, false
}

func isLongTag(code byte) bool { return code&^(maxShortZeros-1) == longZerosTag }

// startsLong reports whether a byte that vector.SumRuns has taken is the first of two.
func (s sparse) startsLong(at int) bool {
	return at >= 0 && isLongTag(s[at]) && (at == 0 || !isLongTag(s[at-1]))
}

// split appends the runs that replace the spot's when its register gets another rank.
func (p spot) split(to sparse, rank uint8) sparse {
	return appendRun(appendRun(appendRun(to, p.rank, p.before), rank, 1), p.rank, p.len-p.before-1)
}

// join unites runs of equal rank near an offset. It looks exactly as far as Redis does, so that the same
// elements give the same bytes.
func (s sparse) join(at int) sparse {
	const steps = 5
	for step := 0; step < steps && at+1 < len(s); step++ {
		if a, b := s.runAt(at), s.runAt(at+1); a.rank > 0 && a.rank == b.rank && a.len+b.len <= maxRankRun {
			s[at+1] = rankRun(a.rank, a.len+b.len)
			s = slices.Delete(s, at, at+1)
		} else {
			at += a.size
		}
	}
	return s
}
