package engine

import (
	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// Keys says which arguments are keys. The zero value says none.
type Keys struct {
	First, Last, Step int // a Last below zero counts from the end
	Counted           int // if not 0, this argument is the number of keys that follow it, Step apart
	// Extra appends the places of keys that options name. A command with it may read any key.
	Extra func(args [][]byte, places []int) []int
	// Keyword, if set, tells COMMAND that the keys of Extra are the first half of what follows this word.
	Keyword string
	// Channels are routed like keys, and are none. So is the cursor of CLUSTERSCAN.
	Channels bool

	uses [2]KeyUse // of the first key, and of the others
}

// KeyAt says that one argument is a key.
func KeyAt(i int) Keys { return Keys{First: i, Last: i, Step: 1} }

// KeyRange says that the arguments from first to last are keys.
func KeyRange(first, last int) Keys { return Keys{First: first, Last: last, Step: 1} }

// Use says what the command does to its keys. A second use is that of all keys but the first. Without Use,
// a Write has RW|Access|Update and any other command RO|Access, so it may ask for too much permission.
func (k Keys) Use(first KeyUse, others ...KeyUse) Keys {
	k.uses = [2]KeyUse{first, first}
	copy(k.uses[1:], others)
	return k
}

// Any reports whether a command can have keys.
func (k *Keys) Any() bool { return k.First > 0 || k.Counted > 0 || k.Extra != nil }

func (k *Keys) atMostOne() bool { return k.First == k.Last && k.Counted == 0 && k.Extra == nil }

// Places appends the places of the keys in args, which have the command's arity. A wrong count names
// no keys; the command will refuse it.
func (k *Keys) Places(args [][]byte, places []int) []int {
	if k.First > 0 {
		last := k.Last
		if last < 0 {
			last += len(args)
		}
		for i := k.First; i <= min(last, len(args)-1); i += k.Step {
			places = append(places, i)
		}
	}
	if k.Counted > 0 {
		step := max(k.Step, 1)
		if n, ok := resp.ParseInt(args[k.Counted]); ok && n <= int64((len(args)-k.Counted-1)/step) {
			for i := range n {
				places = append(places, k.Counted+1+int(i)*step)
			}
		}
	}
	if k.Extra != nil {
		places = k.Extra(args, places)
	}
	return places
}

// A KeyUse says what a command does to a key, as the flags of Redis's key specifications.
type KeyUse uint16

// A use has one of the first four flags, which describe the command to clients. The next four decide which
// of an ACL's key permissions it needs.
const (
	RO KeyUse = 1 << iota // reads the value
	RW                    // reads and changes it
	OW                    // overwrites it
	RM                    // removes the key

	Access // replies with the value's data, or copies it; needs the permission to read
	Update // replaces data; needs the permission to write, as do the next two
	Insert // only adds data
	Delete // removes data

	notKey // the argument is a shard channel
)

// Names returns the flags as COMMAND gives them.
func (u KeyUse) Names() []string {
	return bitNames(uint32(u), "RO", "RW", "OW", "RM", "access", "update", "insert", "delete", "not_key")
}

func (u KeyUse) permissions() (needs acl.Use) {
	if u&Access != 0 {
		needs |= acl.Read
	}
	if u&(Update|Insert|Delete) != 0 {
		needs |= acl.Write
	}
	return needs
}

// KeyUse returns what a request does to its nth key, counted from 0. Without args it returns the most
// that the command may do.
func (c *Command) KeyUse(args [][]byte, nth int) KeyUse {
	if args != nil && c.NarrowUse != nil {
		if use := c.NarrowUse(args); use != 0 {
			return use
		}
	}
	switch declared := c.Keys.uses[min(nth, 1)]; {
	case declared != 0:
		return declared
	case c.Keys.Channels:
		return notKey
	case c.Flags&Write != 0:
		return RW | Access | Update
	}
	return RO | Access
}
