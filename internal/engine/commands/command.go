package commands

import (
	"bytes"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/glob"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// commandCommand describes the engine's table of commands, which includes the host's.
func commandCommand() engine.Command {
	sub := func(name string, arity int, run func(*engine.Call) error, about engine.Doc) engine.Command {
		return engine.Command{Name: name, Arity: arity, Flags: engine.Loading | engine.Stale, ACL: engine.Connection, Run: run, Doc: about}
	}
	command := sub("command", -1, commandInfo, doc("", "Describes all commands to a program.", "O(commands)"))
	command.Subcommands = []engine.Command{
		sub("count", 2, commandCount, doc("", "Returns the number of commands.", "O(commands)")),
		sub("info", -2, commandInfo, doc("[name ...]", "Returns the arity, flags and keys of commands.", "O(commands)")),
		sub("docs", -2, commandDocs, doc("[name ...]", "Returns the summary and syntax of commands.", "O(commands)")),
		sub("list", -2, commandList, doc("[FILTERBY <MODULE name | ACLCAT category | PATTERN pattern>]",
			"Returns the names of commands and subcommands.", "O(commands)")),
		sub("getkeys", -3, commandGetKeys, doc("command [arg ...]", "Returns the keys in a request.", "O(arguments)")),
		sub("getkeysandflags", -3, commandGetKeysAndFlags, doc("command [arg ...]",
			"Is GETKEYS, and says what the command does to each key.", "O(arguments)")),
	}
	return command
}

// offered returns a command if clients may use it, and otherwise nil.
func offered(command *engine.Command) *engine.Command {
	if command == nil || command.Flags&engine.LogOnly != 0 {
		return nil
	}
	return command
}

func offeredCommands(c *engine.Call) []*engine.Command {
	return slices.DeleteFunc(slices.Clone(c.Commands()), func(command *engine.Command) bool { return offered(command) == nil })
}

// namedCommands returns the command, or nil, for each name after the subcommand. No names mean all commands.
func namedCommands(c *engine.Call) (commands []*engine.Command) {
	if len(c.Args) <= 2 {
		return offeredCommands(c)
	}
	for _, name := range c.Args[2:] {
		command := offered(c.Lookup(bytes.SplitN(name, []byte("|"), 2)))
		if command != nil && bytes.Contains(name, []byte("|")) != strings.Contains(command.FullName(), "|") { // no such subcommand
			command = nil
		}
		commands = append(commands, command)
	}
	return commands
}

// COMMAND COUNT
func commandCount(c *engine.Call) error {
	c.Reply.Count(len(offeredCommands(c)))
	return nil
}

// COMMAND, COMMAND INFO [name ...]
func commandInfo(c *engine.Call) error {
	commands := namedCommands(c)
	c.Reply.Array(len(commands))
	return describeEach(c, commands, writeCommandInfo)
}

// COMMAND DOCS [name ...]
func commandDocs(c *engine.Call) error {
	commands := slices.DeleteFunc(namedCommands(c), func(command *engine.Command) bool { return command == nil })
	c.Reply.Map(len(commands))
	return describeEach(c, commands, writeCommandDocs)
}

func describeEach(c *engine.Call, commands []*engine.Command, describe func(*resp.Writer, *engine.Command)) error {
	for _, command := range commands {
		switch {
		case c.ReplyTooLong():
			return engine.ErrLongReply
		case command == nil:
			c.Reply.Null()
		default:
			describe(c.Reply, command)
		}
	}
	return nil
}

// COMMAND LIST [FILTERBY MODULE name | ACLCAT category | PATTERN pattern]
func commandList(c *engine.Call) error {
	wanted, err := parseCommandFilter(c.Args[2:])
	if err != nil {
		return err
	}
	var names []string
	add := func(command *engine.Command) {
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

func parseCommandFilter(args [][]byte) (func(*engine.Command) bool, error) {
	if len(args) == 0 {
		return func(*engine.Command) bool { return true }, nil
	}
	if len(args) != 3 || !engine.Is(args[0], "filterby") {
		return nil, engine.ErrSyntax
	}
	switch text := bytes.ToLower(args[2]); {
	case engine.Is(args[1], "module"): // the filters are built in, and stand for the module bf
		return func(command *engine.Command) bool {
			return string(text) == "bf" && (command.Group() == "bf" || command.Group() == "cf")
		}, nil
	case engine.Is(args[1], "aclcat"):
		category := "@" + string(text)
		return func(command *engine.Command) bool { return slices.Contains(categoriesOf(command), category) }, nil
	case engine.Is(args[1], "pattern"):
		return func(command *engine.Command) bool { return glob.Match(text, []byte(command.FullName())) }, nil
	}
	return nil, engine.ErrSyntax
}

// COMMAND GETKEYS command [arg ...]
func commandGetKeys(c *engine.Call) error { return replyKeysOfRequest(c, false) }

// COMMAND GETKEYSANDFLAGS command [arg ...]
func commandGetKeysAndFlags(c *engine.Call) error { return replyKeysOfRequest(c, true) }

func replyKeysOfRequest(c *engine.Call, withFlags bool) error {
	args := c.Args[2:]
	command := offered(c.Lookup(args))
	switch {
	case command == nil || len(command.Subcommands) > 0 && len(args) > 1:
		return engine.Error("ERR Invalid command specified")
	case command.Keys.Channels || !command.Keys.Any():
		return engine.Error("ERR The command has no key arguments")
	case engine.Check(command, args) != nil:
		return engine.Error("ERR Invalid number of arguments specified for command")
	}
	counted := engine.Keys{Counted: command.Keys.Counted, Step: command.Keys.Step}
	if counted.Counted > 0 && command.ACL.Family() != engine.Scripting && len(counted.Places(args, nil)) == 0 {
		return engine.Error("ERR Invalid arguments specified for command")
	}
	places := command.Keys.Places(args, nil)
	c.Reply.Array(len(places))
	for nth, i := range places {
		if withFlags {
			c.Reply.Array(2)
		}
		c.Reply.Bulk(args[i])
		if withFlags {
			writeStatusSet(c.Reply, command.KeyUse(args, nth).Names())
		}
	}
	return nil
}
