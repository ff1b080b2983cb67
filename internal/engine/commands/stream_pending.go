package commands

import (
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/stream"
)

// XACK key group id [id ...]
func xack(c *engine.Call) error {
	e, err := c.Find(1, stream.Type)
	if err != nil {
		return err
	}
	g, err := groupIn(&e, c.Args[2])
	if err != nil {
		c.Reply.Int(0)
		return nil
	}
	if err := checkIDs(c.Args[3:]); err != nil {
		return err
	}
	acknowledged := 0
	for _, arg := range c.Args[3:] {
		if id, _ := parseID(arg, 0); g.Acknowledge(id) {
			acknowledged++
		}
	}
	if acknowledged > 0 {
		c.MetadataChanged(&e, engine.Event{})
	}
	c.Reply.Count(acknowledged)
	return nil
}

// XPENDING key group [[IDLE milliseconds] start end count [consumer]]
func xpending(c *engine.Call) (err error) {
	args := c.Args[3:]
	if len(args) == 0 {
		return sumUpPending(c)
	}
	if len(args) < 3 || len(args) > 6 {
		return engine.ErrSyntax
	}
	var minIdle int64
	if engine.Is(args[0], "idle") {
		if minIdle, err = parseInt(args[1]); err != nil {
			return err
		}
		args = args[2:]
		if len(args) < 3 {
			return engine.ErrSyntax
		}
	}
	most, err := parseInt(args[2])
	if err != nil {
		return err
	}
	low, high, err := parseInterval(args[0], args[1])
	if err != nil {
		return err
	}
	_, g, err := findGroup(c)
	if err != nil {
		return err
	}
	var only stream.Consumer
	if found := false; len(args) > 3 {
		only, found = g.Consumer(args[3])
		if !found {
			most = 0
		}
	}
	start, n := c.Reply.Mark(), 0
	for p := range g.PendingFrom(low, only) {
		if int64(n) >= most || high.Less(p.ID) {
			break
		}
		if c.ReplyTooLong() { // Each row repeats a name.
			return engine.ErrLongReply
		}
		if isIdle(c, p, minIdle) {
			c.Reply.Array(4)
			replyID(c, p.ID)
			c.Reply.Bulk(p.Consumer.Name())
			c.Reply.Int(max(0, c.Now()-p.Time))
			c.Reply.Int(p.Count)
			n++
		}
	}
	c.Reply.ArrayAt(start, n)
	return nil
}

func sumUpPending(c *engine.Call) error {
	_, g, err := findGroup(c)
	if err != nil {
		return err
	}
	c.Reply.Array(4)
	c.Reply.Count(g.PendingCount())
	if g.PendingCount() == 0 {
		c.Reply.Null()
		c.Reply.Null()
		c.Reply.NullArray()
		return nil
	}
	first, last := g.PendingEnds()
	replyID(c, first)
	replyID(c, last)
	start, n := c.Reply.Mark(), 0
	for consumer := range g.Consumers() {
		if consumer.PendingCount() > 0 {
			c.Reply.Array(2)
			c.Reply.Bulk(consumer.Name())
			c.Reply.BulkInt(int64(consumer.PendingCount()))
			n++
		}
	}
	c.Reply.ArrayAt(start, n)
	return nil
}
