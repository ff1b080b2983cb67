package sim

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// roundTrips is long enough for a reply that waits for nothing but the replicas.
const roundTrips = 5 * time.Millisecond

// A scenario is a calm world with a down-after of one second. Each step prints what was decided and
// answered meanwhile. Time passes only in write, read and run.
//
//	cluster shards=N replicas=N [fsync=always] [backlog=N] [no-aof] [min-replicas=N] [unsharded]
//	write NODE [key=N] [times=N], read NODE [key=N]      the reply is the key's number of writes
//	kill, power-off, wipe, stop, start, freeze, thaw, slow-disk, fill-disk, kill-log-flow, kill-lease-flow HOST...
//	busy NODE for=D
//	partition between=(HOST,...) and=(HOST,...), partition from=(HOST,...) to=(HOST,...), heal
//	move key=N to=SHARD, failover [accept-data-loss], status, check, acknowledge
//	copy NODE to=HOST, back-up-sentinels, restore-sentinels, limit NODE mib=N, drop-a-moving-record
//	lose-sentinels, recover [accept-data-loss], stick-maps NODE..., unstick-maps NODE...
//	run for=D, run until=WORD within=D                   until=whole waits until nothing is left to do
type scenario struct {
	*world
	t     *testing.T
	step  *datadriven.TestData
	lines []string
	kept  *topology.Map // by back-up-sentinels
}

func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &scenario{t: t}
		datadriven.RunTest(t, path, func(_ *testing.T, step *datadriven.TestData) string {
			s.step, s.lines = step, nil
			s.do()
			if s.failure != nil {
				step.Fatalf(t, "%v", s.failure)
			}
			return strings.ReplaceAll(strings.Join(s.lines, "\n"), port, "")
		})
	})
}

func option[T any](s *scenario, name string, value T) T {
	s.step.MaybeScanArgs(s.t, name, &value)
	return value
}

func (s *scenario) named(names ...string) (hosts []*host) {
	for _, name := range names {
		if name == "sentinels" {
			hosts = append(hosts, s.sentinelHosts()...)
		} else {
			hosts = append(hosts, s.hosts[slices.IndexFunc(s.hosts, func(h *host) bool { return h.name == name })])
		}
	}
	return hosts
}

func (s *scenario) group(name string) []*host { return s.named(option[[]string](s, name, nil)...) }

func (s *scenario) do() {
	switch s.step.Cmd {
	case "cluster":
		s.world = newWorld(rand.New(rand.NewPCG(0, 0)), shape{
			shards: option(s, "shards", 1), replicas: option(s, "replicas", 1), fsyncAlways: option(s, "fsync", "") == "always",
			backlog: option(s, "backlog", 64), downAfter: time.Second, calm: true,
			noAOF: s.step.HasArg("no-aof"), minReplicas: option(s, "min-replicas", 0), unsharded: s.step.HasArg("unsharded"),
		})
		s.runFor(time.Second)
		s.narrate = func(line string) {
			if !strings.HasSuffix(line, " is up") { // when a heartbeat comes is not part of any story
				s.lines = append(s.lines, line)
			}
		}
	case "partition":
		between, and := s.group("between"), s.group("and")
		s.block(slices.Concat(across(between, and), across(and, between), across(s.group("from"), s.group("to"))), 1)
	case "heal":
		clear(s.cuts)
	case "move":
		s.move(topology.ShardID(option(s, "to", 0)), key(option(s, "key", 0)))
	case "failover":
		s.failOver(s.raft.committed.Shard(1), s.step.HasArg("accept-data-loss"))
	case "status":
		s.tell("shard 1 %s", s.raft.leader.view(s.raft.leader.uptime()).Waiting()[1])
	case "check":
		s.check()
	case "acknowledge":
		s.operate(func(v planner.View) (planner.Change, error) {
			return planner.Change{Acknowledge: &planner.Acknowledge{Version: v.Map.Version}}, nil
		})
	case "back-up-sentinels":
		s.kept = s.raft.committed
	case "restore-sentinels":
		s.restoreSentinels(s.kept)
		s.oracle.outdated = true
	case "lose-sentinels":
		s.loseSentinels()
	case "recover":
		s.recoverCluster(s.step.HasArg("accept-data-loss"))
	case "drop-a-moving-record":
		s.lossyMoves = true
	case "run":
		s.run()
	default:
		for _, arg := range s.step.CmdArgs {
			if len(arg.Vals) == 0 {
				s.doTo(s.named(arg.Key)[0])
			}
		}
	}
}

// check tells what would make clusterctl's fail, besides nodes that are down or out of sync.
func (s *scenario) check() {
	view := s.raft.leader.view(s.raft.leader.uptime())
	if err := view.Outdated(); err != nil {
		s.tell("%v", err)
	}
	for _, loss := range view.Map.Losses {
		s.tell("shard %d %s", loss.Shard, loss.Text)
	}
	s.lines = append(s.lines, view.Stalled()...)
}

func (s *scenario) run() {
	word := option(s, "until", "")
	if word == "" {
		s.runFor(option(s, "for", time.Duration(0)))
		return
	}
	if !s.runUntil(option(s, "within", time.Duration(0)), func() bool {
		return word == "whole" && s.unfinished() == "" || slices.ContainsFunc(s.lines, func(line string) bool { return strings.Contains(line, word) })
	}) {
		s.fail("waited in vain, while this happened:\n%s", strings.Join(s.lines, "\n"))
	}
}

func (s *scenario) doTo(h *host) {
	switch verb := s.step.Cmd; verb {
	case "write", "read":
		for range option(s, "times", 1) {
			s.send(h.node, &command{key: key(option(s, "key", 0)), writes: verb == "write", done: func(outcome string) {
				s.tell("%s at %s: %s", verb, h.name, outcome)
			}})
		}
		s.runFor(roundTrips)
	case string(kill), string(powerOff), string(wipe):
		s.crash(h, crash(verb))
	case "stop":
		h.node.stop(func() {})
	case "start":
		s.start(h)
	case "copy":
		s.startCopy(h, option(s, "to", ""))
	case "limit":
		h.maxMemory = option[int64](s, "mib", 0) << 20
	case "freeze":
		h.process.frozen = true
	case "thaw":
		h.process.thaw()
	case "slow-disk":
		h.disk.slow = true
	case "stick-maps", "unstick-maps":
		h.stickMaps(verb == "stick-maps")
	case "fill-disk":
		h.node.setDiskFault(true)
	case "kill-log-flow":
		h.node.primaryLink.kill()
	case "kill-lease-flow":
		h.node.heartbeats.kill()
	case "busy":
		h.node.stall(option(s, "for", time.Duration(0)))
	default:
		s.step.Fatalf(s.t, "there is no such step")
	}
}
