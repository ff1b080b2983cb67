package hll

import "slices"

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
		run := s.runAt(at)
		if index+run.len > registerCount {
			return false
		}
		for i := index; run.rank > 0 && i < index+run.len; i++ {
			r[i] = max(r[i], run.rank)
		}
		index, at = index+run.len, at+run.size
	}
	return index == registerCount && at == len(s)
}

// A spot is the run that holds some register.
type spot struct {
	run
	at, previous int // the offsets of the run and of the one before it, if there is one
	before       int // registers of the run that precede the one sought
}

func (s sparse) find(index int) (spot, bool) {
	for at, previous := 0, 0; at < len(s); {
		run := s.runAt(at)
		if index < run.len {
			return spot{run, at, previous, index}, true
		}
		index, at, previous = index-run.len, at+run.size, at
	}
	return spot{}, false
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
