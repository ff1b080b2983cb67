package planner

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// Each step of a scenario is `run for=DURATION` and some events. It prints the changes that were
// committed, with the time since the events. Down-after is 1 s. The events are:
//
//	start a b          a new run, with no data, heard by all three sentinels
//	kill a             its connections close
//	cut a [1 2]        sentinels, by default all, no longer hear it; sentinel 1 leads
//	heal a             all hear it again
//	a: name=value ...  its report changes
//	stall 5s           no sentinel runs for that long
//	elect              a new leader takes over, and new sentinels with `elect blank`
//	hold, release      what the leader decides in between is committed at the release
//	overtake           what it decides now is committed ahead of that
//	shards a,b c,d     clusterctl adds shards
//	move 1 2 0-9       clusterctl moves slots
//	failover 1 [b|force]  clusterctl asks for a failover: to b, or accepting data loss
//	replica 1 x, remove a, retire 1   clusterctl adds a replica, removes a node, removes a shard
//	cache              the next shards are those of a cache
//	show, waiting      print the shards, or whom they wait for, at the end
func TestScenarios(t *testing.T) {
	datadriven.Walk(t, "testdata/scenarios", func(t *testing.T, path string) {
		w := &world{t: t, nodes: make(map[string]*actor)}
		w.m, _ = Apply(nil, Change{Bootstrap: &Bootstrap{Cluster: "test", DownAfter: time.Second, Protocol: 2}})
		w.event("elect", []string{"blank"})
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			var span time.Duration
			d.ScanArgs(t, "for", &span)
			w.out.Reset()
			w.since = w.now
			for line := range strings.Lines(d.Input) {
				words := strings.Fields(line)
				w.event(words[0], words[1:])
			}
			for end := w.now + span; w.now < end; w.now += TickEvery {
				w.tick()
			}
			w.print(strings.Split(d.Input, "\n"))
			return w.out.String()
		})
	})
}

type actor struct {
	report topology.Report
	runs   int
	cut    [3]bool
}

type watcher struct {
	Clock
	Detector
}

type world struct {
	t          *testing.T
	now, since Instant
	m          *topology.Map
	nodes      map[string]*actor
	sentinels  [3]watcher
	planner    Planner
	mode       topology.Mode
	holding    bool
	held       []Change
	out        strings.Builder
}

func (w *world) view() (Instant, View) {
	var opinions []Opinion
	for i := range w.sentinels {
		s := &w.sentinels[i]
		opinions = append(opinions, s.Opinion(s.Read(w.now), w.m))
	}
	v := View{Map: w.m, Reports: make(map[topology.NodeID]*topology.Report), Verdicts: opinions[0].Join(w.m, opinions[1:], 3)}
	now := w.sentinels[0].Read(w.now)
	for name := range w.nodes {
		if report, heard := w.sentinels[0].Latest(now, topology.NodeID(name)); heard {
			v.Reports[report.ID] = report
		}
	}
	return now, v
}

func (w *world) tick() {
	for _, node := range w.nodes {
		for i, report := 0, node.report; i < len(w.sentinels); i++ {
			if s := &w.sentinels[i]; !node.cut[i] {
				s.Hear(s.Read(w.now), &report)
			}
		}
	}
	if changes := w.planner.Step(w.view()); !w.holding {
		w.commit(changes...)
	} else if w.held == nil {
		w.held = changes
	}
}

// commit passes changes through the log's encoding.
func (w *world) commit(changes ...Change) {
	for _, change := range must(Decode(must(Encode(w.m.InUse(), changes)))) {
		before := w.m.Clone()
		next, err := Apply(w.m, change)
		if fmt.Sprint(before) != fmt.Sprint(w.m) {
			w.t.Fatal("Apply has altered a published map")
		}
		if patch := topology.Diff(before, next); patch != nil && fmt.Sprint(must(patch.Apply(before))) != fmt.Sprint(next) {
			w.t.Fatalf("the patch for %s does not give the map", change.Describe(next))
		}
		w.m = next
		if err != nil {
			w.say("refused: " + err.Error())
		} else {
			w.say(change.Describe(next))
		}
	}
}

