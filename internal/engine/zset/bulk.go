package zset

import (
	"math"
	"slices"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/packed"
	"github.com/slotkv/slotkv/internal/engine/table"
)

// Store replaces the key's value, of whatever type, and its deadline. There must be some items, in order,
// with distinct members that do not lie in that value.
func (s Set) Store(items []Item, limits Limits) {
	size, longest := countSize, 0
	for i := 0; i < len(items) && len(items) <= limits.Items; i++ {
		size += packedSize(items[i])
		longest = max(longest, len(items[i].Member))
	}
	if limits.allow(len(items), longest, size) {
		createPacked(s.e, size, items)
	} else {
		s.create(keyspace.NoDeadline).addNew(items, len(items))
	}
}

// AddNew adds items up to the first whose member the set has by then, and returns their number. It may reorder
// those. The set is expected to reach a total, which may be wrong; if that is too much for the packed form, the set leaves it.
// The members must not lie in the set's own memory.
func (s Set) AddNew(items []Item, total int, limits Limits) int {
	total = max(total, len(items))
	limits = s.Expect(total, limits)
	switch {
	case len(items) == 0:
		return 0
	case !s.Packed():
		return s.editSkip().addNew(items, total)
	case s.e.Exists():
		return s.putNew(items, limits)
	case total > min(limits.Items, maxPackedItems):
		return s.create(keyspace.NoDeadline).addNew(items, total)
	}
	items = items[:countDistinct(items)]
	Sort(items)
	s.Store(items, limits)
	return len(items)
}

func (s Set) putNew(items []Item, limits Limits) int {
	for i, item := range items {
		p := s.Find(item.Member)
		if p.Exists {
			return i
		}
		s.Put(&p, item.Score, limits)
	}
	return len(items)
}

// countDistinct returns how many items come before the first that repeats a member.
func countDistinct(items []Item) int {
	names := table.BorrowNames(len(items))
	defer names.Return()
	for _, item := range items {
		if _, added := names.Add(item.Member); !added {
			break
		}
	}
	return names.Len()
}

// Scores looks many distinct members up at once. It gives one that is not there the score NaN.
func (s Set) Scores(members [][]byte, scores []float64) {
	const indexFrom = 8 // members, from which one pass over a packed set beats a search for each
	for i := range members {
		scores[i] = math.NaN()
	}
	switch {
	case !s.Packed():
		s.skip().scores(members, scores)
	case len(members) < indexFrom || s.Len() < indexFrom:
		for i, member := range members {
			if p := s.Find(member); p.Exists {
				scores[i] = p.Score
			}
		}
	default:
		s.run().scores(members, scores)
	}
}

func (r run) scores(members [][]byte, scores []float64) {
	wanted := table.BorrowNames(len(members))
	defer wanted.Return()
	for _, member := range members {
		wanted.Add(member)
	}
	for at := countSize; at < len(r); at = r.afterScore(at) {
		var member []byte
		member, at = packed.Next(r, at)
		if i := wanted.Find(member); i >= 0 {
			scores[i] = r.score(at)
		}
	}
}

func (s skipSet) scores(members [][]byte, scores []float64) {
	var found [table.FetchSize]arena.Ref
	for at := 0; at < len(members); at += len(found) {
		some := members[at:min(at+len(found), len(members))]
		s.table().FindAll(some, &found)
		for i, item := range found[:len(some)] {
			if item != 0 {
				scores[at+i] = s.score(item)
			}
		}
	}
}

// addNew is Set.AddNew. It fills the table first, and then the list in order.
func (s skipSet) addNew(items []Item, total int) int {
	order := newSorter(len(items))
	defer order.release()
	for at := 0; at < len(items); at += table.FetchSize {
		s.table().Reserve(total)
		if !s.index(items[at:min(at+table.FetchSize, len(items))], order) {
			s.table().Trim()
			break
		}
	}
	order.sort(func(id uint64) []byte { return s.member(arena.Ref(id)) })
	var room [maxCells]arena.Ref
	for keys := range slices.Chunk(order.keys, maxCells) {
		for i, key := range keys {
			room[i] = arena.Ref(key.id)
		}
		s.enlist(room[:len(keys)])
	}
	return len(order.keys)
}

// index puts a few items in the table and gives order their keys. It reports false at a member that is there.
func (s skipSet) index(batch []Item, order *sorter) bool {
	var hashes [table.FetchSize]uint64
	t := s.table()
	for i, item := range batch {
		hashes[i] = table.Hash(item.Member)
	}
	t.Warm(hashes[:len(batch)])
	for i, item := range batch {
		if t.Find(item.Member, hashes[i]) != 0 {
			return false
		}
		order.keys = append(order.keys, keyOf(item.Score, uint64(s.newItem(item, hashes[i]))))
	}
	return true
}
