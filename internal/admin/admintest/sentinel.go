package admintest

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A Sentinel speaks clusterctl's side of the protocol. Its time is the requests for its status:
// after each, the cluster takes one step.
type Sentinel struct {
	mu      sync.Mutex
	Addr    string
	Status  topology.Status
	Events  []topology.Event
	Changes int // requests for a change, granted or not

	Frozen   bool                // the cluster takes no steps
	Mute     bool                // it hangs up on every request
	OnChange func() (fate Fault) // runs before each change
}

// Fault is what happens to a request for a change.
type Fault int

// The faults.
const (
	NoFault Fault = iota
	TryAgainBefore
	TryAgainAfter
	HangUpAfter
)

// slotsPerStep makes a rebalance take a few steps.
const slotsPerStep = 1000

// NewSentinel returns a leader with an empty map, which does not listen.
func NewSentinel(addr string) *Sentinel {
	return &Sentinel{Addr: addr, Status: topology.Status{
		Map: &topology.Map{Cluster: "fake", Version: 1}, Expected: 1, Nodes: map[topology.NodeID]topology.Health{},
		Sentinels: []topology.SentinelStatus{{ID: "s1", Addr: "sentinel1:26379", Up: true, Voter: true, Leader: true}},
	}}
}

// Listen listens on a free port of loopback until the test ends.
func Listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// Start starts a sentinel that node1:6379 and so on have joined, and that has made shards of two
// of the first of them.
func Start(t *testing.T, nodes, shards int) *Sentinel {
	t.Helper()
	listener := Listen(t)
	f := NewSentinel(listener.Addr().String())
	for i := nodes; i > 0; i-- {
		f.Join(fmt.Sprintf("node%d:6379", i))
	}
	if shards > 0 {
		f.Grow(shards)
	}
	go Serve(listener, f.Answer)
	return f
}

// With changes or reads the fake while it runs.
func (f *Sentinel) With(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

// Join makes a node whose id is its address.
func (f *Sentinel) Join(addr string) {
	member := topology.Member{ID: topology.NodeID(addr), Run: "run"}
	if f.Status.Map.Node(member.ID) == nil {
		f.Status.Map.Nodes = append(f.Status.Map.Nodes, topology.Node{Member: member, Addr: addr})
	}
	f.Status.Nodes[member.ID] = topology.Health{Up: true, Report: topology.Report{Member: member, Addr: addr}}
}

// Alter changes what the sentinel knows of a node.
func (f *Sentinel) Alter(id topology.NodeID, change func(*topology.Health)) {
	health := f.Status.Nodes[id]
	change(&health)
	f.Status.Nodes[id] = health
}

// Grow makes shards of two spares each, in the order of their names, and brings them into sync.
func (f *Sentinel) Grow(shards int) {
	spares := f.Status.Map.NodesOf(0)
	slices.SortFunc(spares, func(a, b topology.Node) int { return cmp.Or(len(a.Addr)-len(b.Addr), cmp.Compare(a.Addr, b.Addr)) })
	request := topology.AddShards{LastShard: f.Status.Map.LastShard}
	for i := range shards {
		request.Shards = append(request.Shards, []topology.NodeID{spares[i].ID, spares[shards+i].ID})
	}
	f.AddShards(request)
	f.Step()
	f.Step()
}

// AddShards carries out a request, or returns why not.
func (f *Sentinel) AddShards(request topology.AddShards) (refused string) {
	m := f.Status.Map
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

// AddMoves carries out a request, or returns why not.
func (f *Sentinel) AddMoves(request topology.AddMoves) (refused string) {
	m := f.Status.Map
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

// Step lets the nodes act on the map, then brings replicas into sync and moves some slots.
func (f *Sentinel) Step() {
	m := f.Status.Map
	for _, node := range m.Nodes {
		f.Alter(node.ID, func(h *topology.Health) { h.Report.MapVersion = m.Version })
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
	move := &m.Moves[0]
	n := 0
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

// Answer writes the reply to a request.
func (f *Sentinel) Answer(w *resp.Writer, args [][]byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.Mute {
		return
	}
	switch string(args[0]) {
	case topology.CmdStatus:
		w.Bulk(Encode(f.Status))
		if !f.Frozen && f.Status.Map != nil {
			f.Step()
		}
	case topology.CmdEvents:
		w.Bulk(Encode(f.Events))
	case topology.CmdAddShards:
		f.change(w, func() string { return f.AddShards(Decode[topology.AddShards](args[1])) })
	case topology.CmdMove:
		f.change(w, func() string { return f.AddMoves(Decode[topology.AddMoves](args[1])) })
	case topology.CmdPlace:
		f.Status.Map.Pinned = f.Status.Map.Pinned.Union(Decode[topology.Place](args[1]).Pin)
		w.Bulk(Encode(f.Status.Map))
	default:
		AnswerAsNode(w, args)
	}
}

func (f *Sentinel) change(w *resp.Writer, apply func() (refused string)) {
	f.Changes++
	fate := NoFault
	refused := ""
	if f.OnChange != nil {
		fate = f.OnChange()
	}
	if fate != TryAgainBefore {
		refused = apply()
	}
	switch {
	case refused != "":
		w.Error(refused)
	case fate == NoFault:
		w.Bulk(Encode(f.Status.Map))
	case fate != HangUpAfter:
		w.Error("TRYAGAIN no leader")
	}
}

// FailOnce gives the next change a fault.
func (f *Sentinel) FailOnce(fate Fault) {
	f.With(func() { f.OnChange = func() Fault { f.OnChange = nil; return fate } })
}

// AnswerAsNode knows only PING.
func AnswerAsNode(w *resp.Writer, args [][]byte) {
	if string(args[0]) == "PING" {
		w.Status("PONG")
	} else {
		w.Error(fmt.Sprintf("ERR unknown command '%s'", args[0]))
	}
}

// Serve hangs up on a request that gets no answer.
func Serve(listener net.Listener, answer func(*resp.Writer, [][]byte)) {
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

// StartGrown starts three shards and a fourth with no slots.
func StartGrown(t *testing.T) *Sentinel {
	f := Start(t, 8, 3)
	f.With(func() { f.Grow(1) })
	return f
}
