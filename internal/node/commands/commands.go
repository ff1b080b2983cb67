package commands

import (
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/status"
)

// anytime are the flags of a command that concerns only its connection.
const anytime = engine.NoScript | engine.Loading | engine.Stale

// Options are what the commands work with. Each family is handed only its share of them.
type Options struct {
	Engine  *engine.Engine
	Config  *config.Config
	Clients *clients.Server
	Access  *clients.Access
	Status  *status.Collector

	Control     Control
	Files       Files
	Replication Replication
	Cluster     Cluster
	Migrator    Migrator
}

// Install adds the commands to the engine. The result is to be called at the start and after each change of options.
func Install(o Options) (configure func()) {
	diagnostics := &diagnostics{engine: o.Engine, config: o.Config, clients: o.Clients, status: o.Status, cluster: o.Cluster}
	users := userEditor{engine: o.Engine, access: o.Access, control: o.Control}
	for _, family := range []interface{ table() []engine.HostCommand }{
		&connectionCommands{engine: o.Engine, config: o.Config, access: o.Access, status: o.Status},
		&clientCommands{engine: o.Engine, clients: o.Clients, access: o.Access, control: o.Control},
		&infoCommand{engine: o.Engine, clients: o.Clients, status: o.Status},
		&serverCommands{config: o.Config, access: o.Access, status: o.Status, control: o.Control, files: o.Files, users: users},
		&replicationCommands{config: o.Config, status: o.Status, node: o.Replication},
		&migrateCommand{status: o.Status, node: o.Migrator},
		&peerCommands{engine: o.Engine, access: o.Access, cluster: o.Cluster},
		&clusterCommands{engine: o.Engine, config: o.Config, cluster: o.Cluster},
		&aclCommands{engine: o.Engine, config: o.Config, clients: o.Clients, access: o.Access, users: users},
		diagnostics,
	} {
		o.Engine.Extend(family.table())
	}
	return diagnostics.observe
}

// BusyRule says what becomes of a request that comes while a script is busy.
func BusyRule(args [][]byte) clients.BusyRule {
	switch name := args[0]; {
	case engine.Is(name, topology.CmdHello), engine.Is(name, "replconf"), engine.Is(name, "psync"),
		engine.Is(name, topology.CmdArchive): // it is another process's
		return clients.Postponed
	case engine.Is(name, "shutdown") && slices.ContainsFunc(args, func(arg []byte) bool { return engine.Is(arg, "nosave") }):
		return clients.Runs
	}
	return clients.AsDeclared
}

// ofConnection puts commands into the ACL category of that name.
func ofConnection(commands []engine.HostCommand) []engine.HostCommand {
	for i := range commands {
		commands[i].ACL = engine.Connection
		ofConnection(commands[i].Subcommands)
	}
	return commands
}
