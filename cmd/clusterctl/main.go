// Clusterctl forms, changes and shows a slotkv cluster.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/mattn/go-isatty"
	"github.com/redis/go-redis/v9/logging"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/cli"
	"github.com/slotkv/slotkv/internal/admin/importer"
	"github.com/slotkv/slotkv/internal/admin/local"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/release"
	"github.com/slotkv/slotkv/pkg/slots"
)

type commandLine struct {
	Addr    []string         `default:"${addr}" placeholder:"HOST:PORT" help:"A sentinel, or several with commas between (default: ${default})."`
	Timeout time.Duration    `default:"1m" help:"How long to wait for a sentinel, for nodes, or for a move that stands still."`
	Version kong.VersionFlag `help:"Print the version."`
	Access  access           `embed:"" group:"Access"`

	Local struct {
		shape
		Spares   int    `default:"0" help:"Further nodes with no role, for add-shard."`
		HTTPPort int    `name:"http-port" placeholder:"PORT" help:"Serve metrics from this port on, the sentinels first."`
		Port     int    `default:"7000" help:"The first node's port. Sentinels listen 20000 above it."`
		Dir      string `default:"data/local" help:"The folder for data and logs."`

		NoConsole bool `help:"Do not serve the console, which listens 80 above --port, or on a free port if that is taken."`
	} `cmd:"" help:"Run a cluster on this machine, until Ctrl-C."`

	Create struct {
		shape
		IfNeeded bool `help:"Succeed if the cluster exists already."`
	} `cmd:"" help:"Form the cluster from nodes that have joined."`

	Reshape reshape `cmd:"" help:"Form, grow or shrink the cluster until it has a given shape on given nodes."`

	AddShard struct {
		Replicas int `default:"1" help:"Replicas beside the primary."`
	} `cmd:"" help:"Make a shard from nodes that have joined and have no role."`

	RemoveShard struct {
		Shard topology.ShardID `arg:"" help:"The shard's number."`
		consent
	} `cmd:"" help:"Move a shard's slots to the others, and make spares of its nodes."`

	AddReplica struct {
		Shard topology.ShardID `arg:"" optional:"" help:"The shard's number, if there are several."`
		Node  string           `placeholder:"NODE" help:"The spare's address or id (default: the best placed)."`
	} `cmd:"" help:"Give a shard a replica, from the nodes that have no role."`

	RemoveNode struct {
		Node string `arg:"" help:"Its address or id."`
	} `cmd:"" help:"Take a node, or a sentinel that is down, out of the cluster."`

	Failover struct {
		Shard          topology.ShardID `arg:"" optional:"" help:"The shard's number, if there are several and --to does not tell."`
		To             string           `placeholder:"NODE" help:"The address or id of the replica that takes over."`
		AcceptDataLoss bool             `help:"If the shard waits for nodes that are down, promote the best that is up, though it may lack writes."`
	} `cmd:"" help:"Hand a shard over to one of its replicas."`

	Rebalance struct {
		By     admin.Measure                `enum:"slots,memory,load" default:"slots" help:"What to even out: slots, memory or load."`
		Window time.Duration                `placeholder:"10s" help:"How long --by load measures."`
		Weight map[topology.ShardID]float64 `mapsep:"," placeholder:"SHARD=WEIGHT" help:"Make a shard's share larger or smaller than 1. With 0 it gets nothing. It is remembered."`
		Reset  bool                         `help:"Forget the weights, and which slots were moved by hand."`
		consent
	} `cmd:"" help:"Give every shard its share of the slots, and spread the primaries over the hosts."`

	Move struct {
		Slots slots.Set        `required:"" placeholder:"0-99,512" help:"The slots."`
		To    topology.ShardID `required:"" placeholder:"SHARD" help:"The shard that gets them."`
		consent
	} `cmd:"" help:"Give some slots to a shard, where rebalance leaves them."`

	Drain struct {
		Place string `arg:"" name:"host-or-node" help:"A host, or a node's address or id."`
		consent
	} `cmd:"" help:"Hand over the primaries of a host or node, before maintenance."`

	Undrain struct {
		Place string `arg:"" name:"host-or-node" help:"What was drained."`
	} `cmd:"" help:"Let a host or node have primaries again."`

	Config struct {
		Get struct {
			Name string `arg:"" optional:"" help:"The option (default: all that are set anywhere)."`
		} `cmd:"" help:"Show the cluster's options, and the values at the nodes."`
		Set struct {
			Name  string `arg:"" help:"The option."`
			Value string `arg:"" help:"Its value. Quote one that has spaces."`
		} `cmd:"" help:"Set an option on all nodes, present and future."`
		Unset struct {
			Name string `arg:"" help:"The option."`
		} `cmd:"" help:"Leave an option to each node's own file and flags."`
	} `cmd:"" help:"Show and set options for the whole cluster."`

	Function struct {
		Load struct {
			File string `arg:"" help:"A library, whose first line is as in: #!lua name=mylib"`
		} `cmd:"" help:"Put a library on every shard, in place of one of the same name."`
		List   struct{} `cmd:"" help:"Show the libraries, and which shards have them."`
		Delete struct {
			Name string `arg:"" help:"The library's name."`
		} `cmd:"" help:"Remove a library from every shard."`
	} `cmd:"" help:"Manage function libraries on every shard."`

	Status output   `cmd:"" help:"Show the nodes, who owns the slots, and what is wrong."`
	Events output   `cmd:"" help:"Show what the sentinels have decided, and why."`
	Top    top      `cmd:"" help:"Show the hottest slots and keys, and the biggest keys."`
	Check  struct{} `cmd:"" help:"Succeed if nothing is wrong."`

	Console consoleFlags `cmd:"" help:"Serve a web page that shows the cluster and runs operations, until Ctrl-C."`

	Acknowledge struct{} `cmd:"" help:"Clear the warning of a loss, or of an import that did not finish."`

	Recover recoverFlags `cmd:"" help:"Have blank or outdated sentinels take the map, users and options from the nodes."`

	Import struct {
		Files []string         `arg:"" optional:"" help:"RDB files, AOFs, or a folder that backup wrote."`
		From  string           `placeholder:"HOST:PORT" help:"A live server, or any node of a cluster, to copy and then follow until Ctrl-C. It may be a redis:// or rediss:// URL."`
		Once  bool             `help:"With --from, finish as soon as the copy has caught up."`
		Merge bool             `help:"Allow a cluster that has keys. Imported keys replace those of the same name."`
		DB    *int             `placeholder:"N" help:"Copy only this database, into database 0."`
		Shard topology.ShardID `placeholder:"N" help:"Copy from the files only the slots that this shard owns now."`

		DryRun   bool   `help:"Read the source, list what would not come over, and write nothing."`
		FromCA   string `name:"from-tls-ca-cert-file" placeholder:"PATH" help:"The authorities of a source behind TLS (default: the system's). It and the next two imply TLS."`
		FromCert string `name:"from-tls-cert-file" placeholder:"PATH" help:"A certificate to show the source."`
		FromKey  string `name:"from-tls-key-file" placeholder:"PATH" help:"Its key."`
	} `cmd:"" help:"Copy data from Redis, Valkey or a backup into the cluster."`

	Backup  placeArgument  `cmd:"" help:"Write one RDB file for each shard, and a manifest."`
	Archive archiveCommand `cmd:"" help:"Keep snapshots and every write in a folder or bucket, until stopped."`
	Restore restoreCommand `cmd:"" help:"Fill the cluster, or one shard, from a backup or an archive."`
	Verify  placeArgument  `cmd:"" help:"Read a whole backup or archive, and say which moments can be restored."`

	Ping struct{} `cmd:"" help:"Succeed if the node or sentinel at --addr answers PING."`

	Completion struct {
		Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
	} `cmd:"" help:"Print what makes a shell complete these commands."`
}

