package engine

import (
	"fmt"
	"slices"
	"strings"
)

// An index finds commands by name in any case, without copying the name.
type index struct {
	all     []*Command // by name
	flat    []*Command // those that clients can send, with the subcommands, by their ID in rules
	buckets [1024][]*Command
	renamed []renaming
}

func bucketOf[T string | []byte](name T) int {
	last := len(name) - 1
	return (int(name[0]|0x20)*961 + int(name[last/2]|0x20)*131 + int(name[last]|0x20)*17 + last) & 1023
}

func (x *index) add(family Family) {
	for _, c := range family.Commands {
		c.family = &family
		c.Subcommands = slices.Clone(c.Subcommands)
		if len(c.Subcommands) > 0 {
			c.Subcommands = append(c.Subcommands, Command{
				Name: "help", Arity: 2, Flags: Loading | Stale, ACL: c.ACL.Family(), Run: help,
				Doc: Doc{Summary: "Lists the subcommands.", Complexity: "O(1)"},
			})
		}
		for i := range c.Subcommands {
			c.Subcommands[i].parent = &c
			c.Subcommands[i].family = &family
		}
		x.register(&c)
		x.all = append(x.all, &c)
		x.buckets[bucketOf(c.Name)] = append(x.buckets[bucketOf(c.Name)], &c)
	}
	slices.SortFunc(x.all, func(a, b *Command) int { return strings.Compare(a.Name, b.Name) })
}

// Is reports whether an argument is a word, which must be in lower case, in any case.
func Is(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, c := range arg {
		if c != word[i] && (c-'A' > 'Z'-'A' || c|0x20 != word[i]) {
			return false
		}
	}
	return true
}

// findUnchanged returns the command or subcommand that args name, unless it has been renamed.
func (x *index) findUnchanged(args [][]byte) *Command {
	if len(args[0]) == 0 {
		return nil
	}
	for _, c := range x.buckets[bucketOf(args[0])] {
		if !Is(args[0], c.Name) {
			continue
		}
		if len(c.Subcommands) == 0 {
			return c
		}
		return c.choose(args)
	}
	return nil
}

// choose returns the subcommand that args name, or c if it has no such.
func (c *Command) choose(args [][]byte) *Command {
	for i := range c.Subcommands {
		if len(args) > 1 && Is(args[1], c.Subcommands[i].Name) {
			return &c.Subcommands[i]
		}
	}
	return c
}

// Check returns why args, for which Call.Lookup gave c, cannot be run.
func Check(c *Command, args [][]byte) error {
	const quoted = 128 // bytes of the request that an error repeats
	switch {
	case c == nil:
		var some []byte
		for i := 1; i < len(args) && len(some) < quoted; i++ {
			some = fmt.Appendf(some, "'%s' ", clip(args[i], quoted-len(some)))
		}
		return Errorf("ERR unknown command '%s', with args beginning with: %s%s", clip(args[0], quoted), some, explainLack(clip(args[0], quoted)))
	case len(c.Subcommands) > 0 && len(args) > 1:
		return Errorf("ERR unknown subcommand '%s'. Try %s HELP.", clip(args[1], quoted), strings.ToUpper(c.Name))
	case !c.accepts(len(args)):
		return c.WrongArity()
	}
	return nil
}

func clip(text []byte, limit int) []byte { return text[:min(len(text), limit)] }

// WrongArity returns the error for a wrong number of arguments.
func (c *Command) WrongArity() error {
	return Errorf("ERR wrong number of arguments for '%s' command", c.FullName())
}

func help(c *Call) error {
	parent := c.Command.parent
	c.Reply.Array(1 + 2*len(parent.Subcommands))
	c.Reply.Status(strings.ToUpper(parent.Name) + " takes these subcommands:")
	for _, sub := range parent.Subcommands {
		c.Reply.Status(strings.TrimSpace(strings.ToUpper(sub.Name) + " " + sub.Doc.Syntax))
		c.Reply.Status("    " + sub.Doc.Summary)
	}
	return nil
}
