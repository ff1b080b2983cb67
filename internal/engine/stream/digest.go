package stream

import (
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// digest takes the totals, the groups, and the entries from the newest on. It leaves out the times of
// consumers, which each copy keeps by its own clock.
func digest(h *keyspace.Hasher, e *keyspace.Entry) {
	s := Of(e)
	h.Numbers(int64(s.Len), s.Added, int64(s.GroupCount()))
	s.Last.digest(h)
	s.MaxDeleted.digest(h)
	for g := range s.Groups() {
		if !h.Spend() {
			return
		}
		g.digest(h)
	}
	for c := s.Reverse(ID{}, MaxID); h.Spend() && c.Next(); {
		c.ID.digest(h)
		for i := 0; i < c.Pairs && h.Spend(); i++ {
			field, value := c.NextPair()
			field.digest(h)
			value.digest(h)
		}
	}
}

func (id ID) digest(h *keyspace.Hasher) { h.Numbers(int64(id.Ms), int64(id.Seq)) }

func (e Element) digest(h *keyspace.Hasher) {
	h.Numbers(e.Number)
	h.String(e.Text)
}

func (g Group) digest(h *keyspace.Hasher) {
	h.String(g.Name())
	g.Delivered.digest(h)
	h.Numbers(g.Read, int64(g.PendingCount()), int64(g.ConsumerCount()))
	for c := range g.Consumers() {
		if !h.Spend() {
			return
		}
		h.String(c.Name())
		h.Numbers(int64(c.PendingCount()))
	}
	for p := range g.PendingFrom(ID{}, Consumer{}) {
		if !h.Spend() {
			return
		}
		p.ID.digest(h)
		h.Numbers(p.Time, p.Count)
		h.String(p.Consumer.Name())
	}
}
