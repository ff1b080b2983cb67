package engine

import (
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/acl"
)

// A KeyUse says what a command does to a key, as the flags of Redis's key specifications.
type KeyUse struct {
	Flags []string
	needs acl.Use
}

// keyUses has the commands that do less to their keys, or something else, than their flags imply:
// "RW access update" for a Write, and otherwise "RO access". A command that is missing here needs more
// permission than it should, never less. Where there are two uses, the second is that of all keys but the first.
var keyUses = map[string]string{
	"RO": "exists hexists hlen hstrlen llen memory|usage object|encoding object|freq object|idletime object|refcount " +
		"scard sismember strlen touch type watch xlen zcard",
	"RO access":        "xreadgroup",
	"RW access":        "pfcount",
	"RW access update": "eval evalsha fcall",
	"RW access delete": "blmpop blpop brpop bzmpop bzpopmax bzpopmin getdel lmpop lpop rpop spop zmpop zpopmax zpopmin",
	"RW insert":        "append hsetnx linsert lpush lpushx pfadd rpush rpushx sadd xgroup|create xgroup|createconsumer",
	"RW update": "expire expireat geoadd hmset hset lset persist pexpire pexpireat setrange " +
		"xack xadd xclaim xgroup|setid xsetid zadd",
	"RW delete": "hdel lrem ltrim srem xautoclaim xdel xgroup|delconsumer xgroup|destroy xtrim " +
		"zrem zremrangebylex zremrangebyrank zremrangebyscore",
	"RM delete": "del unlink",
	"OW insert": "msetnx setnx",
	"OW update": "mset psetex restore setex",

	"OW update, RO access":        "bitop geosearchstore sdiffstore sinterstore sunionstore zdiffstore zinterstore zrangestore zunionstore",
	"RO access, OW update":        "copy georadius georadiusbymember sort",
	"RW access insert, RO access": "pfmerge",
	"RW access delete, RW insert": "blmove brpoplpush lmove rpoplpush smove",
	"RW access delete, OW update": "rename",
	"RW access delete, OW insert": "renamenx",
}

func parseKeyUse(text string) KeyUse {
	use := KeyUse{Flags: strings.Fields(text)}
	for _, flag := range use.Flags {
		switch flag {
		case "access":
			use.needs |= acl.Read
		case "insert", "update", "delete":
			use.needs |= acl.Write
		}
	}
	return use
}

// keyUsesOf returns the uses of a command's first key and of the others.
func keyUsesOf(c *Command) [2]KeyUse {
	text := "RO access"
	if c.Keys.Channels {
		text = "not_key"
	} else if c.Flags&Write != 0 {
		text = "RW access update"
	}
	if c.Keys.Any() {
		for uses, names := range keyUses {
			if slices.Contains(strings.Fields(names), c.FullName()) {
				text = uses
			}
		}
	}
	return [2]KeyUse{parseKeyUse(strings.Split(text, ",")[0]), parseKeyUse(text[strings.IndexByte(text, ',')+1:])}
}

var overwrites, onlyReads = parseKeyUse("OW update"), parseKeyUse("RO access")

// KeyUse returns what a request does to its nth key, counted from 0. Without args it returns the most
// that the command may do.
func (c *Command) KeyUse(args [][]byte, nth int) KeyUse {
	switch {
	case args == nil:
	case c.Name == "set" && c.parent == nil && !hasWord(args[3:], "get"):
		return overwrites
	case c.Name == "bitfield" && !hasWord(args[2:], "set") && !hasWord(args[2:], "incrby"):
		return onlyReads
	}
	return c.keyUses[min(nth, 1)]
}

func hasWord(args [][]byte, word string) bool {
	return slices.ContainsFunc(args, func(arg []byte) bool { return Is(arg, word) })
}

// Any reports whether a command can have keys.
func (k *Keys) Any() bool { return k.First > 0 || k.Counted > 0 || k.Extra != nil }
