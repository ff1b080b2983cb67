package engine

import "cmp"

// A Category is one of Redis's ACL categories that name a family of commands. Other families declare theirs in Family.
type Category uint8

// The families.
const (
	NoCategory Category = iota
	Keyspace
	String
	Bitmap
	Hash
	List
	Set
	SortedSet
	HyperLogLog
	Geo
	Stream
	Connection
	Transaction
	Scripting

	AnyCollection  Category = 1 << 5 // may be added to List, for a command that takes a set or a sorted set too
	Administrative Category = 1 << 6 // may be added to a family, for a command without the flag Admin
	Dangerous      Category = 1 << 7 // may be added to a family
)

// Family returns the category without what was added to it.
func (c Category) Family() Category { return c &^ (AnyCollection | Administrative | Dangerous) }

// Categories returns the names of a command's ACL categories, in Redis's order.
func (c *Command) Categories() (names []string) {
	family := c.ACL.Family()
	if len(c.Subcommands) > 0 && c.Arity != -1 { // it never runs itself
		return []string{"slow"}
	}
	has := func(flag Flags) bool { return c.Flags&flag != 0 }
	anyCollection := c.ACL&AnyCollection != 0
	for _, category := range []struct {
		name    string
		applies bool
	}{
		{"keyspace", family == Keyspace}, {"read", has(ReadOnly) && family != Scripting}, {"write", has(Write)},
		{"set", family == Set || anyCollection}, {"sortedset", family == SortedSet || anyCollection}, {"list", family == List},
		{"hash", family == Hash}, {"string", family == String}, {"bitmap", family == Bitmap},
		{"hyperloglog", family == HyperLogLog}, {"geo", family == Geo}, {"stream", family == Stream},
		{"pubsub", has(PubSub)}, {"admin", has(Admin) || c.ACL&Administrative != 0}, {"fast", has(Fast)}, {"slow", !has(Fast)},
		{"blocking", has(Blocking)}, {"dangerous", has(Admin) || c.ACL&(Administrative|Dangerous) != 0},
		{"connection", family == Connection}, {"transaction", family == Transaction}, {"scripting", family == Scripting},
		{c.family.Category, c.family.Category != ""},
	} {
		if category.applies {
			names = append(names, category.name)
		}
	}
	return names
}

var groupNames = map[Category]string{
	NoCategory: "server", Keyspace: "generic", String: "string", Bitmap: "bitmap", Hash: "hash", List: "list", Set: "set",
	SortedSet: "sorted-set", HyperLogLog: "hyperloglog", Geo: "geo", Stream: "stream", Connection: "connection",
	Transaction: "transactions", Scripting: "scripting",
}

// Group returns a command's group in COMMAND DOCS.
func (c *Command) Group() string {
	if c.Flags&PubSub != 0 {
		return "pubsub"
	}
	return cmp.Or(c.family.Group, groupNames[c.ACL.Family()])
}
