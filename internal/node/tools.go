package node

import (
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/release"
)

// toolCommands are what operators and their tools ask for, besides INFO and CLIENT.
func (n *node) toolCommands() []engine.HostCommand {
	const admin = engine.Admin | engine.NoScript
	noModules := refuse("ERR MODULE command not allowed: slotkv has no modules, and its filters are built in")
	return []engine.HostCommand{
		n.slowlogCommand(),
		n.latencyCommand(),
		{Name: "monitor", Arity: 1, Flags: admin | anytime, Run: n.monitor, Summary: "Reports each command that runs from now on."},
		{Name: "lolwut", Arity: -1, Flags: engine.Fast | engine.Loading | engine.Stale, Run: lolwut, Syntax: "[VERSION version]",
			Summary: "Draws some slots, and tells the version."},
		{Name: "debug", Arity: -2, Flags: admin | anytime, Syntax: "subcommand [arg ...]", Summary: "Is refused.",
			Run: refuse("ERR DEBUG command not allowed: slotkv has no debugging commands, and no option enables them")},
		{Name: "module", Arity: -2, Summary: "Lists the modules, of which there are none.", Subcommands: []engine.HostCommand{
			{Name: "list", Arity: 2, Flags: admin, Run: moduleList, Summary: "Returns an empty list."},
			{Name: "load", Arity: -3, Flags: admin, Run: noModules, Syntax: "path [arg ...]", Summary: "Is refused."},
			{Name: "loadex", Arity: -3, Flags: admin, Run: noModules, Syntax: "path [arg ...]", Summary: "Is refused."},
			{Name: "unload", Arity: 3, Flags: admin, Run: noModules, Syntax: "name", Summary: "Is refused."},
		}},
	}
}

func refuse(reason engine.Error) func(*engine.Session, [][]byte) error {
	return func(*engine.Session, [][]byte) error { return reason }
}

func moduleList(s *engine.Session, _ [][]byte) error {
	s.Reply.Array(0)
	return nil
}

func lolwut(s *engine.Session, args [][]byte) error {
	if len(args) > 2 && engine.Is(args[1], "version") {
		if _, ok := resp.ParseInt(args[2]); !ok {
			return engine.ErrNotInteger
		}
	}
	s.Reply.Text("+---+---+---+\n| 7 | 7 | 7 |\n+---+---+---+\nslotkv ver. " + release.Version + ", Redis ver. " + redisVersion + "\n")
	return nil
}
