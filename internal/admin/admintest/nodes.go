package admintest

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Nodes are fakes that answer what a view asks of nodes. Each seems to run 1,000 commands in a second, on one key.
type Nodes struct {
	// MostAtOnce is the most requests for INFO that they have had at one time.
	MostAtOnce atomic.Int64

	atOnce  atomic.Int64
	started time.Time
}

// HotKey is the key that all Nodes name.
const HotKey = "<b>hot\x00\xff\u202e"

// PasswordHash is that of the user "app" at all Nodes.
const PasswordHash = "5e884898da28047151d0e56f8dc6292773603d0d6aabbdd62a11ef721d1542d8"

// StartReachable is Start for nodes that listen on loopback, in three zones.
func StartReachable(t *testing.T, nodes, shards int) (*Sentinel, *Nodes) {
	t.Helper()
	listener := Listen(t)
	f, fakes := NewSentinel(listener.Addr().String()), &Nodes{started: time.Now()}
	for i := range nodes {
		node := Listen(t)
		go Serve(node, fakes.answer)
		f.Join(node.Addr().String())
		f.Status.Map.Nodes[i].Zone = string(rune('a' + i%3))
	}
	f.Grow(shards)
	for i := range f.Status.Map.Shards {
		f.Status.Map.Shards[i].LastPrimary = f.Status.Map.Shards[i].Primary.ID
	}
	go Serve(listener, f.Answer)
	return f, fakes
}

func (n *Nodes) answer(w *resp.Writer, args [][]byte) {
	age := time.Since(n.started)
	calls := age.Milliseconds()
	switch string(args[0]) {
	case "ping":
		w.Status("PONG")
	case "info":
		now := n.atOnce.Add(1)
		for most := n.MostAtOnce.Load(); now > most && !n.MostAtOnce.CompareAndSwap(most, now); {
			most = n.MostAtOnce.Load()
		}
		time.Sleep(time.Millisecond) // so that requests overlap
		n.atOnce.Add(-1)
		w.String(fmt.Sprintf("used_memory:1048576\r\nkeyspace_hits:%d\r\nkeyspace_misses:%d\r\n", 3*calls, calls))
	case "LATENCY":
		const command = "$%d\r\n%s\r\n*4\r\n+calls\r\n:%d\r\n+histogram_usec\r\n*2\r\n:16\r\n:%[3]d\r\n"
		w.Buf = fmt.Appendf(w.Buf, "*4\r\n"+command, 3, "get", calls)
		w.Buf = fmt.Appendf(w.Buf, command, 11, "slotkv.load", 1000*calls)
	case "acl":
		w.Array(2)
		w.String("user app on #" + PasswordHash + " ~app:* +@all")
		w.String(topology.OpenDefault)
	case topology.CmdLoad:
		slot, traffic := slots.Of([]byte(HotKey)), topology.Traffic{Commands: calls}
		w.Bulk(Encode(topology.LoadReport{
			Start: n.started.UnixNano(), Age: age, Slots: topology.SlotRecords{}.Append(topology.SlotRecord{Slot: slot, Traffic: traffic}),
			HotKeys: []topology.HotKey{{KeyName: topology.KeyName{Slot: slot, Name: []byte(HotKey), Length: 1 << 20}, Traffic: traffic}},
		}))
	default:
		AnswerAsNode(w, args)
	}
}
