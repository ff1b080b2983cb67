package commands

import (
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/resp"
)

func objectCommand() engine.Command {
	sub := func(name, summary string, reply func(*engine.Call, keyspace.Entry) error) engine.Command {
		return engine.Command{
			Name: name, Arity: 3, Flags: engine.ReadOnly, Keys: engine.KeyAt(2).Use(engine.RO), ACL: engine.Keyspace, Doc: doc("key", summary, "O(1)"),
			Run: func(c *engine.Call) error {
				if e := inspectKey(c, 2); e.Exists() {
					return reply(c, e)
				}
				c.Reply.Null()
				return nil
			},
		}
	}
	return engine.Command{Name: "object", Arity: -2, ACL: engine.Keyspace, Doc: doc("", "Describes how a key is stored.", ""), Subcommands: []engine.Command{
		sub("encoding", "Returns Redis's name for the form of a value.", objectEncoding),
		sub("idletime", "Returns the seconds since a key was last used.", objectIdleTime),
		sub("refcount", "Returns 1, as keys never share a value.", objectRefCount),
		sub("freq", "Returns a key's logarithmic count of uses, under an LFU policy.", objectFreq),
	}}
}

// objectEncoding names a string by its contents, as Redis would after a SET. All strings have one form here.
func objectEncoding(c *engine.Call, e keyspace.Entry) error {
	const maxEmbedded = 44
	encoding := e.Encoding().Name
	if e.Type() == keyspace.String {
		if _, ok := resp.ParseInt(e.Payload()); ok {
			encoding = "int"
		} else if len(e.Payload()) <= maxEmbedded {
			encoding = "embstr"
		}
	}
	c.Reply.String(encoding)
	return nil
}

const policyNote = "Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."

func objectIdleTime(c *engine.Call, e keyspace.Entry) error {
	if e.Counted() {
		return engine.Error("ERR An LFU maxmemory policy is selected, idle time not tracked. " + policyNote)
	}
	c.Reply.Int(e.IdleSeconds())
	return nil
}

func objectRefCount(c *engine.Call, _ keyspace.Entry) error {
	c.Reply.Int(1)
	return nil
}

func objectFreq(c *engine.Call, e keyspace.Entry) error {
	if !e.Counted() {
		return engine.Error("ERR An LFU maxmemory policy is not selected, access frequency not tracked. " + policyNote)
	}
	c.Reply.Count(e.Frequency())
	return nil
}
