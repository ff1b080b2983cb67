// Command slotkv-node runs a data node or, with the argument "sentinel", a sentinel.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/node"
	"github.com/slotkv/slotkv/internal/platform/release"
	"github.com/slotkv/slotkv/internal/platform/telemetry"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

func main() {
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE) // A server outlives its terminal, and the reader of its log.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "slotkv-node:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	if err := trust.ExpandOnePassword(); err != nil {
		return err
	}
	switch {
	case len(args) > 0 && args[0] == "sentinel":
		return runSentinel(ctx, args[1:])
	case slices.Contains(args, "--help") || slices.Equal(args, []string{"-h"}):
		fmt.Print(config.Usage(), "\nFor a sentinel, see: slotkv-node sentinel --help\n")
		return nil
	case slices.Equal(args, []string{"--version"}) || slices.Equal(args, []string{"-v"}):
		fmt.Println("slotkv", release.Version)
		return nil
	}
	return runNode(ctx, args)
}

func runNode(ctx context.Context, args []string) error {
	var warnings []string
	cfg, err := config.Load(args, func(text string) { warnings = append(warnings, text) })
	if err != nil {
		return err
	}
	out := os.Stdout
	if cfg.LogFile != "" {
		out, err = os.OpenFile(cfg.LogFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
		if err != nil {
			return err
		}
		defer out.Close()
	}
	level := new(slog.LevelVar)
	log, flush := telemetry.OpenLog(out, cfg.LogJSON, level)
	defer flush()
	for _, text := range warnings {
		log.Warn(text)
	}
	return node.Run(ctx, cfg, log, level)
}
