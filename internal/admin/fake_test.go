package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A fakeSentinel speaks clusterctl's side of the protocol. Its time is the requests for its status:
// after each, the cluster takes one step.
type fakeSentinel struct {
	mu      sync.Mutex
	addr    string
	status  topology.Status
	changes int // requests for a change, granted or not

	frozen   bool                // the cluster takes no steps
	mute     bool                // it hangs up on every request
	onChange func() (fate fault) // runs before each change
}

type fault int

const (
	noFault fault = iota
	tryAgainBefore
	tryAgainAfter
	hangUpAfter
)

// slotsPerStep makes a rebalance take a few steps.
const slotsPerStep = 1000

func newFake(addr string) *fakeSentinel {
	return &fakeSentinel{addr: addr, status: topology.Status{
		Map: &topology.Map{Cluster: "fake", Version: 1}, Expected: 1, Nodes: map[topology.NodeID]topology.Health{},
		Sentinels: []topology.SentinelStatus{{ID: "s1", Addr: "sentinel1:26379", Up: true, Voter: true, Leader: true}},
	}}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// startFake starts a sentinel that node1:6379 and so on have joined, and that has made shards of two
// of the first of them.
func startFake(t *testing.T, nodes, shards int) *fakeSentinel {
	t.Helper()
	listener := listen(t)
	f := newFake(listener.Addr().String())
	for i := nodes; i > 0; i-- {
		f.join(fmt.Sprintf("node%d:6379", i))
	}
	if shards > 0 {
		f.grow(shards)
	}
	go serve(listener, f.answer)
	return f
}

// with changes or reads the fake while it runs.
func (f *fakeSentinel) with(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

// join makes a node whose id is its address.
func (f *fakeSentinel) join(addr string) {
	member := topology.Member{ID: topology.NodeID(addr), Run: "run"}
	if f.status.Map.Node(member.ID) == nil {
		f.status.Map.Nodes = append(f.status.Map.Nodes, topology.Node{Member: member, Addr: addr})
	}
	f.status.Nodes[member.ID] = topology.Health{Up: true, Report: topology.Report{Member: member, Addr: addr}}
}

func (f *fakeSentinel) alter(id topology.NodeID, change func(*topology.Health)) {
	health := f.status.Nodes[id]
	change(&health)
	f.status.Nodes[id] = health
}

func (f *fakeSentinel) grow(shards int) {
	free, _ := freeNodes(&f.status)
	f.addShards(topology.AddShards{LastShard: f.status.Map.LastShard, Shards: place(free, shards, 2)})
	f.step()
	f.step()
}

func (f *fakeSentinel) addShards(request topology.AddShards) (refused string) {
	m := f.status.Map
	if request.LastShard != m.LastShard {
		return "ERR the shards have changed"
	}
	for i, ids := range request.Shards {
		m.LastShard++
		primary := m.Node(ids[0]).Member
		shard := topology.Shard{ID: m.LastShard, Primary: primary, InSync: []topology.Member{primary}}
		if request.LastShard == 0 {
			shard.Slots = slots.Divide(len(request.Shards))[i]
		}
		m.Shards = append(m.Shards, shard)
		for _, id := range ids {
			m.Node(id).Shard = shard.ID
		}
	}
	m.Version++
	return ""
}

func (f *fakeSentinel) addMoves(request topology.AddMoves) (refused string) {
	m := f.status.Map
	for _, move := range request.Moves {
		available := m.Shard(move.From).Slots
		for _, running := range m.Moves {
			available = available.Without(running.Slots)
		}
		if move.Slots.Without(available).Len() > 0 {
			return "ERR those slots cannot move"
		}
	}
	m.Moves = append(m.Moves, request.Moves...)
	m.Version++
	return ""
}

// step lets the nodes act on the map, then brings replicas into sync and moves some slots.
func (f *fakeSentinel) step() {
	m := f.status.Map
	for _, node := range m.Nodes {
		f.alter(node.ID, func(h *topology.Health) { h.Report.MapVersion = m.Version })
	}
	for _, node := range m.Nodes {
		if shard := m.Shard(node.Shard); shard != nil && !shard.IsInSync(node.Member) {
			shard.InSync = append(shard.InSync, node.Member)
			m.Version++
		}
	}
	if len(m.Moves) == 0 {
		return
	}
	move, n := &m.Moves[0], 0
	for slot := range move.Slots.All() {
		n++
		if n <= slotsPerStep {
			move.Slots.Remove(slot)
			m.Shard(move.From).Slots.Remove(slot)
			m.Shard(move.To).Slots.Add(slot)
		}
	}
	if n <= slotsPerStep {
		m.Moves = m.Moves[1:]
	}
	m.Version++
}

func (f *fakeSentinel) answer(w *resp.Writer, args [][]byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.mute {
		return
	}
	switch string(args[0]) {
	case topology.CmdStatus:
		w.Bulk(encode(f.status))
		if !f.frozen && f.status.Map != nil {
			f.step()
		}
	case topology.CmdAddShards:
		f.change(w, func() string { return f.addShards(decode[topology.AddShards](args[1])) })
	case topology.CmdMove:
		f.change(w, func() string { return f.addMoves(decode[topology.AddMoves](args[1])) })
	default:
		answerAsNode(w, args)
	}
}

func (f *fakeSentinel) change(w *resp.Writer, apply func() (refused string)) {
	f.changes++
	fate, refused := noFault, ""
	if f.onChange != nil {
		fate = f.onChange()
	}
	if fate != tryAgainBefore {
		refused = apply()
	}
	switch {
	case refused != "":
		w.Error(refused)
	case fate == noFault:
		w.Bulk(encode(f.status.Map))
	case fate != hangUpAfter:
		w.Error("TRYAGAIN no leader")
	}
}

// failOnce gives the next change a fault.
func (f *fakeSentinel) failOnce(fate fault) {
	f.with(func() { f.onChange = func() fault { f.onChange = nil; return fate } })
}

func answerAsNode(w *resp.Writer, args [][]byte) {
	if string(args[0]) == "PING" {
		w.Status("PONG")
	} else {
		w.Error(fmt.Sprintf("ERR unknown command '%s'", args[0]))
	}
}

// serve hangs up on a request that gets no answer.
func serve(listener net.Listener, answer func(*resp.Writer, [][]byte)) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer conn.Close()
			for requests := resp.NewStream(conn, topology.MaxMessage); ; {
				args, _, err := requests.Next()
				if err != nil {
					return
				}
				var w resp.Writer
				answer(&w, args)
				if n, _ := conn.Write(w.Buf); n == 0 {
					return
				}
			}
		}()
	}
}

func encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

func decode[T any](text []byte) (value T) {
	if err := json.Unmarshal(text, &value); err != nil {
		panic(err)
	}
	return value
}

// A screen collects output, and lets a test wait for some.
type screen struct {
	mu      sync.Mutex
	text    strings.Builder
	written chan struct{}
}

func (s *screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case s.written <- struct{}{}:
	default:
	}
	return s.text.Write(p)
}

func (s *screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// patience ends a test that would otherwise hang.
const patience = 2 * time.Minute

func (s *screen) await(t *testing.T, text string) {
	t.Helper()
	for deadline := time.After(patience); !strings.Contains(s.String(), text); {
		select {
		case <-s.written:
		case <-deadline:
			t.Fatalf("no %q in:\n%s", text, s)
		}
	}
}

func newCtl(addrs ...string) (*Ctl, *screen) {
	s := &screen{written: make(chan struct{}, 1)}
	return &Ctl{Addrs: addrs, Timeout: patience, In: strings.NewReader(""), Out: s, Err: s}, s
}

// background runs a command. The result waits for it, after a Ctrl-C if asked to.
func background(t *testing.T, command func(context.Context) error) (finish func(interrupt bool) error) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- command(ctx) }()
	result := sync.OnceValue(func() error { return <-done })
	t.Cleanup(func() { cancel(); _ = result() })
	return func(interrupt bool) error {
		if interrupt {
			cancel()
		}
		return result()
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// contains checks output, or an error.
func contains(t *testing.T, got any, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("no %q in:\n%v", want, got)
		}
	}
}
