// Clusterctl forms, grows and shows a slotkv cluster.
package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"github.com/mattn/go-isatty"
	"github.com/redis/go-redis/v9/logging"

	"github.com/slotkv/slotkv/internal/ctl"
	"github.com/slotkv/slotkv/internal/release"
	"github.com/slotkv/slotkv/internal/transfer"
)

type commandLine struct {
	Addr    []string         `default:"${addr}" placeholder:"HOST:PORT" help:"A sentinel, or several with commas between (default: ${default})."`
	Timeout time.Duration    `default:"1m" help:"How long to wait for a sentinel, for nodes, or for a move that stands still."`
	Version kong.VersionFlag `help:"Print the version."`

	Local struct {
		shape
		Spares int    `default:"0" help:"Further nodes with no role, for add-shard."`
		Port   int    `default:"7000" help:"The first node's port. Sentinels listen 20000 above it."`
		Dir    string `default:"data/local" help:"The folder for data and logs."`
	} `cmd:"" help:"Run a cluster on this machine, until Ctrl-C."`

	Create struct {
		shape
		IfNeeded bool `help:"Succeed if the cluster exists already."`
	} `cmd:"" help:"Form the cluster from nodes that have joined."`

	AddShard struct {
		Replicas int `default:"1" help:"Replicas beside the primary."`
	} `cmd:"" help:"Make a shard from nodes that have joined and have no role."`

	Rebalance struct {
		Yes    bool `short:"y" help:"Do not ask."`
		DryRun bool `help:"Show the plan and change nothing."`
	} `cmd:"" help:"Give every shard an equal share of the slots."`

	Status struct {
		JSON  bool `name:"json" help:"Print one line of JSON."`
		Watch bool `help:"Show each change, until Ctrl-C."`
	} `cmd:"" help:"Show the nodes, who owns the slots, and what is wrong."`

	Import struct {
		Files []string `arg:"" optional:"" help:"RDB files, or a folder that backup wrote."`
		From  string   `placeholder:"HOST:PORT" help:"A live server, or any node of a cluster, to copy and then follow until Ctrl-C. It may be a redis:// or rediss:// URL."`
		Once  bool     `help:"With --from, finish as soon as the copy has caught up."`
		Merge bool     `help:"Allow a cluster that has keys. Imported keys replace those of the same name."`
		DB    *int     `placeholder:"N" help:"Copy only this database, into database 0."`
	} `cmd:"" help:"Copy data from Redis, Valkey or a backup into the cluster."`

	Backup struct {
		Dir string `arg:"" help:"A new or empty folder."`
	} `cmd:"" help:"Write one RDB file for each shard, which import restores."`

	Ping struct{} `cmd:"" help:"Succeed if the node or sentinel at --addr answers PING."`

	Completion struct {
		Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
	} `cmd:"" help:"Print what makes a shell complete these commands."`
}

type shape struct {
	Shards   int `default:"3" help:"Number of shards."`
	Replicas int `default:"1" help:"Replicas in each shard, beside its primary."`
}

// Validate is called by kong.
func (l *commandLine) Validate() error {
	if len(l.Addr) == 0 {
		return errors.New("--addr needs a host:port, such as " + ctl.DefaultAddr)
	}
	for i, addr := range l.Addr {
		l.Addr[i] = strings.TrimSpace(addr)
		host, port, _ := net.SplitHostPort(l.Addr[i])
		if number, err := strconv.ParseUint(port, 10, 16); host == "" || err != nil || number == 0 {
			return fmt.Errorf("--addr needs a host:port, such as %s, not %q", ctl.DefaultAddr, addr)
		}
	}
	if l.Timeout <= 0 {
		return errors.New("--timeout must be above zero, such as 30s")
	}
	return nil
}

func (l *commandLine) run(ctx context.Context, command string) error {
	c := &ctl.Ctl{
		Addrs: l.Addr, Timeout: l.Timeout,
		In: os.Stdin, Out: os.Stdout, Err: os.Stderr, Terminal: isatty.IsTerminal(os.Stdout.Fd()),
	}
	switch command {
	case "local":
		if len(l.Addr) > 1 || l.Addr[0] != ctl.DefaultAddr {
			return errors.New("local starts sentinels of its own; choose their ports with --port, not --addr")
		}
		return c.Local(ctx, ctl.LocalOptions{Shape: ctl.Shape(l.Local.shape), Spares: l.Local.Spares, Port: l.Local.Port, Dir: l.Local.Dir})
	case "create":
		return c.Create(ctx, ctl.Shape(l.Create.shape), l.Create.IfNeeded)
	case "add-shard":
		return c.AddShard(ctx, l.AddShard.Replicas)
	case "rebalance":
		return c.Rebalance(ctx, ctl.RebalanceOptions(l.Rebalance))
	case "status":
		return c.Status(ctx, ctl.StatusOptions(l.Status))
	case "completion <shell>":
		_, err := fmt.Println(completionScripts[l.Completion.Shell])
		return err
	case "import", "import <files>":
		return c.Import(ctx, transfer.ImportOptions(l.Import))
	case "backup <dir>":
		return c.Backup(ctx, l.Backup.Dir)
	case "ping":
		return c.Ping(ctx)
	}
	panic("no handler for the command " + command)
}

const description = `Forms, grows and shows a slotkv cluster. For example:

  clusterctl local --spares 2
  clusterctl add-shard && clusterctl rebalance
  clusterctl --addr sentinel1:26379 status --watch
  source <(clusterctl completion bash)`

func newParser(line *commandLine) *kong.Kong {
	return kong.Must(line, kong.Name("clusterctl"), kong.Description(description),
		kong.Vars{"addr": ctl.DefaultAddr, "version": "slotkv " + release.Version}, kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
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
	parsed, err := parser.Parse(os.Args[1:])
	if err != nil {
		parser.Fatalf("%v; see `clusterctl --help`", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second Ctrl-C ends the program at once.
	parser.FatalIfErrorf(line.run(ctx, parsed.Command()))
}
