package engine

import (
	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// A Command is declared once. Arity checks, routing, permissions, refusals, COMMAND and the reference derive from it.
type Command struct {
	Name  string // in lower case
	Arity int    // arguments, the name included; -n means n or more
	Flags Flags
	Keys  Keys
	ACL   Category // the family; the categories that follow from Flags are implied
	Tips  Tips
	Doc   Doc
	// Member, if not 0, is the argument that is usually looked up in the first key's value. It is a hint for Prepare.
	Member int
	// Run returns an error only before it has changed anything. The error replaces what it has replied.
	Run func(*Call) error
	// Demands, if set, gives the flags by which a request is admitted, in place of Flags.
	Demands func(args [][]byte) Flags
	// NarrowUse, if set, returns the use of a request that does less to its keys than Keys says, and otherwise 0.
	NarrowUse func(args [][]byte) KeyUse
	// DBArgs, if set, returns the places of the arguments that name databases.
	DBArgs func(args [][]byte) []int
	// Subcommands are chosen by the second argument. Run, if there is one, serves a call without it.
	Subcommands []Command

	channels channelArgs

	family *Family
	parent *Command
	stats  callStats
	rules  *acl.Command
}

// A Family is a set of commands, with the type of value that they bring, if any.
type Family struct {
	Commands []Command
	Type     *keyspace.ValueType
	// Category and Group are for a family that Redis has no Category for. They name its ACL category and its
	// group in COMMAND DOCS, and its commands leave ACL unset.
	Category, Group string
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
	Empties    // deletes all keys of the selected database
	AllDBs     // works on every database, not only the selected
	Brief      // takes as little time as a Fast one, though Redis does not call it that
	Touches    // counts as a use of its keys even under CLIENT NO-TOUCH
	// KeepsCaching is for a command with subcommands. They leave CLIENT CACHING in force for the next command.
	KeepsCaching
	// Unrouted is for Demands. Any node serves the request, though it has an argument in the place of a key.
	Unrouted

	selects          // SELECT
	opensTransaction // MULTI
	runsTransaction  // EXEC
)

// Tips tell a cluster client where to send a command that concerns several nodes, and how to merge the
// replies. A command has at most one policy of each kind.
type Tips uint16

// The request policies, and then the response policies.
const (
	AllNodes Tips = 1 << iota
	AllShards
	MultiShard
	SpecialRequest

	OneSucceeded
	AllSucceeded
	AggLogicalAnd
	AggMin
	AggSum
	SpecialResponse
)

// Names returns the tips as COMMAND gives them.
func (t Tips) Names() []string {
	const request, response = "request_policy:", "response_policy:"
	return bitNames(uint32(t), request+"all_nodes", request+"all_shards", request+"multi_shard", request+"special",
		response+"one_succeeded", response+"all_succeeded", response+"agg_logical_and", response+"agg_min",
		response+"agg_sum", response+"special")
}

// bitNames returns the names of the bits that are set. The first name is that of the lowest bit.
func bitNames(bits uint32, names ...string) (set []string) {
	for i, name := range names {
		if bits&(1<<i) != 0 {
			set = append(set, name)
		}
	}
	return set
}

// channelArgs says which arguments of a pub/sub command an ACL's channel permissions apply to.
type channelArgs uint8

const (
	noChannel channelArgs = iota
	firstChannel
	allChannels
	allPatterns
)
