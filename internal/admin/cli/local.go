package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/console"
	"github.com/slotkv/slotkv/internal/admin/local"
)

// Local runs a cluster of real processes on loopback until ctx ends.
func (c *CLI) Local(ctx context.Context, options local.Options) error {
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return local.Run(ctx, c.Admin, options, func(progress local.Progress) {
		switch p := progress.(type) {
		case local.Starting:
			c.printf("Starting %s and %s in %s\n", admin.Count(p.Sentinels, "sentinel"), admin.Count(p.Nodes, "node"), p.Dir)
		case local.Ready:
			if !p.Existed {
				c.printCreated(options.Shape)
			}
			c.printf("%s", localUsage(options, p, c.startConsole(ctx, options, &serving)))
		case local.Exited:
			fmt.Fprintf(c.Err, "%s\nThe others carry on. To start it again:\n  %s\n", p.How, p.Restart)
		case local.Stopping:
			c.printf("Stopping. The data stays in %s.\n", p.Dir)
		case local.StopFailed:
			fmt.Fprintf(c.Err, "Warning: %s\n", p.How)
		}
	})
}

// startConsole returns the console's address, or "" if there is none. The cluster does not depend on it.
func (c *CLI) startConsole(ctx context.Context, options local.Options, serving *sync.WaitGroup) string {
	if !options.Console {
		return ""
	}
	warn := func(err error) {
		if err != nil {
			fmt.Fprintf(c.Err, "Warning: there is no console: %v\n", err)
		}
	}
	server, err := console.Listen(c.Admin, console.Options{Listen: options.ConsoleAddr(), AnyPort: true})
	if err != nil {
		warn(err)
		return ""
	}
	serving.Go(func() { warn(server.Serve(ctx)) })
	return server.URL
}

func localUsage(options local.Options, ready local.Ready, consoleURL string) string {
	var out strings.Builder
	table := newTable(&out)
	fmt.Fprintln(table, "\nPROCESS\tADDRESS\tPID")
	for _, p := range slices.Concat(ready.Sentinels, ready.Nodes) {
		fmt.Fprintf(table, "%s\t%s\t%d\n", p.Name, p.Addr, p.PID)
	}
	ctl := local.ShellWord(os.Args[0])
	if ready.Sentinels[0].Addr != local.DefaultAddr {
		ctl += " --addr " + ready.Sentinels[0].Addr
	}
	if options.Sharded() {
		fmt.Fprintf(table, "\nUse it:\tredis-cli -c -p %d\n", options.Port)
		fmt.Fprintf(table, "Grow it:\t%[1]s add-shard --replicas %d && %[1]s rebalance", ctl, options.Replicas)
		if need := 1 + options.Replicas; options.Spares < need {
			fmt.Fprintf(table, "  (start with --spares %d)", need)
		}
	} else {
		fmt.Fprintf(table, "\nFind it:\tredis-cli -p %d sentinel get-master-addr-by-name %s", options.SentinelPort(), local.ShellWord(options.Name))
	}
	fmt.Fprintf(table, "\nWatch it:\t%s status --watch\n", ctl)
	if consoleURL != "" {
		fmt.Fprintf(table, "See it:\t%s\n", consoleURL)
	}
	fmt.Fprintln(table, "Stop it:\tCtrl-C")
	_ = table.Flush()
	return out.String()
}
