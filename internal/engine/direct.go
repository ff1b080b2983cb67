package engine

import "github.com/slotkv/slotkv/internal/engine/keyspace"

// directFrom is the size of value from which a system call of its own costs less than a copy.
const directFrom = 32 << 10

var lineEnd = []byte("\r\n")

// ReplyPayload is the last act of a command that reads one key and answers with its payload.
func (c *Call) ReplyPayload(e *keyspace.Entry) {
	value, s := e.Payload(), c.session
	if len(value) < directFrom || s.SendDirect == nil || !s.MayBlock() {
		c.Reply.Bulk(value)
		return
	}
	c.Reply.BulkHeader(len(value))
	s.Needs = max(s.Needs, c.engine.Log.floor, c.engine.Log.lastWrite[e.Slot])
	sent := s.SendDirect(value, lineEnd)
	c.Reply.Raw(value[min(sent, len(value)):])
	c.Reply.Raw(lineEnd[max(0, sent-len(value)):])
}
