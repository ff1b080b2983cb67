package chaos

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/bed"
)

var (
	options       = Flags()
	shards        = flag.Int("chaos.shards", 2, "the number of shards")
	replicas      = flag.Int("chaos.replicas", 1, "in each shard")
	secure        = flag.Bool("chaos.secure", false, "turn on TLS, the cluster's secret and a password")
	nodeFlags     = flag.String("chaos.node", "", "further options of each node")
	sentinelFlags = flag.String("chaos.sentinel", "", "further options of each sentinel")
	ctlFlags      = flag.String("chaos.clusterctl", "", "further options of clusterctl")
)

func TestMain(m *testing.M) { os.Exit(bed.Main(m)) }

func TestChaos(t *testing.T) {
	t.Parallel()
	var security *bed.Security
	if *secure {
		security = bed.NewSecurity(t)
	}
	Run(t, setup{
		shards: *shards, replicas: *replicas, namespaces: options.Partitions, security: security,
		nodeFlags: strings.Fields(*nodeFlags), sentinelFlags: strings.Fields(*sentinelFlags), ctlFlags: strings.Fields(*ctlFlags),
	}.start(t), *options)
}

// loseUnreplicated returns a run, and a fault that leaves its shard only what the replica has acknowledged.
func loseUnreplicated(t *testing.T, durability string) (*run, func()) {
	r := newRun(t, setup{shards: 1, replicas: 1, nodeFlags: []string{"--appendfsync", "always", "--durability", durability}}.start(t), Options{})
	return r, func() {
		shard := r.settled.Map.Shards[0]
		primary := at(r.Nodes, r.settled.Map.Node(shard.Primary.ID).Addr)
		replica := r.Nodes[1-slices.Index(r.Nodes, primary)]
		time.Sleep(4 * meanPause)
		replica.Freeze()
		time.Sleep(4 * meanPause)
		primary.Kill()
		replica.Kill()
		r.wipeUnlessAlone(primary, shard.ID)
		primary.Start()
		replica.Start()
	}
}

func TestCheckerRejectsAsyncDurability(t *testing.T) {
	t.Parallel()
	r, fault := loseUnreplicated(t, "async")
	bed.Await(t, "a history is rejected", func() bool { return r.round(fault) != nil })
}

func TestReplicatedDurabilitySurvivesTheSameFault(t *testing.T) {
	t.Parallel()
	r, fault := loseUnreplicated(t, "replicated")
	r.require(r.round(fault))
}

func TestHistories(t *testing.T) {
	type event struct {
		command
		reply
	}
	get := func(value string) event { return event{command{name: "GET"}, reply{text: value}} }
	appendA, maybeB := event{command{"APPEND", "a"}, reply{text: "1"}}, event{command{"APPEND", "b"}, reply{unknown: true}}
	for name, test := range map[string]struct {
		events []event
		want   bool
	}{
		"a write is read":             {[]event{appendA, get("a"), get("a")}, true},
		"a write is lost":             {[]event{appendA, get("")}, false},
		"a write is lost later":       {[]event{appendA, get("a"), get("")}, false},
		"a deleted key returns":       {[]event{appendA, {command{name: "GETDEL"}, reply{text: "a"}}, get("a")}, false},
		"an unknown write never runs": {[]event{appendA, maybeB, get("a"), get("a")}, true},
		"an unknown write runs late":  {[]event{appendA, maybeB, get("a"), get("ab")}, true},
		"an unknown write is undone":  {[]event{appendA, maybeB, get("ab"), get("a")}, false},
	} {
		h, got := new(history), true
		for i, e := range test.events {
			h.add(0, e.command, e.reply, time.Duration(10*i), time.Duration(10*i+5))
			if got = got && h.linearizable(); e.name == "GET" {
				h.shorten()
			}
		}
		if got != test.want {
			t.Errorf("%s: linearizable is %v", name, got)
		}
	}
}
