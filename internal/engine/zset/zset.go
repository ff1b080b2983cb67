// Package zset holds sorted sets. A small one is a packed run in its key's block. A big one is a table
// and a skip list with spans, in which finding a rank or a bound takes O(log n), whatever the scores.
//
// The list is unrolled: a node holds a run of about 200 members. With a node for each member, the links and
// spans would take more memory than most members do, and each step would be a cache miss. Here they come to
// a quarter of a byte for each member, and those of millions of members stay in the cache.
//
// A node has only a four-byte reference to each member, whose block holds the one copy of the score. So the list
// takes about five bytes a member. The price is that a search within a node reads those blocks, which it
// does several at a time. A member that the table has found needs no such search, since its reference is known.
package zset

import (
	"bytes"
	"iter"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/table"
)

// Limits say how many items, and how long a member, a set may have and stay packed.
type Limits struct{ Items, Member int }

func (l Limits) allow(items, member, bytes int) bool {
	return items <= min(l.Items, maxPackedItems) && member <= l.Member && bytes <= maxPackedBytes
}

// A Set is the sorted set at a key. A key that does not exist is an empty set, and a set that becomes
// empty is deleted. Ranks count from 0. The members that a Set returns are valid until it changes.
type Set struct{ e *keyspace.Entry }

// Of returns the set of an entry that holds a sorted set or nothing.
func Of(e *keyspace.Entry) Set { return Set{e} }

// Packed reports whether the set is small, which an empty one is.
func (s Set) Packed() bool { return !s.e.Exists() || s.e.Form() == PackedForm }

func (s Set) run() run { return s.e.Payload() }

func (s Set) skip() skipSet { return skipSet{arena.As[header](s.e.Payload()), s.e.Heap()} }

func (s Set) editSkip() skipSet {
	return skipSet{arena.As[header](s.e.Edit(0, arena.SizeOf[header]())), s.e.Heap()}
}

// Len returns the number of items.
func (s Set) Len() int {
	switch {
	case !s.e.Exists():
		return 0
	case s.Packed():
		return s.run().len()
	}
	return s.skip().members.Len()
}

// A Place is what Find has learnt about a member. Any change to the set invalidates it.
type Place struct {
	Item
	Exists bool

	offset, rank int // in the packed form
	ref          arena.Ref
	hash         uint64
}

// Find looks a member up.
func (s Set) Find(member []byte) (p Place) {
	p.Member = member
	switch {
	case !s.e.Exists():
	case s.Packed():
		s.run().find(&p)
	default:
		s.skip().find(&p)
	}
	return p
}

// Rank returns the rank of a member that exists.
func (s Set) Rank(place *Place) int {
	if s.Packed() {
		return place.rank
	}
	var p path
	s.skip().seekItem(&p, place)
	return p.rank()
}

// Below returns the number of items below a bound.
func (s Set) Below(b Bound) int {
	switch {
	case !s.e.Exists():
		return 0
	case s.Packed():
		rank, _ := s.run().seek(countSize, &b)
		return rank
	}
	var p path
	s.skip().seek(&p, &b)
	return p.rank()
}

// All yields the items in order.
func (s Set) All() iter.Seq[Item] { return s.Range(0, s.Len(), false) }

// Range yields the items whose ranks are at least from and less than to, the highest first if reverse.
func (s Set) Range(from, to int, reverse bool) iter.Seq[Item] {
	return func(yield func(Item) bool) { s.walk(from, to, reverse, yield) }
}

func (s Set) walk(from, to int, reverse bool, yield func(Item) bool) {
	switch {
	case from >= to:
	case s.Packed() && reverse:
		s.run().descend(from, to, yield)
	case s.Packed():
		s.run().ascend(from, to, yield)
	default:
		s.skip().walk(from, to, reverse, yield)
	}
}

// Expect readies the set for n puts at once, and returns the limits to pass to them. If they alone are
// too many for the packed form, the set leaves it now.
func (s Set) Expect(n int, limits Limits) Limits {
	if n <= limits.Items {
		return limits
	}
	if s.e.Exists() && s.Packed() {
		s.unpack()
	}
	return Limits{}
}

// Put gives a score to the member of a place, which must not lie in the set's own memory.
func (s Set) Put(p *Place, score float64, limits Limits) {
	item := Item{p.Member, unsigned(score)}
	switch {
	case !s.e.Exists():
		s.Store([]Item{item}, limits)
	case !s.Packed() && p.Exists:
		s.editSkip().rescore(p, item.Score)
	case !s.Packed():
		s.editSkip().insert(item, p.hash)
	case p.Exists:
		rescorePacked(s.e, p, item)
	case limits.allow(s.Len()+1, len(item.Member), len(s.run())+packedSize(item)):
		insertPacked(s.e, item)
	default:
		s.unpack().insert(item, table.Hash(item.Member))
	}
}

// unsigned turns -0 into 0. The packed form cannot tell them apart, and a score must not depend on the
// form, which may be another on a replica or after a restart.
func unsigned(score float64) float64 {
	if score == 0 {
		return 0
	}
	return score
}

// create gives the key a big set, to which the caller must add an item.
func (s Set) create(deadline int64) skipSet {
	payload := s.e.Create(SkipForm, arena.SizeOf[header](), deadline)
	return newSkipSet(arena.As[header](payload), s.e.Heap())
}

func (s Set) unpack() skipSet {
	old := run(bytes.Clone(s.run()))
	big := s.create(keyspace.KeepDeadline)
	big.addNew(old.appendItems(make([]Item, 0, usualItems)), old.len())
	return big
}

// Remove removes a member that exists.
func (s Set) Remove(p *Place) {
	switch {
	case s.Len() == 1:
		s.e.Delete()
	case s.Packed():
		removePacked(s.e, p.offset, 1)
	default:
		s.editSkip().remove(p)
	}
}

// RemoveRange removes the items that Range would yield.
func (s Set) RemoveRange(from, to int) {
	switch {
	case from >= to:
	case to-from == s.Len():
		s.e.Delete()
	case s.Packed():
		removePacked(s.e, s.run().skip(countSize, from), to-from)
	default:
		s.editSkip().removeRange(from, to)
	}
}
