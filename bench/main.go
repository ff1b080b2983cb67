// Command bench measures slotkv beside other Redis-compatible servers, on Linux. docs/performance.md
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
	ours         string
	programs     []string // ours, and then the rivals
	versions     []string // of those
	keys, rounds int
	round        time.Duration
	only         *regexp.Regexp

	results  strings.Builder
	bars     []bar
	lost     []loss
	failures []string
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
	rivals := flag.String("rivals", "valkey-server,redis-server", "the other servers' commands, between commas; they must take Redis's options")
	flag.IntVar(&b.keys, "keys", 2_000_000, "keys or members in a dataset")
	flag.IntVar(&b.rounds, "rounds", 3, "rounds of each work on each server")
	flag.DurationVar(&b.round, "round", time.Second/2, "the length of a round")
	only := flag.String("only", "", "measure only what this regular expression matches, such as 'ZADD|Memory|Growth|Snapshot|File|Loading|Functions|Expiry|Floor|Threads'")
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
	b.programs = append([]string{b.ours}, strings.Split(*rivals, ",")...)
	setting := b.setting()
	if b.err != nil {
		return b.err
	}
	fmt.Print(setting)
	began := time.Now()
	b.measure()
	fmt.Printf("%s\nThat took %v.\n", b.verdict(), time.Since(began).Round(time.Second))
	if *page != "" {
		err = b.publish(*page, setting)
	}
	if len(b.failures) > 0 {
		err = errors.Join(err, fmt.Errorf("%d parts could not be measured", len(b.failures)))
	}
	return err
}

func (b *bench) measure() {
	b.speed()
	b.memory()
	b.try("Growth", b.scale)
	b.try("Snapshot", b.snapshot)
	b.try("File size", b.fileSize)
	b.loading()
	b.try("Functions", b.functions)
	b.try("Expiry", b.expiry)
	b.try("Floor", b.floor)
	b.try("Threads", b.threads)
}

// try measures a part, if it is wanted, and ends its servers.
func (b *bench) try(name string, measure func()) {
	if b.only.MatchString(name) {
		measure()
		b.strike()
		b.excuse(name)
	}
}

// excuse notes a part's failure, so that the next part can run.
func (b *bench) excuse(name string) {
	if b.err != nil {
		first, _, _ := strings.Cut(b.err.Error(), "\n") // Every client may have the same to say.
		fmt.Fprintf(os.Stderr, "bench: %s: %s\n", name, first)
		b.failures = append(b.failures, name+": "+first)
		b.err = nil
	}
}

// each returns a figure of every program, and ends the servers of one before the next.
func (b *bench) each(measure func(program string) float64) (values []float64) {
	for _, program := range b.programs {
		values = append(values, measure(program))
		b.strike()
	}
	return values
}
