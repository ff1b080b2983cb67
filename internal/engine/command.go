package engine

import (
	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// A Command is declared once. Arity checks, routing, refusals, COMMAND and the reference derive from it.
type Command struct {
	Name  string // in lower case
	Arity int    // arguments, the name included; -n means n or more
	Flags Flags
	Keys  Keys
	ACL   Category // the family; the categories that follow from Flags are implied
	Doc   Doc
	// Member, if not 0, is the argument that is usually looked up in the first key's value. It is a hint for Prepare.
	Member int
	// Run returns an error only before it has changed anything. The error replaces what it has replied.
	Run func(*Call) error
	// Demands, if set, gives the flags by which a request is admitted, in place of Flags.
	Demands func(args [][]byte) Flags
	// Subcommands are chosen by the second argument. Run, if there is one, serves a call without it.
	Subcommands []Command

	parent  *Command
	meter   meter
	rules   *acl.Command
	keyUses [2]KeyUse
}

// Doc describes a command to people.
type Doc struct {
	Syntax     string // the arguments after the name
	Summary    string
	Complexity string
}

// FullName returns the name as errors give it, such as "client|id".
func (c *Command) FullName() string {
	if c.parent != nil {
		return c.parent.Name + "|" + c.Name
	}
	return c.Name
}

func (c *Command) accepts(args int) bool { return args == c.Arity || c.Arity < 0 && args >= -c.Arity }

// Flags say what a command does and when it may run.
type Flags uint32

// The flags up to AllowBusy are Redis's.
const (
	Write    Flags = 1 << iota // may change data
	ReadOnly                   // reads data
	DenyOOM                    // may need more memory
	Admin
	PubSub
	NoScript
	Blocking
	Loading // runs while the node loads its data
	Stale   // runs on a replica that has lost its primary
	Fast
	NoAuth
	NoMulti   // refused in a transaction
	AllowBusy // runs while a script is busy

	Publishes  // is logged or forwarded, though it changes no data
	Immediate  // runs at once in a transaction
	Subscribed // runs on a RESP2 connection that has subscriptions
	Replayable // may stand in a log, as every Write may
	LogOnly    // may stand nowhere else
	Empties    // deletes all keys of a sharded engine
	Brief      // takes as little time as a Fast one, though Redis does not call it that
)

// Keys says which arguments are keys. The zero value says none.
type Keys struct {
	First, Last, Step int // a Last below zero counts from the end
	Counted           int // if not 0, this argument is the number of keys that follow it
	// Extra appends the places of keys that options name. A command with it may read any key.
	Extra func(args [][]byte, places []int) []int
	// Keyword, if set, tells COMMAND that the keys of Extra are the first half of what follows this word.
	Keyword string
	// Channels are routed like keys, and are none.
	Channels bool
}

// KeyAt says that one argument is a key.
func KeyAt(i int) Keys { return Keys{First: i, Last: i, Step: 1} }

// KeyRange says that the arguments from first to last are keys.
func KeyRange(first, last int) Keys { return Keys{First: first, Last: last, Step: 1} }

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
		if n, ok := resp.ParseInt(args[k.Counted]); ok && n < int64(len(args)-k.Counted) {
			for i := range n {
				places = append(places, k.Counted+1+int(i))
			}
		}
	}
	if k.Extra != nil {
		places = k.Extra(args, places)
	}
	return places
}