type shape struct {
	Shards    *int   `placeholder:"3" help:"Number of shards."`
	Replicas  int    `default:"1" help:"Replicas in each shard, beside its primary."`
	Unsharded bool   `help:"Make one primary with its replicas, which behave like Redis with Sentinel."`
	Name      string `placeholder:"mymaster" help:"The name by which clients of an unsharded cluster ask the sentinels."`
	Cache     bool   `help:"Let a shard that has lost its data go on without it."`
}

// Validate is called by kong.
func (s shape) Validate() error {
	if s.Name != "" && !s.Unsharded {
		return errors.New("--name needs --unsharded")
	}
	return nil
}

func (s shape) resolve() admin.Shape {
	resolved := admin.Shape{Shards: 3, Replicas: s.Replicas, Mode: topology.Mode{Cache: s.Cache}}
	if s.Unsharded {
		resolved.Shards = 1
		resolved.Name = cmp.Or(s.Name, "mymaster")
	}
	if s.Shards != nil {
		resolved.Shards = *s.Shards
	}
	return resolved
}

type consent struct {
	Yes    bool `short:"y" help:"Do not ask."`
	DryRun bool `help:"Show the plan and change nothing."`
}

type output struct {
	JSON  bool `name:"json" help:"Print lines of JSON."`
	Watch bool `help:"Show each change, until Ctrl-C."`
}

