package chaos

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

var (
	options       = Flags()
	shards        = flag.Int("chaos.shards", 2, "the number of shards")
	replicas      = flag.Int("chaos.replicas", 1, "in each shard")
	noAOF         = flag.Bool("chaos.no-aof", false, "turn the AOF off, and allow the losses that check reports")
	secure        = flag.Bool("chaos.secure", false, "turn on TLS, the cluster's secret and a password")
	nodeFlags     = flag.String("chaos.node", "", "further options of each node")
	sentinelFlags = flag.String("chaos.sentinel", "", "further options of each sentinel")
	ctlFlags      = flag.String("chaos.clusterctl", "", "further options of clusterctl")
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func TestChaos(t *testing.T) {
	t.Parallel()
	var security *harness.Security
	if *secure {
		security = harness.NewSecurity(t)
	}
	Run(t, setup{
		shards: *shards, replicas: *replicas, namespaces: options.Partitions, noAOF: *noAOF, security: security,
		nodeFlags: strings.Fields(*nodeFlags), sentinelFlags: strings.Fields(*sentinelFlags), ctlFlags: strings.Fields(*ctlFlags),
	}.start(t), *options)
}

// loseUnreplicated returns a run, and a fault that leaves its shard only what the replica has acknowledged.
func loseUnreplicated(t *testing.T, durability string) (*run, func()) {
	r := newRun(t, setup{shards: 1, replicas: 1, nodeFlags: []string{"--appendfsync", "always", "--durability", durability}}.start(t), Options{})
	return r, func() {
		p := plan{run: r, shard: &r.settled.Map.Shards[0]}
		primary, replica := p.primary(), p.replica()
		time.Sleep(4 * meanPause)
		replica.Freeze()
		time.Sleep(4 * meanPause)
		primary.Kill()
		replica.Kill()
		if p.canForget(primary) {
			primary.Machine.(Local).Wipe()
		}
		primary.Start()
		replica.Start()
	}
}

func TestCheckerRejectsAsyncDurability(t *testing.T) {
	t.Parallel()
	r, fault := loseUnreplicated(t, "async")
	harness.Await(t, "a history is rejected", func() bool { return len(r.round(fault).lost) > 0 })
}

func TestReplicatedDurabilitySurvivesTheSameFault(t *testing.T) {
	t.Parallel()
	r, fault := loseUnreplicated(t, "replicated")
	for _, s := range r.round(fault).lost { // check may warn, since only the primary's files could prove that nothing is lost
		t.Errorf("%v: %s", s, s.explain())
	}
}

func TestWithoutTheAOFOnlyACrashLosesDataAndCheckSaysSo(t *testing.T) {
	t.Parallel()
	r := newRun(t, setup{shards: 1, replicas: 1, noAOF: true}.start(t), Options{})
	outage := func(end func(*Server)) {
		time.Sleep(4 * meanPause)
		together(r.Nodes, end)
		together(r.Nodes, (*Server).Start)
	}
	r.require(r.round(func() { outage((*Server).Stop) }))
	harness.Await(t, "a loss is found", func() bool {
		r.require(r.round(func() {
			r.killed = r.Nodes
			outage((*Server).Kill)
		}))
		return r.losses.found > 0
	})
}
