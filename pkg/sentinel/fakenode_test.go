package sentinel

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A fakeNode plays a data node whose replicas and migrations are always ready.
type fakeNode struct {
	kill func()

	mu      sync.Mutex
	report  topology.Report
	offsets topology.Offsets
	maps    map[uint64]*topology.Map
	refusal string
	heardBy map[string]bool // the sentinels that have answered on the present connection
}

func startNode(t *testing.T, id topology.NodeID, offset replication.Offset, sentinels ...string) *fakeNode {
	n := &fakeNode{maps: map[uint64]*topology.Map{}, heardBy: make(map[string]bool), report: topology.Report{
		Speaks: topology.Spoken(),
		Member: topology.Member{ID: id, Run: topology.RunID(rand.Text())}, Addr: string(id) + ":6379",
		Position: replication.Position{Epoch: 1, Offset: offset},
	}}
	ctx, cancel := context.WithCancel(context.Background())
	var links sync.WaitGroup
	for _, addr := range sentinels {
		links.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(25 * time.Millisecond) {
				n.converse(ctx, addr)
			}
		})
	}
	n.kill = func() { cancel(); links.Wait() }
	t.Cleanup(n.kill)
	return n
}

func (n *fakeNode) holds(condition func() bool) func() bool {
	return func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		return condition()
	}
}

func (n *fakeNode) converse(ctx context.Context, addr string) {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	go func() {
		for err := error(nil); err == nil; time.Sleep(topology.ReportEvery) {
			n.mu.Lock()
			message := frame(topology.MsgReport, n.report)
			n.mu.Unlock()
			_, err = conn.Write(message)
		}
	}()
	for stream := resp.NewStream(conn, topology.MaxMessage); ; {
		message, _, err := stream.Next()
		n.mu.Lock()
		n.heardBy[addr] = err == nil
		n.mu.Unlock()
		if err != nil {
			return
		}
		n.receive(string(message[0]), message[1])
	}
}

func (n *fakeNode) receive(name string, body []byte) {
	n.mu.Lock()
	defer n.mu.Unlock()
	m, patch := new(topology.Map), new(topology.Patch)
	into := map[string]any{
		topology.MsgMap: m, topology.MsgPatch: patch, topology.MsgOffsets: &n.offsets, topology.MsgRefused: &n.refusal, topology.MsgSentinels: new(topology.SentinelAddrs),
	}
	if err := json.Unmarshal(body, into[name]); err != nil {
		panic(err)
	}
	if name == topology.MsgPatch {
		m, _ = patch.Apply(n.maps[patch.Base])
	}
	n.maps[m.Version] = m
	if m.Version > n.report.MapVersion {
		n.follow(m)
	}
}

func (n *fakeNode) follow(m *topology.Map) {
	r := &n.report
	r.Cluster, r.MapVersion, r.InSyncRequest = m.Cluster, m.Version, topology.InSyncRequest{}
	node := m.Node(r.ID)
	if node == nil || node.Shard == 0 {
		return
	}
	shard := m.Shard(node.Shard)
	if shard.Fenced() {
		r.Candidacy = shard.Epoch
	}
	if move := m.ActiveMove(shard.ID); move != nil {
		r.Migration = topology.MigrationProgress{Attempt: move.Attempt.ID, Ready: true}
	}
	request := topology.InSyncRequest{Version: shard.Version}
	for _, peer := range m.NodesOf(shard.ID) {
		if !peer.Down {
			request.InSync = append(request.InSync, peer.Member)
		}
	}
	if shard.Primary == r.Member && len(request.InSync) > len(shard.InSync) {
		r.InSyncRequest = request
	}
}

// startShard makes shard 1 of the primary a, and the replicas b and c, of which c is further ahead.
func startShard(t *testing.T, via *process, sentinels ...string) (a *fakeNode) {
	t.Helper()
	a = startNode(t, "a", 30, sentinels...)
	startNode(t, "b", 10, sentinels...)
	startNode(t, "c", 20, sentinels...)
	request := topology.AddShards{Shards: [][]topology.NodeID{{"a", "b", "c"}}}
	via.change(topology.CmdAddShards, request, func(m *topology.Map) bool { return m.LastShard == 1 })
	via.awaitMap("the replicas to be in sync", func(m *topology.Map) bool { return len(m.Shard(1).InSync) == 3 })
	return a
}

// failOver kills the primary of startShard once all of g hear it, so that they see its connections close.
func (g group) failOver(a *fakeNode) {
	g[0].t.Helper()
	for _, p := range g {
		await(p.t, "the primary to be heard", a.holds(func() bool { return a.heardBy[p.addr()] }))
	}
	a.kill()
	g[0].awaitMap("c to be promoted", func(m *topology.Map) bool { return m.Shard(1).Primary.ID == "c" })
}