// Validate is called by kong.
func (l *commandLine) Validate() error {
	if len(l.Addr) == 0 {
		return errors.New("--addr needs a host:port, such as " + local.DefaultAddr)
	}
	for i, addr := range l.Addr {
		l.Addr[i] = strings.TrimSpace(addr)
		host, port, _ := net.SplitHostPort(l.Addr[i])
		if number, err := strconv.ParseUint(port, 10, 16); host == "" || err != nil || number == 0 {
			return fmt.Errorf("--addr needs a host:port, such as %s, not %q", local.DefaultAddr, addr)
		}
	}
	if l.Timeout <= 0 {
		return errors.New("--timeout must be above zero, such as 30s")
	}
	return nil
}

func (l *commandLine) run(ctx context.Context, command string) error {
	access, err := l.Access.resolve()
	if err != nil {
		return err
	}
	if command == "console" || command == "archive <place>" {
		followFiles(ctx, access)
	}
	c := &cli.CLI{
		Admin: &admin.Client{Addrs: l.Addr, Access: access, Timeout: l.Timeout},
		In:    os.Stdin, Out: os.Stdout, Err: os.Stderr, Terminal: isatty.IsTerminal(os.Stdout.Fd()),
	}
	c.Admin.OnProgress = c.ShowProgress
	switch command {
	case "local":
		if len(l.Addr) > 1 || l.Addr[0] != local.DefaultAddr {
			return errors.New("local starts sentinels of its own; choose their ports with --port, not --addr")
		}
		if err := passOn(access); err != nil {
			return err
		}
		return c.Local(ctx, local.Options{Shape: l.Local.resolve(), Spares: l.Local.Spares, Port: l.Local.Port, HTTPPort: l.Local.HTTPPort, Dir: l.Local.Dir, Console: !l.Local.NoConsole})
	case "create":
		return c.Create(ctx, l.Create.resolve(), l.Create.IfNeeded)
	case "reshape":
		return l.Reshape.run(ctx, c)
	case "add-shard":
		return c.AddShard(ctx, l.AddShard.Replicas)
	case "rebalance":
		options := admin.RebalanceOptions{By: l.Rebalance.By, Window: l.Rebalance.Window, Weights: l.Rebalance.Weight, Reset: l.Rebalance.Reset}
		return c.Rebalance(ctx, options, cli.Consent(l.Rebalance.consent))
	case "drain <host-or-node>":
		return c.Drain(ctx, l.Drain.Place, cli.Consent(l.Drain.consent))
	case "undrain <host-or-node>":
		return c.Undrain(ctx, l.Undrain.Place)
	case "config get", "config get <name>":
		return c.ConfigGet(ctx, l.Config.Get.Name)
	case "config set <name> <value>":
		return c.ConfigSet(ctx, l.Config.Set.Name, &l.Config.Set.Value)
	case "config unset <name>":
		return c.ConfigSet(ctx, l.Config.Unset.Name, nil)
	case "function load <file>":
		return c.FunctionLoad(ctx, l.Function.Load.File)
	case "function list":
		return c.FunctionList(ctx)
	case "function delete <name>":
		return c.FunctionDelete(ctx, l.Function.Delete.Name)
	case "move":
		return c.Move(ctx, l.Move.Slots, l.Move.To, cli.Consent(l.Move.consent))
	case "remove-shard <shard>":
		return c.RemoveShard(ctx, l.RemoveShard.Shard, cli.Consent(l.RemoveShard.consent))
	case "add-replica", "add-replica <shard>":
		return c.AddReplica(ctx, l.AddReplica.Shard, l.AddReplica.Node)
	case "remove-node <node>":
		return c.RemoveNode(ctx, l.RemoveNode.Node)
	case "failover", "failover <shard>":
		return c.Failover(ctx, admin.FailoverOptions(l.Failover))
	case "events":
		return c.Events(ctx, cli.StatusOptions(l.Events))
	case "console":
		return l.Console.run(ctx, c)
	case "top":
		return c.Top(ctx, cli.TopOptions(l.Top))
	case "check":
		return c.Check(ctx)
	case "acknowledge":
		return c.Acknowledge(ctx)
	case "recover":
		return c.Recover(ctx, l.Recover.AcceptDataLoss, cli.Consent(l.Recover.consent))
	case "status":
		return c.Status(ctx, cli.StatusOptions(l.Status))
	case "completion <shell>":
		_, err := fmt.Println(completionScripts[l.Completion.Shell])
		return err
	case "import", "import <files>":
		return c.Import(ctx, importer.Options(l.Import))
	case "backup <place>":
		return c.Backup(ctx, l.Backup.Place)
	case "archive <place>":
		return l.Archive.run(ctx, c)
	case "restore <place>":
		return l.Restore.run(ctx, c)
	case "verify <place>":
		return c.Verify(ctx, l.Verify.Place)
	case "ping":
		return c.Ping(ctx)
	}
	panic("no handler for the command " + command)
}

