package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/topology"
	"github.com/slotkv/slotkv/test/bed"
)

const (
	keysPerRound = 12
	// The ballast gives moves and full resyncs something to copy.
	ballastKeys, ballastSize = 300, 4 << 10
)

// Options say how a run goes.
type Options struct {
	// Duration is when the last round begins at the latest.
	Duration time.Duration
	// Seed chooses the faults, but not the timing of the processes. Zero stands for a random one.
	Seed uint64
	// Partitions needs the right to enter the servers' network namespaces, and nsenter and ip.
	Partitions bool
}

// Flags returns options that the test binary's command line will set.
func Flags() *Options {
	o := new(Options)
	flag.DurationVar(&o.Duration, "chaos.duration", 6*time.Second, "how long to go on")
	flag.Uint64Var(&o.Seed, "chaos.seed", 0, "what chooses the faults; 0 for a random seed")
	flag.BoolVar(&o.Partitions, "chaos.partitions", false, "cut links too, which takes Linux, iproute2 and root or `unshare -rn`")
	return o
}

// A run is a series of rounds. Each begins and ends with a whole cluster and has keys of its own, so the
// checker's work and memory do not grow with the run.
type run struct {
	*Cluster
	Options
	t       testing.TB
	random  *rand.Rand
	clients *clients
	settled topology.Status
	retired []*history     // shortened
	faults  map[string]int // by kind
}

// Run fails the test unless all that clients see is linearizable, and the cluster mends itself after
// each round of faults.
func Run(t testing.TB, c *Cluster, options Options) {
	r := newRun(t, c, options)
	r.addBallast()
	rounds := 0
	for began := time.Now(); time.Since(began) < r.Duration; rounds++ {
		r.require(r.round(r.harm))
	}
	r.require(r.audit(r.retired))
	t.Logf("linearizable: %v, %d rounds, %d keys, epoch %d, %d attempts to move slots; commands: %d answered, %d refused, %d unknown; faults: %v",
		time.Since(r.clients.began).Round(time.Second), rounds, len(r.retired), r.settled.Map.Epoch, r.settled.Map.LastAttempt,
		r.clients.answered.Load(), r.clients.refused.Load(), r.clients.unknown.Load(), r.faults)
}

func newRun(t testing.TB, c *Cluster, options Options) *run {
	if options.Seed == 0 {
		options.Seed = rand.Uint64N(1e9) + 1
	}
	t.Logf("seed %d", options.Seed)
	r := &run{Cluster: c, Options: options, t: t, random: rand.New(rand.NewPCG(options.Seed, 0)), clients: newClients(c), faults: map[string]int{}}
	t.Cleanup(r.clients.close)
	r.settle()
	return r
}

func (r *run) require(rejected *history) {
	if rejected != nil {
		page := filepath.Join(r.t.ArtifactDir(), "history.html")
		bed.Must(r.t, rejected.draw(page))
		r.t.Fatalf("seed %d: the history of %s is not linearizable; -artifacts keeps %s", r.Seed, rejected.key, page)
	}
}

func (r *run) addBallast() {
	c := client{clients: r.clients}
	for i := range ballastKeys {
		h := &history{key: fmt.Sprint("ballast:", i)}
		bed.Await(r.t, "a write is answered", func() bool { return c.do(h, command{"GETSET", strings.Repeat("x", ballastSize)}) })
		r.retired = append(r.retired, h)
	}
}

// round calls harm under load, and returns a history that is not linearizable, or nil.
func (r *run) round(harm func()) *history {
	keys := make([]*history, keysPerRound)
	for i := range keys {
		keys[i] = &history{key: fmt.Sprint("key:", r.Seed, ":", len(r.retired)+i)}
	}
	stop := r.clients.load(keys)
	defer stop()
	harm()
	r.settle()
	stop()
	r.retired = append(r.retired, keys...)
	return r.audit(keys)
}

func (r *run) settle() {
	bed.Await(r.t, "the cluster is whole again", func() (ok bool) {
		time.Sleep(100 * time.Millisecond)
		r.settled, ok = r.status()
		return ok && r.whole(r.settled)
	})
}

// audit reads each key once more, and returns a history that is not linearizable, or nil.
func (r *run) audit(keys []*history) *history {
	c := client{clients: r.clients}
	for _, h := range keys {
		bed.Await(r.t, h.key+" can be read", func() bool { return c.do(h, command{name: "GET"}) })
		if !h.linearizable() {
			return h
		}
		h.shorten()
	}
	return nil
}
