package dict

import (
	"cmp"
	"slices"
	"sync"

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
	batchSize = 8 * table.FetchSize
	// Sets of integers are merged one after another, which suits only a few.
	mostMerged = 16
)

// A workspace holds the buffers of one Operation.
type workspace struct {
	batch   [batchSize][]byte
	digits  [batchSize * maxDigits]byte // for the names in batch that are not stored as text
	hashes  [table.FetchSize]uint64
	fetcher table.Fetcher
	ofRun   table.Names
	merged  table.Names

	ints, other, spare []int64
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (w *workspace) release() {
	if w.merged.Bytes() <= maxFlatBytes && cap(w.ints)+cap(w.spare) <= maxFlatBytes/8 {
		workspaces.Put(w)
	}
}

func byLen(a, b Dict) int { return cmp.Compare(a.Len(), b.Len()) }

func mergeable(sets []Dict) bool {
	return len(sets) <= mostMerged && !slices.ContainsFunc(sets, func(d Dict) bool { return d.e.Exists() && !d.isInts() })
}

// Intersection is the Operation for the members that are in every set.
func Intersection(sets []Dict, yield func(Batch) bool) {
	w := workspaces.Get().(*workspace)
	defer w.release()
	slices.SortFunc(sets, byLen)
	w.sift(sets[0], sets[1:], true, yield)
}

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
		w.sift(first, others, false, yield)
		return
	}
	w.merged.Reset(min(inOthers, batchSize))
	w.merge(others, func(Batch) bool { return true })
	w.unmerged(first, yield)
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
	w.merged.Reset(expected)
	if w.merge(sets[:last], yield) { // nothing comes after the largest, so it need not be remembered
		w.unmerged(sets[last], yield)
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
		if !w.batches(d, func(names [][]byte) bool { return yield(Batch{Names: names}) }) {
			return
		}
	}
}

func offer(names [][]byte, yield func(Batch) bool) bool {
	return len(names) == 0 || yield(Batch{Names: names})
}

// merge adds the members of some sets to w.merged, and yields those that are new.
func (w *workspace) merge(sets []Dict, yield func(Batch) bool) bool {
	add := func(name []byte) bool {
		_, added := w.merged.Add(name)
		return added
	}
	for _, d := range sets {
		if !w.batches(d, func(names [][]byte) bool { return offer(keepIf(names, add), yield) }) {
			return false
		}
	}
	return true
}

// unmerged yields the members of a set that are not in w.merged.
func (w *workspace) unmerged(d Dict, yield func(Batch) bool) {
	missing := func(name []byte) bool { return w.merged.Find(name) < 0 }
	w.batches(d, func(names [][]byte) bool { return offer(keepIf(names, missing), yield) })
}

// sift yields the members of a set that are in all others or, with in false, in none.
func (w *workspace) sift(d Dict, others []Dict, in bool, yield func(Batch) bool) {
	if d.IsInts() && mergeable(others) {
		w.siftInts(d, others, in, yield)
		return
	}
	w.batches(d, func(names [][]byte) bool {
		for i := 0; i < len(others) && len(names) > 0; i++ {
			names = w.keep(names, others[i], in)
		}
		return offer(names, yield)
	})
}

// batches yields the members of a set, and reports whether it has yielded all. The first batch of a big set is
// small, since it may be all that the caller wants.
func (w *workspace) batches(d Dict, yield func(names [][]byte) bool) bool {
	names, digits, size := w.batch[:0], w.digits[:0], batchSize
	flat := d.e.Exists() && !d.isTable()
	if d.Len() > batchSize {
		size = table.FetchSize
	}
	for name := range d.All() {
		if flat && len(name) <= maxDigits { // it may have been spelt out in a buffer that the next one takes
			digits = append(digits, name...)
			name = digits[len(digits)-len(name):]
		}
		names = append(names, name)
		if len(names) == size {
			if !yield(names) {
				return false
			}
			names, digits, size = names[:0], digits[:0], batchSize
		}
	}
	return len(names) == 0 || yield(names)
}

// keep returns the names that are in a set or, with in false, those that are not. It overwrites its argument.
func (w *workspace) keep(names [][]byte, d Dict, in bool) [][]byte {
	const indexFrom = 12 // names, on either side, from which hashing a run beats searching it for each
	switch {
	case d.e.Exists() && d.isTable():
		return w.keepByTable(names, d.items().Table, in)
	case len(names) < indexFrom || d.Len() < indexFrom || d.isInts():
		return keepIf(names, func(name []byte) bool { return d.Contains(name) == in })
	}
	w.ofRun.Reset(d.Len())
	for name := range d.All() {
		w.ofRun.Add(name)
	}
	return keepIf(names, func(name []byte) bool { return w.ofRun.Find(name) >= 0 == in })
}

func (w *workspace) keepByTable(names [][]byte, t table.Table, in bool) [][]byte {
	const fetchFrom = 4096 // items, from which not only the buckets are worth fetching ahead
	kept := names[:0]
	for len(names) > 0 {
		some := names[:min(len(names), table.FetchSize)]
		hashes := w.hashes[:len(some)]
		for i, name := range some {
			hashes[i] = table.Hash(name)
		}
		if t.Len() < fetchFrom {
			t.Warm(hashes)
		} else {
			for _, hash := range hashes {
				w.fetcher.Add(t, hash)
			}
			w.fetcher.Run()
		}
		for i, name := range some {
			if t.Find(name, hashes[i]) != 0 == in {
				kept = append(kept, name)
			}
		}
		names = names[len(some):]
	}
	return kept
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