const description = `Forms, changes and shows a slotkv cluster. For example:

  clusterctl local --spares 2
  clusterctl add-shard && clusterctl rebalance
  clusterctl --addr sentinel1:26379 status --watch
  source <(clusterctl completion bash)`

func newParser(line *commandLine) *kong.Kong {
	return kong.Must(line, kong.Name("clusterctl"), kong.Description(description),
		kong.Vars{"addr": local.DefaultAddr, "version": "slotkv " + release.Version}, kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
}

// shieldNegative keeps the value in "config set NAME -1" from being taken for a flag.
func shieldNegative(args []string) []string {
	at := slices.Index(args, "set") + 2
	if at < 2 || at >= len(args) || slices.Contains(args, "--") {
		return args
	}
	if number, err := strconv.ParseInt(args[at], 10, 64); err != nil || number >= 0 {
		return args
	}
	return slices.Concat(args[:at], args[at+1:], []string{"--", args[at]})
}

func main() {
	logging.Disable() // go-redis would log each failed dial.
	var line commandLine
	parser := newParser(&line)
	if typed, completing := os.LookupEnv(completionLine); completing {
		for _, offer := range complete(parser.Model, typed) {
			fmt.Println(offer)
		}
		return
	}
	parsed, err := parser.Parse(shieldNegative(os.Args[1:]))
	if err != nil {
		parser.Fatalf("%v; see `clusterctl --help`", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the program at once.
	parser.FatalIfErrorf(line.run(ctx, parsed.Command()))
}
