package stream

import (
	"iter"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

// Unknown stands for a count of entries that cannot be told, or a time that has not been.
const Unknown = -1

// A Position says how far a group has read.
type Position struct {
	Delivered ID
	Read      int64 // of all entries ever added, or Unknown
}

// Every pending entry of a group is also in the tree of the consumer that it names, and in no other.
type group struct {
	Position
	pending   tree[delivery]
	consumers directory[consumer]
	mark      bookmark
	search    idleSearch
}

type delivery struct {
	consumer    arena.Ref
	time, count int64
}

// A Group is a consumer group, for the length of one command. Its Position must not be written.
type Group struct {
	*group
	stream Stream
	ref    arena.Ref
}

func (s Stream) groupAt(ref arena.Ref) Group {
	return Group{&recordAt[group](s.heap, ref).value, s, ref}
}

// Group returns the group of a name, if there is one.
func (s Stream) Group(name []byte) (Group, bool) {
	if ref := s.groups.find(s.heap, name); ref != 0 {
		return s.groupAt(ref), true
	}
	return Group{}, false
}

// AddGroup makes a group of a name that none has.
func (s Stream) AddGroup(name []byte, at Position) Group {
	s.edit()
	return s.groupAt(s.groups.add(s.heap, name, group{Position: at}))
}

// GroupCount returns the number of groups.
func (s Stream) GroupCount() int { return s.groups.count }

// Groups returns the groups in the order of their names.
func (s Stream) Groups() iter.Seq[Group] {
	return func(yield func(Group) bool) {
		s.groups.walk(s.heap.View(), func(ref arena.Ref, _ record[group]) bool { return yield(s.groupAt(ref)) })
	}
}

// edit must come before the group is written.
func (g Group) edit() { editRecord[group](g.stream.heap, g.ref) }

// Name returns the group's name.
func (g Group) Name() []byte { return nameAt[group](g.stream.heap, g.ref) }

// Destroy removes the group. A big one is freed in the background.
func (g Group) Destroy() {
	s, contents := g.stream, *g.group
	heap := s.heap
	s.edit()
	s.groups.remove(heap, g.ref)
	if s.sweep.group == g.ref {
		s.sweep = sweep{}
	}
	weight := contents.consumers.count + contents.pending.count/nodeCapacity[delivery]()
	s.entry.Discard(weight, func(pace func()) { contents.release(heap, pace) })
}

// MoveTo sets the group's position.
func (g Group) MoveTo(at Position) {
	g.edit()
	g.Position = at
}

// Unread returns a cursor over the entries that the group has not been given.
func (g Group) Unread() Cursor {
	if next, ok := g.Delivered.Next(); ok {
		return g.stream.rangeFrom(g.mark, next, MaxID)
	}
	return Cursor{}
}

// Advance moves the group to the entry of a cursor from Unread.
func (g Group) Advance(c *Cursor) {
	g.edit()
	if g.countsOn() && !g.Delivered.Less(g.stream.First) {
		g.Read = OneMore(g.Read)
	} else {
		g.Read = g.stream.addedThrough(c.ID)
	}
	g.Delivered, g.mark = c.ID, c.bookmark()
}

// Lookup returns the entry with an ID. It is quickest for IDs that rise from call to call.
func (g Group) Lookup(id ID) (Entry, bool) {
	c := g.stream.rangeFrom(g.mark, id, id)
	if !c.Next() {
		return Entry{}, false
	}
	g.edit()
	g.mark = c.bookmark()
	return c.Entry, true
}

// countsOn reports whether the group knows how many entries it has read, and none after them was deleted.
func (g Group) countsOn() bool {
	s := g.stream
	gapAhead := s.Len > 0 && s.MaxDeleted != ID{} && !s.MaxDeleted.Less(g.Delivered)
	return g.Read != Unknown && !gapAhead
}

// Lag returns how many entries the group has yet to read, if that can be told.
func (g Group) Lag() (int64, bool) {
	read := g.Read
	if g.stream.Added == 0 || !g.countsOn() {
		read = g.stream.addedThrough(g.Delivered)
	}
	return g.stream.Added - read, read != Unknown
}

// addedThrough returns how many entries were ever added up to an ID, or count as read because they are
// gone. That is Unknown but at the ends of the stream.
func (s Stream) addedThrough(id ID) int64 {
	gone := s.Added - int64(s.Len)
	switch {
	case s.Added == 0 || s.Len == 0 && !s.Last.Less(id):
		return s.Added
	case id != ID{} && id.Less(s.MaxDeleted):
		return Unknown
	case id == s.Last:
		return s.Added
	case s.Last.Less(id) || !s.MaxDeleted.Less(s.First):
		return Unknown
	case id.Less(s.First):
		return gone
	case id == s.First:
		return gone + 1
	}
	return Unknown
}

// A Pending is an entry that a consumer has been given and has not acknowledged.
type Pending struct {
	ID          ID
	Consumer    Consumer
	Time, Count int64 // of the last delivery, and of all
}

func (g Group) describe(id ID, d *delivery) Pending {
	return Pending{id, g.consumerAt(d.consumer), d.time, d.count}
}

// PendingCount returns the number of pending entries.
func (g Group) PendingCount() int { return g.pending.count }

// Pending returns the pending entry with an ID, if there is one.
func (g Group) Pending(id ID) (Pending, bool) {
	if d := g.pending.find(g.stream.heap, id); d != nil {
		return g.describe(id, d), true
	}
	return Pending{}, false
}

// PendingEnds returns the lowest and the highest ID that are pending. There must be some.
func (g Group) PendingEnds() (first, last ID) {
	return g.pending.ceiling(g.stream.heap, ID{}).id, g.pending.floor(g.stream.heap, MaxID).id
}

// PendingFrom returns the pending entries from an ID on: those of a consumer, or with the zero Consumer
// all. The group may be changed meanwhile.
func (g Group) PendingFrom(id ID, of Consumer) iter.Seq[Pending] {
	return func(yield func(Pending) bool) {
		for more := true; more; {
			p, found := g.firstPending(id, of)
			if !found || !yield(p) {
				return
			}
			id, more = p.ID.Next()
		}
	}
}

func (g Group) firstPending(from ID, of Consumer) (Pending, bool) {
	if of.ref != 0 {
		if it := of.pending.ceiling(of.heap, from); it != nil {
			return g.Pending(it.id)
		}
	} else if it := g.pending.ceiling(g.stream.heap, from); it != nil {
		return g.describe(it.id, &it.value), true
	}
	return Pending{}, false
}

// SetPending adds a pending entry, or replaces the one with its ID.
func (g Group) SetPending(p Pending) {
	heap, now := g.stream.heap, delivery{p.Consumer.ref, p.Time, p.Count}
	g.noteDelivery(p.Time)
	var had delivery
	if d := g.pending.edit(heap, p.ID); d != nil {
		had, *d = *d, now
	} else {
		g.edit()
		g.pending.insert(heap, p.ID, now)
	}
	if had.consumer == now.consumer {
		return
	}
	if had.consumer != 0 {
		editRecord[consumer](heap, had.consumer).value.pending.remove(heap, p.ID)
	}
	editRecord[consumer](heap, now.consumer).value.pending.insert(heap, p.ID, struct{}{})
}

// Acknowledge removes a pending entry, and reports whether there was one.
func (g Group) Acknowledge(id ID) bool {
	heap := g.stream.heap
	d := g.pending.find(heap, id)
	if d == nil {
		return false
	}
	editRecord[consumer](heap, d.consumer).value.pending.remove(heap, id)
	g.edit()
	g.pending.remove(heap, id)
	return true
}
