package commands

import (
	"bytes"
	"slices"

	"github.com/slotkv/slotkv/internal/glob"
	"github.com/slotkv/slotkv/internal/resp"
	"github.com/slotkv/slotkv/pkg/engine/internal/core"
)

// commandCommand describes the engine's table of commands, which includes the host's.
func commandCommand() core.Command {
	sub := func(name string, arity int, run func(*core.Call) error, about core.Doc) core.Command {
		return core.Command{Name: name, Arity: arity, Flags: core.Loading | core.Stale, ACL: core.Connection, Run: run, Doc: about}
	}
	command := sub("command", -1, commandInfo, doc("", "Describes all commands to a program.", "O(commands)"))
	command.Subcommands = []core.Command{
		sub("count", 2, commandCount, doc("", "Returns the number of commands.", "O(commands)")),
		sub("info", -2, commandInfo, doc("[name ...]", "Returns the arity, flags and keys of commands.", "O(commands)")),
		sub("docs", -2, commandDocs, doc("[name ...]", "Returns the summary and syntax of commands.", "O(commands)")),
		sub("list", -2, commandList, doc("[FILTERBY <MODULE name | ACLCAT category | PATTERN pattern>]",
			"Returns the names of commands and subcommands.", "O(commands)")),
		sub("getkeys", -3, commandGetKeys, doc("command [arg ...]", "Returns the keys in a request.", "O(arguments)")),
		sub("getkeysandflags", -3, commandGetKeys, doc("command [arg ...]",
			"Is GETKEYS, and says what the command does to each key.", "O(arguments)")),
	}
	return command
}

// offered returns a command if clients may use it, and otherwise nil.
func offered(command *core.Command) *core.Command {
	if command == nil || command.Flags&core.LogOnly != 0 {
		return nil
	}
	return command
}

func offeredCommands(c *core.Call) []*core.Command {
	return slices.DeleteFunc(slices.Clone(c.Commands()), func(command *core.Command) bool { return offered(command) == nil })
}

// namedCommands returns the command, or nil, for each name after the subcommand. No names mean all commands.
func namedCommands(c *core.Call) (commands []*core.Command) {
	if len(c.Args) <= 2 {
		return offeredCommands(c)
	}
	for _, name := range c.Args[2:] {
		command := offered(c.Lookup(bytes.SplitN(name, []byte("|"), 2)))
		if command != nil && !core.Is(name, command.FullName()) {
			command = nil
		}
		commands = append(commands, command)
	}
	return commands
}

// COMMAND COUNT
func commandCount(c *core.Call) error {
	c.Reply.Count(len(offeredCommands(c)))
	return nil
}

// COMMAND, COMMAND INFO [name ...]
func commandInfo(c *core.Call) error {
	commands := namedCommands(c)
	c.Reply.Array(len(commands))
	return describeEach(c, commands, writeCommandInfo)
}

// COMMAND DOCS [name ...]
func commandDocs(c *core.Call) error {
	commands := slices.DeleteFunc(namedCommands(c), func(command *core.Command) bool { return command == nil })
	c.Reply.Map(len(commands))
	return describeEach(c, commands, writeCommandDocs)
}

func describeEach(c *core.Call, commands []*core.Command, describe func(*resp.Writer, *core.Command)) error {
	for _, command := range commands {
		switch {
		case c.ReplyTooLong():
			return core.ErrLongReply
		case command == nil:
			c.Reply.Null()
		default:
			describe(c.Reply, command)
		}
	}
	return nil
}

// COMMAND LIST [FILTERBY MODULE name | ACLCAT category | PATTERN pattern]
func commandList(c *core.Call) error {
	wanted, err := parseCommandFilter(c.Args[2:])
	if err != nil {
		return err
	}
	var names []string
	add := func(command *core.Command) {
		if wanted(command) {
			names = append(names, command.FullName())
		}
	}
	for _, command := range offeredCommands(c) {
		add(command)
		for i := range command.Subcommands {
			add(&command.Subcommands[i])
		}
	}
	c.Reply.Strings(names...)
	return nil
}

func parseCommandFilter(args [][]byte) (func(*core.Command) bool, error) {
	if len(args) == 0 {
		return func(*core.Command) bool { return true }, nil
	}
	if len(args) != 3 || !core.Is(args[0], "filterby") {
		return nil, core.ErrSyntax
	}
	switch text := bytes.ToLower(args[2]); {
	case core.Is(args[1], "module"): // every command is built in
		return func(*core.Command) bool { return false }, nil
	case core.Is(args[1], "aclcat"):
		category := "@" + string(text)
		return func(command *core.Command) bool { return slices.Contains(categoriesOf(command), category) }, nil
	case core.Is(args[1], "pattern"):
		return func(command *core.Command) bool { return glob.Match(text, []byte(command.FullName())) }, nil
	}
	return nil, core.ErrSyntax
}

// COMMAND GETKEYS command [arg ...], and likewise GETKEYSANDFLAGS
func commandGetKeys(c *core.Call) error {
	args := c.Args[2:]
	command := offered(c.Lookup(args))
	switch {
	case command == nil || len(command.Subcommands) > 0 && len(args) > 1:
		return core.Error("ERR Invalid command specified")
	case command.Keys.Channels || !command.Keys.Any():
		return core.Error("ERR The command has no key arguments")
	case core.Check(command, args) != nil:
		return core.Error("ERR Invalid number of arguments specified for command")
	}
	counted := core.Keys{Counted: command.Keys.Counted}
	if counted.Counted > 0 && command.ACL.Family() != core.Scripting && len(counted.Places(args, nil)) == 0 {
		return core.Error("ERR Invalid arguments specified for command")
	}
	places, withFlags := command.Keys.Places(args, nil), c.Command.Name == "getkeysandflags"
	c.Reply.Array(len(places))
	for nth, i := range places {
		if withFlags {
			c.Reply.Array(2)
		}
		if c.Reply.Bulk(args[i]); withFlags {
			writeStatusSet(c.Reply, command.KeyUse(args, nth).Flags)
		}
	}
	return nil
}
