package commands

import (
	"github.com/slotkv/slotkv/internal/resp"
	"github.com/slotkv/slotkv/pkg/engine/internal/core"
	"github.com/slotkv/slotkv/pkg/engine/internal/keyspace"
)

func objectCommand() core.Command {
	sub := func(name, summary string, reply func(*core.Call, keyspace.Entry) error) core.Command {
		return core.Command{
			Name: name, Arity: 3, Flags: core.ReadOnly, Keys: core.KeyAt(2), ACL: core.Keyspace, Doc: doc("key", summary, "O(1)"),
			Run: func(c *core.Call) error {
				if e := inspectKey(c, 2); e.Exists() {
					return reply(c, e)
				}
				c.Reply.Null()
				return nil
			},
		}
	}
	return core.Command{Name: "object", Arity: -2, ACL: core.Keyspace, Doc: doc("", "Describes how a key is stored.", ""), Subcommands: []core.Command{
		sub("encoding", "Returns Redis's name for the form of a value.", objectEncoding),
		sub("idletime", "Returns the seconds since a key was last used.", objectIdleTime),
		sub("refcount", "Returns 1, as keys never share a value.", objectRefCount),
		sub("freq", "Returns a key's logarithmic count of uses, under an LFU policy.", objectFreq),
	}}
}

// objectEncoding names a string by its contents, as Redis would after a SET. All strings have one form here.
func objectEncoding(c *core.Call, e keyspace.Entry) error {
	const maxEmbedded = 44
	encoding := e.Kind().Encoding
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

func objectIdleTime(c *core.Call, e keyspace.Entry) error {
	if e.Counted() {
		return core.Error("ERR An LFU maxmemory policy is selected, idle time not tracked. " + policyNote)
	}
	c.Reply.Int(e.IdleSeconds())
	return nil
}

func objectRefCount(c *core.Call, _ keyspace.Entry) error {
	c.Reply.Int(1)
	return nil
}

func objectFreq(c *core.Call, e keyspace.Entry) error {
	if !e.Counted() {
		return core.Error("ERR An LFU maxmemory policy is not selected, access frequency not tracked. " + policyNote)
	}
	c.Reply.Count(e.Frequency())
	return nil
}
