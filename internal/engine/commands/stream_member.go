package commands

import (
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/stream"
)

// claimsPerRecord bounds the arguments of an XCLAIM or an XDEL in the log.
const claimsPerRecord = 1000

// A groupMember is a consumer for which a command acts. What happens to it depends on the clock, so it is
// logged as Redis does: as XCLAIM with the time and the count, and as XGROUP. As there, a consumer's own
// times are not logged, and each copy of the data keeps them by its own clock.
type groupMember struct {
	c        *engine.Call
	record   *logRecord
	entry    keyspace.Entry
	group    stream.Group
	consumer stream.Consumer
}

// join returns the consumer of a name, and makes it if it is new.
func (x *streams) join(c *engine.Call, e *keyspace.Entry, g stream.Group, name []byte) groupMember {
	consumer, found := g.Consumer(name)
	if found {
		consumer.SetActivity(stream.Activity{Seen: c.Now(), Active: consumer.Active})
	} else {
		consumer = g.AddConsumer(name, c.Now())
		c.MetadataChanged(e, streamEvent("xgroup-createconsumer"))
		x.record.word("CREATECONSUMER").add(e.Key, g.Name(), name).log(c, "XGROUP")
	}
	return groupMember{c, &x.record, *e, g, consumer}
}

func (m *groupMember) amended() { m.c.MetadataChanged(&m.entry, engine.Event{}) }

func (m *groupMember) activate() {
	m.consumer.SetActivity(stream.Activity{Seen: m.c.Now(), Active: m.c.Now()})
}

// deliverNew replies with up to most entries that the group has not been given, and returns their number.
func (m *groupMember) deliverNew(most int64, o *readOptions) (n int) {
	c := m.c
	for cursor := m.group.Unread(); int64(n) < most && cursor.Next(); n++ {
		m.group.Advance(&cursor)
		if o.claims {
			replyDelivery(c, &cursor.Entry, 0, 0)
		} else {
			replyEntry(c, &cursor.Entry)
		}
		if o.noAck {
			continue
		}
		m.group.SetPending(stream.Pending{ID: cursor.ID, Consumer: m.consumer, Time: c.Now(), Count: 1})
		m.noteClaim(cursor.ID)
		if (n+1)%claimsPerRecord == 0 {
			m.logClaims(c.Now(), 1)
		}
	}
	if n == 0 {
		return 0
	}
	if !o.noAck {
		m.activate()
	}
	m.logClaims(c.Now(), 1)
	m.logPosition()
	return n
}

// deliverAgain replies with up to most of the consumer's pending entries. One that was deleted has no fields.
func (m *groupMember) deliverAgain(from stream.ID, most int64) {
	c := m.c
	start, n := c.Reply.Mark(), 0
	for p := range m.group.PendingFrom(from, m.consumer) {
		if entry, found := m.group.Lookup(p.ID); found {
			replyEntry(c, &entry)
			m.take(p.ID, c.Now(), stream.OneMore(p.Count))
		} else {
			c.Reply.Array(2)
			replyID(c, p.ID)
			c.Reply.NullArray()
		}
		n++
		if int64(n) == most {
			break
		}
	}
	c.Reply.ArrayAt(start, n)
}

// take makes an entry that exists pending for the consumer.
func (m *groupMember) take(id stream.ID, time, count int64) {
	m.group.SetPending(stream.Pending{ID: id, Consumer: m.consumer, Time: time, Count: count})
	m.amended()
	m.noteClaim(id)
	m.logClaims(time, count)
}

// forget ends the pending of an entry that no longer exists.
func (m *groupMember) forget(id stream.ID) { m.record.acknowledge(m.c, &m.entry, m.group, id) }

// noteClaim adds an ID to those that the next logClaims logs.
func (m *groupMember) noteClaim(id stream.ID) {
	if !m.c.Logging() {
		return
	}
	if len(m.record.args) == 0 {
		m.record.add(m.entry.Key, m.group.Name(), m.consumer.Name()).word("0")
	}
	m.record.id(id)
}

func (m *groupMember) logClaims(time, count int64) {
	if len(m.record.args) > 0 {
		m.record.word("TIME").number(time).word("RETRYCOUNT").number(count).word("FORCE").word("JUSTID").log(m.c, "XCLAIM")
	}
}

// logPosition must follow a change of the group's position.
func (m *groupMember) logPosition() {
	m.amended()
	if m.c.Logging() {
		m.record.word("SETID").add(m.entry.Key, m.group.Name()).id(m.group.Delivered).
			word("ENTRIESREAD").number(m.group.Read).log(m.c, "XGROUP")
	}
}
