package chaos

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/harness"
)

const (
	// Most of a round's subjects lie in a band of so many slots, at which its faults aim.
	bandSlots = 256
	// maxRetired is how many subjects of earlier rounds are read again after each.
	maxRetired = 1000
	// The ballast gives moves and full resyncs something to copy.
	ballastKeys, ballastSize = 300, 4 << 10
	// The cargo lies in the band for a round, so that clients have time to write while that is copied.
	cargoSize = 4 << 20
)

// Options say how a run goes.
type Options struct {
	// Duration is when the last round begins at the latest.
	Duration time.Duration
	// Seed chooses the faults, but not the timing of the processes. Zero stands for a random one.
	Seed uint64
	// Partitions needs the right to enter the servers' network namespaces, and nsenter and ip. With nft,
	// single connections are cut too.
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

// A run is a series of rounds. Each begins and ends with a whole cluster and has subjects of its own, so
// the checker's work and memory do not grow with the run.
type run struct {
	*Cluster
	Options
	t        testing.TB
	random   *rand.Rand
	clients  *clients
	nftables bool
	copies   copies

	settled topology.Status
	names   int        // handed out
	retired []*subject // a sample of those of earlier rounds

	// Of the present round.
	band    slots.Range
	killed  []*Server // the nodes that get no chance to save
	repairs []func()  // to be done only when the cluster has mended itself

	rounds       int
	faults       map[string]int // by kind
	losses       tally
	longestCheck time.Duration
}

// Run fails the test unless all that clients see is linearizable, and the cluster mends itself after
// each round of faults. Without the AOF, it allows losses that `clusterctl check` reports.
func Run(t testing.TB, c *Cluster, options Options) {
	r := newRun(t, c, options)
	r.addBallast()
	r.copyFolders()
	defer r.summarize()
	for began := time.Now(); time.Since(began) < r.Duration; r.rounds++ {
		r.require(r.round(r.harm))
	}
}

func (r *run) summarize() {
	r.t.Logf("%d rounds passed in %v; the longest check of a history took %v", r.rounds, r.clients.now().Round(time.Second), r.longestCheck.Round(time.Millisecond))
	if m := r.settled.Map; m != nil {
		r.t.Logf("map: epoch %d, %d attempts to move slots", m.Epoch, m.LastAttempt)
	}
	r.t.Logf("requests: %d answered, %d refused, %d unknown; %d messages heard",
		r.clients.answered.Load(), r.clients.refused.Load(), r.clients.unknown.Load(), r.clients.heard.Load())
	r.t.Logf("faults: %v", r.faults)
	r.t.Logf("losses: %v", r.losses)
}

func newRun(t testing.TB, c *Cluster, options Options) *run {
	if options.Seed == 0 {
		options.Seed = rand.Uint64N(1e9) + 1
	}
	t.Logf("seed %d", options.Seed)
	r := &run{Cluster: c, Options: options, t: t, random: rand.New(rand.NewPCG(options.Seed, 0)), clients: newClients(c), faults: map[string]int{}}
	t.Cleanup(r.clients.close)
	r.nftables = r.Partitions && r.hasNftables()
	r.settle()
	return r
}

func (r *run) log(what ...any) {
	r.t.Helper()
	r.t.Log(time.Now().Format(clock), fmt.Sprint(what...))
}

// newSubject returns one whose keys are in one of some slots.
func (r *run) newSubject(w *workload, within slots.Set) *subject {
	s := &subject{workload: w, addrs: r.clients.addrs, history: history{start: w.start}}
	for s.name == "" || !within.Has(s.slot()) {
		r.names++
		s.name = name(fmt.Sprint(w.name, "_", r.Seed, "_", r.names))
	}
	if w.setup != nil {
		r.insist(s, w.setup(s.name))
	}
	return s
}

// newLibrary returns a subject that a shard's nodes have.
func (r *run) newLibrary(shard topology.ShardID) *subject {
	s := r.newSubject(libraries, slots.Full())
	s.shard, s.addrs = shard, nil
	for _, node := range r.members(shard) {
		s.addrs = append(s.addrs, node.Outside)
	}
	return s
}

// insist sends a request until it is answered.
func (r *run) insist(s *subject, req request) (got reply) {
	owner := r.settled.Map.Shard(s.shard)
	if owner == nil {
		owner = r.settled.Map.Owner(s.slot())
	}
	c := client{clients: r.clients, addr: r.primaryOf(owner).Outside}
	harness.Await(r.t, fmt.Sprint("a request for ", s, " is answered"), func() (answered bool) {
		got, answered = c.do(s, req)
		return answered
	})
	return got
}

func (r *run) members(shard topology.ShardID) (nodes []*Server) {
	for _, node := range r.settled.Map.NodesOf(shard) {
		nodes = append(nodes, at(r.Nodes, node.Addr))
	}
	return nodes
}

func (r *run) primaryOf(shard *topology.Shard) *Server {
	return at(r.Nodes, r.settled.Map.Node(shard.Primary.ID).Addr)
}

func (r *run) addBallast() {
	for range ballastKeys {
		s := r.newSubject(registers, slots.Full())
		r.insist(s, plain.of(s.name.getSet(0, strings.Repeat("x", ballastSize))))
		r.retired = append(r.retired, s)
	}
}

// round calls harm under load, and returns what has come of it.
func (r *run) round(harm func()) outcome {
	first := slots.Slot(r.random.IntN(slots.Count/bandSlots) * bandSlots)
	r.band, r.killed, r.repairs = slots.Range{First: first, Last: first + bandSlots - 1}, nil, nil
	subjects := r.newSubjects()
	cargo := r.newSubject(registers, r.bandSlots())
	r.insist(cargo, plain.of(cargo.name.pad(cargoSize)))
	stop := r.clients.load(subjects)
	defer stop()
	harm()
	if r.t.Failed() { // in another goroutine
		r.t.FailNow()
	}
	if len(r.repairs) > 0 { // a shard that has yet to notice a dead connection looks whole
		r.writeToEachShard()
	}
	r.settle()
	for _, repair := range r.repairs {
		repair()
	}
	stop()
	r.insist(cargo, plain.of(cargo.name.del()))

	reported := r.check()
	lost := r.audit(slices.Concat(subjects, r.retired))
	r.retire(subjects)
	// A move may bring back another shard's copy of a library that has been lost.
	r.retired = slices.DeleteFunc(r.retired, func(s *subject) bool { return s.shard != 0 && s.start == state{} })
	return outcome{lost: lost, reported: reported, crashed: len(r.killed) > 0}
}

func (r *run) bandSlots() slots.Set { return slots.Span(r.band.First, r.band.Last) }

func (r *run) newSubjects() []*subject {
	for _, shard := range r.settled.Map.Shards { // in every round, since the last may have lost it
		r.insist(r.newLibrary(shard.ID), plain.of(loadFunction(runnerLibrary, runner)))
	}
	band := r.bandSlots()
	subjects := []*subject{r.newLibrary(r.settled.Map.Owner(r.band.First).ID)}
	for _, w := range keyedWorkloads {
		subjects = append(subjects, r.newSubject(w, band), r.newSubject(w, band), r.newSubject(w, slots.Full()))
	}
	return subjects
}

// retire keeps subjects for later audits, in place of random ones if there are too many.
func (r *run) retire(subjects []*subject) {
	for _, s := range subjects {
		if len(r.retired) < maxRetired {
			r.retired = append(r.retired, s)
		} else {
			r.retired[rand.IntN(maxRetired)] = s
		}
	}
}

// writeToEachShard returns when a write has been answered in the slots that each had at the start of the round.
func (r *run) writeToEachShard() {
	for _, shard := range r.settled.Map.Shards {
		s := r.newSubject(registers, shard.Slots)
		r.insist(s, plain.of(s.name.getSet(0, "served")))
	}
}

func (r *run) settle() {
	harness.Await(r.t, "the cluster is whole again", func() (ok bool) {
		time.Sleep(100 * time.Millisecond)
		r.settled, ok = r.status()
		return ok && r.whole(r.settled)
	})
}

// audit reads each subject once more, and returns the histories that are not linearizable. All go on from
// the state that it has read.
func (r *run) audit(subjects []*subject) (rejected []*subject) {
	for _, s := range subjects {
		snapshot := r.insist(s, s.workload.snapshot(s.name))
		began := time.Now()
		if !s.linearizable() {
			rejected = append(rejected, &subject{name: s.name, shard: s.shard, history: history{start: s.start, operations: slices.Clone(s.operations)}})
		}
		r.longestCheck = max(r.longestCheck, time.Since(began))
		s.restart(snapshot)
	}
	return rejected
}