func (w *world) say(text string) {
	fmt.Fprintf(&w.out, "%v %s\n", w.now-w.since, strings.ReplaceAll(text, ":6379", ""))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (w *world) event(verb string, args []string) {
	switch verb {
	case "start":
		for _, name := range args {
			node := &actor{report: topology.Report{Speaks: topology.Spoken()}}
			if last := w.nodes[name]; last != nil {
				node.runs = last.runs + 1
			}
			node.report.Member = topology.Member{ID: topology.NodeID(name), Run: topology.RunID(strconv.Itoa(node.runs))}
			node.report.Addr, w.nodes[name] = name+":6379", node
		}
	case "kill":
		for _, name := range args {
			w.event("cut", []string{name})
			for i := range w.sentinels {
				w.sentinels[i].Closed(w.sentinels[i].Read(w.now), topology.NodeID(name))
			}
		}
	case "cut", "heal":
		for i := range w.sentinels {
			w.nodes[args[0]].cut[i] = verb == "cut" && (len(args) == 1 || slices.Contains(args, strconv.Itoa(i+1)))
		}
	case "stall":
		w.now += must(time.ParseDuration(args[0]))
		w.since = w.now
	case "elect":
		w.planner = Planner{ReplaceAfter: 2 * time.Minute}
		for i := range len(args) * len(w.sentinels) {
			w.sentinels[i] = watcher{Detector: Detector{DownAfter: time.Second}}
		}
	case "hold", "release":
		w.commit(w.held...)
		w.holding, w.held = verb == "hold", nil
	case "overtake":
		w.holding = false
		w.tick()
	case "shards":
		w.addShards(args)
	case "move":
		move := topology.Move{From: topology.ShardID(must(strconv.Atoi(args[0]))), To: topology.ShardID(must(strconv.Atoi(args[1])))}
		must(0, move.Slots.UnmarshalText([]byte(args[2])))
		w.commit(Change{AddMoves: &AddMoves{Moves: []topology.Move{move}}})
	case "cache":
		w.mode.Cache = true
	case "failover", "replica", "remove", "retire":
		w.request(w.operate(verb, args))
	case "show", "waiting":
	default:
		for _, arg := range args {
			name, value, _ := strings.Cut(arg, "=")
			w.set(&w.nodes[strings.TrimSuffix(verb, ":")].report, name, value)
		}
	}
}

func (w *world) addShards(shards []string) {
	request := topology.AddShards{LastShard: w.m.LastShard, Mode: w.mode}
	for _, shard := range shards {
		var ids []topology.NodeID
		for name := range strings.SplitSeq(shard, ",") {
			ids = append(ids, topology.NodeID(name))
		}
		request.Shards = append(request.Shards, ids)
	}
	_, view := w.view()
	w.request(NewShards(view, request))
}

func (w *world) operate(verb string, args []string) (Change, error) {
	_, view := w.view()
	number, _ := strconv.Atoi(args[0])
	shard, last := topology.ShardID(number), topology.NodeID(args[len(args)-1])
	switch verb {
	case "replica":
		return NewReplica(view, topology.AddReplica{Shard: shard, Node: last})
	case "remove":
		return Change{RetireNode: &RetireNode{last}}, nil
	case "retire":
		return Change{RetireShard: &RetireShard{Shard: shard}}, nil
	}
	request := topology.Failover{Shard: shard, Epoch: w.m.Shard(shard).Epoch, AcceptDataLoss: last == "force"}
	if w.nodes[string(last)] != nil {
		request.To = last
	}
	return NewFailover(view, request)
}

func (w *world) request(change Change, err error) {
	if err != nil {
		w.say("refused: " + err.Error())
	} else {
		w.commit(change)
	}
}

func (w *world) set(r *topology.Report, name, value string) {
	number, _ := strconv.Atoi(value)
	switch name {
	case "addr":
		r.Addr = value
	case "cluster":
		r.Cluster = value
	case "keys":
		r.Keys = int64(number)
	case "loading":
		r.Loading = value != "no"
	case "stuck":
		r.Stuck = value != "no"
	case "disk":
		r.DiskFault = value
	case "stopping":
		r.Stopping = value != "no"
	case "zone":
		r.Zone = value
	case "sees": // the present map
		r.MapVersion = w.m.Version
	case "yields":
		r.Yielded = w.m.Shard(w.m.Node(r.ID).Shard).Handover.ID
	case "at":
		must(fmt.Sscanf(value, "%d/%d", &r.Position.Epoch, &r.Position.Offset))
	case "standing":
		r.Candidacy = replication.Epoch(number)
	case "orphaned":
		r.Orphaned = replication.Epoch(number)
	case "request": // for the shard's present version
		r.InSyncRequest = topology.InSyncRequest{Version: w.m.Shard(w.m.Node(r.ID).Shard).Version}
		for name := range strings.SplitSeq(value, ",") {
			r.InSyncRequest.InSync = append(r.InSyncRequest.InSync, w.nodes[name].report.Member)
		}
	case "attempt":
		r.Migration = topology.MigrationProgress{Attempt: topology.AttemptID(number)}
	case "bytes":
		r.Migration.Bytes = int64(number)
	case "ready":
		r.Migration.Ready = true
	case "failed":
		r.Migration.Failed = value
	case "broken":
		r.Migration.Failed = topology.TargetGone
	case "needs":
		r.Migration.Needs = int64(number)
	case "maxmemory":
		r.MaxMemory = int64(number)
	default:
		w.t.Fatalf("a report has no %q", name)
	}
}

func (w *world) print(events []string) {
	if slices.Contains(events, "show") {
		for _, shard := range w.m.Shards {
			w.say(fmt.Sprintf("shard %d has version %d, epoch %d, primary %q, in sync [%s], slots [%s]",
				shard.ID, shard.Version, shard.Epoch, shard.Primary.ID, names(w.m, shard.InSync), shard.Slots))
		}
	}
	if slices.Contains(events, "waiting") {
		_, view := w.view()
		waiting := view.Waiting()
		for _, id := range slices.Sorted(maps.Keys(waiting)) {
			w.say(fmt.Sprintf("shard %d %s", id, waiting[id]))
		}
	}
}
