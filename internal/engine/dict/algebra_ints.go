package dict

import "slices"

// The merges here step by arithmetic, since a processor cannot predict which side is next.

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// siftInts is sift for sets of integers.
func (w *workspace) siftInts(d Dict, others []Dict, in bool, yield func(Batch) bool) {
	const searchCost = 16 // in steps of a merge
	w.ints = d.AppendInts(w.ints[:0])
	for _, other := range others {
		switch {
		case !other.e.Exists() && in:
			return
		case !other.e.Exists():
		case len(w.ints)*searchCost < other.Len():
			s := other.ints()
			w.ints = slices.DeleteFunc(w.ints, func(n int64) bool {
				_, found := s.search(n)
				return found != in
			})
		case in:
			w.other = other.AppendInts(w.other[:0])
			w.ints = intersect(w.ints, w.other)
		default:
			w.other = other.AppendInts(w.other[:0])
			w.ints = subtract(w.ints, w.other)
		}
	}
	if len(w.ints) > 0 {
		yield(Batch{Ints: w.ints})
	}
}

func (w *workspace) uniteInts(sets []Dict, yield func(Batch) bool) {
	w.ints = w.ints[:0]
	for _, d := range sets {
		if d.e.Exists() {
			w.other = d.AppendInts(w.other[:0])
			w.ints, w.spare = unite(w.spare, w.ints, w.other), w.ints
		}
	}
	if len(w.ints) > 0 {
		yield(Batch{Ints: w.ints})
	}
}

// intersect overwrites a.
func intersect(a, b []int64) []int64 {
	n := 0
	for i, j := 0, 0; i < len(a) && j < len(b); {
		x, y := a[i], b[j]
		a[n] = x
		n += count(x == y)
		i += count(x <= y)
		j += count(y <= x)
	}
	return a[:n]
}

// subtract overwrites a.
func subtract(a, b []int64) []int64 {
	n, i := 0, 0
	for j := 0; i < len(a) && j < len(b); {
		x, y := a[i], b[j]
		a[n] = x
		n += count(x < y)
		i += count(x <= y)
		j += count(y <= x)
	}
	return append(a[:n], a[i:]...)
}

// unite overwrites room.
func unite(room, a, b []int64) []int64 {
	out := slices.Grow(room[:0], len(a)+len(b))[:len(a)+len(b)]
	n, i, j := 0, 0, 0
	for ; i < len(a) && j < len(b); n++ {
		x, y := a[i], b[j]
		out[n] = min(x, y)
		i += count(x <= y)
		j += count(y <= x)
	}
	return append(append(out[:n], a[i:]...), b[j:]...)
}
