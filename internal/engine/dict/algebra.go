package dict

import (
	"cmp"
	"slices"
	"sync"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/table"
)

// A Batch is some members of a result, either as names or as integers. It is valid until the next one.
type Batch struct {
	Names [][]byte
	Ints  []int64
}

// Len returns the number of members.
func (b Batch) Len() int { return len(b.Names) + len(b.Ints) }

// An Operation yields each member of its result once, in batches that are not empty. It may reorder the sets.
type Operation func(sets []Dict, yield func(Batch) bool)

const (
	// BatchSize is the most names in a batch.
	BatchSize = 8 * table.FetchSize
	// Sets of integers are merged one after another, which suits only a few.
	mostMerged = 16
)

// A workspace holds the buffers of one Operation.
type workspace struct {
	batch  [BatchSize][]byte
	digits [BatchSize * maxDigits]byte // for the names in batch that are not stored as text
	found  [BatchSize]bool

	ints, other, spare []int64
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (w *workspace) release() {
	if cap(w.ints)+cap(w.spare) <= maxFlatBytes/8 {
		workspaces.Put(w)
	}
}

func byLen(a, b Dict) int { return cmp.Compare(a.Len(), b.Len()) }

func mergeable(sets []Dict) bool {
	return len(sets) <= mostMerged && !slices.ContainsFunc(sets, func(d Dict) bool { return d.e.Exists() && !d.isInts() })
}

// Intersection is the Operation for the members that are in every set.
func Intersection(sets []Dict, yield func(Batch) bool) { intersection(sets, BatchSize, yield) }

func intersection(sets []Dict, size int, yield func(Batch) bool) {
	w := workspaces.Get().(*workspace)
	defer w.release()
	slices.SortFunc(sets, byLen)
	w.sift(sets[0], sets[1:], true, size, yield)
}

// CountCommon returns the size of the Intersection, or a limit if that is less.
func CountCommon(sets []Dict, limit int) (n int) {
	intersection(sets, BatchFor(limit), func(b Batch) bool {
		n += b.Len()
		return n < limit
	})
	return min(n, limit)
}

// BatchFor returns a size of batch that wastes little work if only so many members are wanted.
func BatchFor(wanted int) int { return min(max(wanted, table.FetchSize), BatchSize) }

// Difference is the Operation for the members of the first set that are in no other. It looks for each in each
// other set, unless merging those first is less work.
func Difference(sets []Dict, yield func(Batch) bool) {
	const mergeCost = 2 // of a member, in look-ups
	w := workspaces.Get().(*workspace)
	defer w.release()
	first, others, inOthers := sets[0], sets[1:], 0
	for _, other := range others {
		inOthers += other.Len()
	}
	if mergeable(sets) || first.Len()*len(others) <= first.Len()+mergeCost*inOthers {
		w.sift(first, others, false, BatchSize, yield)
		return
	}
	merged := table.BorrowNames(min(inOthers, BatchSize))
	defer merged.Return()
	w.merge(merged, others, func(Batch) bool { return true })
	w.unmerged(merged, first, yield)
}

// Union is the Operation for the members that are in any set.
func Union(sets []Dict, yield func(Batch) bool) {
	w := workspaces.Get().(*workspace)
	defer w.release()
	if mergeable(sets) {
		w.uniteInts(sets, yield)
		return
	}
	slices.SortFunc(sets, byLen)
	last, expected := len(sets)-1, 0
	for _, d := range sets[max(last-2, 0):last] {
		expected += d.Len()
	}
	merged := table.BorrowNames(expected)
	defer merged.Return()
	if w.merge(merged, sets[:last], yield) { // nothing comes after the largest, so it need not be remembered
		w.unmerged(merged, sets[last], yield)
	}
}

// Members is Union for a caller that does not mind repeats.
func Members(sets []Dict, yield func(Batch) bool) {
	w := workspaces.Get().(*workspace)
	defer w.release()
	if mergeable(sets) {
		w.uniteInts(sets, yield)
		return
	}
	for _, d := range sets {
		if !w.batches(d, BatchSize, func(names [][]byte) bool { return yield(Batch{Names: names}) }) {
			return
		}
	}
}

func offer(names [][]byte, yield func(Batch) bool) bool {
	return len(names) == 0 || yield(Batch{Names: names})
}

// merge adds the members of some sets to merged, and yields those that are new.
func (w *workspace) merge(merged *table.Names, sets []Dict, yield func(Batch) bool) bool {
	add := func(name []byte) bool {
		_, added := merged.Add(name)
		return added
	}
	for _, d := range sets {
		if !w.batches(d, BatchSize, func(names [][]byte) bool { return offer(keepIf(names, add), yield) }) {
			return false
		}
	}
	return true
}

// unmerged yields the members of a set that are not in merged.
func (w *workspace) unmerged(merged *table.Names, d Dict, yield func(Batch) bool) {
	missing := func(name []byte) bool { return merged.Find(name) < 0 }
	w.batches(d, BatchSize, func(names [][]byte) bool { return offer(keepIf(names, missing), yield) })
}

// sift yields the members of a set that are in all others or, with in false, in none.
func (w *workspace) sift(d Dict, others []Dict, in bool, size int, yield func(Batch) bool) {
	if d.IsInts() && mergeable(others) {
		w.siftInts(d, others, in, yield)
		return
	}
	w.batches(d, size, func(names [][]byte) bool {
		for i := 0; i < len(others) && len(names) > 0; i++ {
			names = w.keep(names, others[i], in)
		}
		return offer(names, yield)
	})
}

// Batches yields the members of a set, up to size at a time, which must not exceed BatchSize. The caller may
// overwrite the list.
func (d Dict) Batches(size int, yield func(names [][]byte) bool) {
	w := workspaces.Get().(*workspace)
	defer w.release()
	w.batches(d, size, yield)
}

// batches reports whether it has yielded all.
func (w *workspace) batches(d Dict, size int, yield func(names [][]byte) bool) bool {
	if d.e.Exists() && d.isTable() {
		return w.tableBatches(d.items().Table, size, yield)
	}
	names, digits := w.batch[:0], w.digits[:0]
	for name := range d.All() {
		if len(name) > 0 && len(name) <= maxDigits && name[0] <= '9' { // a number lies in a buffer that the next one takes
			digits = append(digits, name...)
			name = digits[len(digits)-len(name):]
		}
		names = append(names, name)
		if len(names) == size {
			if !yield(names) {
				return false
			}
			names, digits = names[:0], digits[:0]
		}
	}
	return len(names) == 0 || yield(names)
}

func (w *workspace) tableBatches(t table.Table, size int, yield func(names [][]byte) bool) bool {
	var walk table.Walk
	n := 0
	for items := walk.Next(t); len(items) > 0; items = walk.Next(t) {
		for _, item := range items {
			w.batch[n] = t.Key(item)
			n++
			if n == size {
				if !yield(w.batch[:n]) {
					return false
				}
				n = 0
			}
		}
	}
	return n == 0 || yield(w.batch[:n])
}

// keep returns the names that are in a set or, with in false, those that are not. It overwrites its argument.
func (w *workspace) keep(names [][]byte, d Dict, in bool) [][]byte {
	d.ContainsAll(names, w.found[:])
	n := 0
	for i, name := range names {
		names[n] = name
		n += count(w.found[i] == in)
	}
	return names[:n]
}

// ContainsAll is Contains for many names of a set at once.
func (d Dict) ContainsAll(names [][]byte, found []bool) {
	const indexFrom = 12 // names, on either side, from which hashing a run beats searching it for each
	switch {
	case d.e.Exists() && d.isTable():
		d.items().containsAll(names, found)
	case len(names) < indexFrom || d.Len() < indexFrom || d.isInts():
		for i, name := range names {
			found[i] = d.Contains(name)
		}
	default:
		index := table.BorrowNames(d.Len())
		defer index.Return()
		for name := range d.All() {
			index.Add(name)
		}
		for i, name := range names {
			found[i] = index.Find(name) >= 0
		}
	}
}

func (t items) containsAll(names [][]byte, found []bool) {
	var refs [table.FetchSize]arena.Ref
	for at := 0; at < len(names); at += len(refs) {
		some := names[at:min(at+len(refs), len(names))]
		t.FindAll(some, &refs)
		for i, item := range refs[:len(some)] {
			found[at+i] = item != 0
		}
	}
}

func keepIf(names [][]byte, wanted func(name []byte) bool) [][]byte {
	kept := names[:0]
	for _, name := range names {
		if wanted(name) {
			kept = append(kept, name)
		}
	}
	return kept
}
