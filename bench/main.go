// Command bench measures slotkv beside another Redis-compatible server, on Linux. docs/performance.md
// has the method.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/redis/go-redis/v9/logging"
)

type bench struct {
	stage
	ours, rival  string
	keys, rounds int
	round        time.Duration
	only         *regexp.Regexp

	results strings.Builder
	bars    []bar
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var b bench
	flag.StringVar(&b.ours, "node", "bin/slotkv-node", "slotkv's program, with clusterctl beside it")
	flag.StringVar(&b.rival, "rival", "valkey-server", "the other server's command, which must take Redis's options")
	flag.IntVar(&b.keys, "keys", 2_000_000, "keys or members in a dataset")
	flag.IntVar(&b.rounds, "rounds", 3, "rounds of each work on each server")
	flag.DurationVar(&b.round, "round", time.Second, "the length of a round")
	only := flag.String("only", "", "measure only what this regular expression matches, such as 'ZADD|Memory|Snapshot|Expiry|Floor|Threads|Growth'")
	page := flag.String("write", "", "rewrite the results in this page, and the chart beside it")
	floor := flag.Int("floor", 0, "be the server that does no work, for requests of this size")
	port := flag.String("port", "", "with -floor")
	flag.String("bind", "", "ignored with -floor")
	flag.String("dir", "", "ignored with -floor")
	flag.Parse()
	b.only, err = regexp.Compile(*only)
	switch {
	case err != nil:
		return err
	case *floor > 0:
		return serveFloor(*port, *floor, "$32\r\n"+strings.Repeat("x", 32)+"\r\n")
	case b.keys < 1 || b.rounds < 1 || b.round <= 0:
		return errors.New("-keys, -rounds and -round must be above zero")
	}

	logging.Disable()
	setting := b.setting()
	fmt.Print(setting)
	b.speed()
	b.memory()
	for _, part := range []struct {
		name    string
		measure func()
	}{{"Growth", b.scale}, {"Snapshot", b.snapshot}, {"Expiry", b.expiry}, {"Floor", b.floor}, {"Threads", b.threads}} {
		if b.wants(part.name) {
			part.measure()
		}
	}
	if b.err != nil || *page == "" {
		return b.err
	}
	return b.publish(*page, setting)
}

func (b *bench) wants(name string) bool { return b.err == nil && b.only.MatchString(name) }
