package commands_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/commands"
	"github.com/slotkv/slotkv/internal/node/status"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/looptest"
)

// A fakeNode notes what the commands ask of it. Calling a method that it lacks fails the test with a panic.
type fakeNode struct {
	commands.Control
	commands.Replication
	commands.Cluster

	*looptest.Node
	role       status.Role
	membership commands.Membership
	asked      []string
}

func (f *fakeNode) note(format string, args ...any) {
	f.asked = append(f.asked, fmt.Sprintf(format, args...))
}

func (f *fakeNode) SetOptions(pairs [][2]string, inTransaction bool) error {
	f.note("set %v in transaction: %t", pairs, inTransaction)
	return nil
}

func (f *fakeNode) Pause(_ time.Time, reads bool) { f.note("pause reads: %t", reads) }

func (f *fakeNode) Shutdown(_ *clients.Client, how commands.Shutdown, failed func()) {
	f.note("shutdown %+v", how)
	failed()
}

func (f *fakeNode) ReplicaOf(addr string) { f.note("replica of %s", addr) }

func (f *fakeNode) Attach(_ *clients.Client, id string, end replication.Offset) error {
	f.note("attach %s at %d", id, end)
	return engine.Error("TRYAGAIN later")
}

func (f *fakeNode) Membership() (commands.Membership, bool) { return f.membership, f.role.Member }

func start(t *testing.T, options ...string) *fakeNode {
	n := looptest.New(t).Node(options...)
	f := &fakeNode{Node: n, role: status.Role{Leading: true, Primary: true}}
	collector := status.NewCollector(status.Sources{
		Engine: n.Engine, Config: n.Config, Clients: n.Clients, Access: n.Access, Shipper: n.Shipper, Store: n.Store,
		Replicas: n.Replicas, Role: func() status.Role { return f.role },
	})
	configure := commands.Install(commands.Options{
		Engine: n.Engine, Config: n.Config, Clients: n.Clients, Access: n.Access, Status: collector,
		Control: f, Files: n.Store, Replication: f, Cluster: f,
	})
	configure()
	n.Start()
	return f
}

func TestOnlyASoundCommandReachesTheNode(t *testing.T) {
	f := start(t)
	c := f.Dial()
	for _, step := range [][3]string{
		{"CONFIG SET hz 5 timeout", "(error) ERR syntax error"},
		{"CONFIG SET hz 5 timeout 1", "OK", "set [[hz 5] [timeout 1]] in transaction: false"},
		{"MULTI", "OK"},
		{"CONFIG SET hz 6", "QUEUED"},
		{"EXEC", "[OK]", "set [[hz 6]] in transaction: true"},
		{"CLIENT PAUSE -1", "(error) ERR timeout is negative"},
		{"CLIENT PAUSE 10 WRITE", "OK", "pause reads: false"},
		{"CLIENT PAUSE 10", "OK", "pause reads: true"},
		{"REPLICAOF ::1 65536", "(error) ERR Invalid master port"},
		{"REPLICAOF ::1 7000", "OK", "replica of [::1]:7000"},
		{"PSYNC abc x", "(error) ERR value is not an integer or out of range"},
		{"PSYNC abc 101", "(error) TRYAGAIN later", "attach abc at 100"},
		{"SHUTDOWN SAVE NOSAVE", "(error) ERR syntax error"},
		{"SHUTDOWN NOW SAVE", "(error) ERR Errors trying to SHUTDOWN. Check logs.", "shutdown {Save:true NoSave:false Now:true Force:false}"},
		{"WAITAOF 1 0 0", "(error) ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled."},
		{"CLUSTER SLOTS", "(error) ERR This instance has cluster support disabled"},
		{"SLOTKV.PUBLISH channel message", "(error) " + string(commands.ErrNotPeer)},
	} {
		f.asked = nil
		c.Expect(step[0], step[1])
		if asked := strings.Join(f.asked, "; "); asked != step[2] {
			t.Errorf("%s asked the node for %q, want %q", step[0], asked, step[2])
		}
	}
}

func TestClusterSlotsNamesOnlyReplicasThatAreInSync(t *testing.T) {
	f := start(t)
	self, synced, behind := topology.Member{ID: "a", Run: "1"}, topology.Member{ID: "b", Run: "2"}, topology.Member{ID: "c", Run: "3"}
	f.role.Member = true
	f.membership = commands.Membership{Self: self, Sharded: true}
	c := f.Dial()
	c.Expect("CLUSTER SLOTS", "(error) CLUSTERDOWN This node does not know the cluster's slots yet")

	f.membership.Map = &topology.Map{
		Nodes: []topology.Node{
			{Member: behind, Addr: "c:3", Shard: 1}, {Member: synced, Addr: "b:2", Shard: 1}, {Member: self, Addr: "a:1", Shard: 1},
		},
		Shards: []topology.Shard{{ID: 1, Primary: self, LastPrimary: "a", InSync: []topology.Member{self, synced}, Slots: slots.Span(5, 9)}},
	}
	c.Expect("CLUSTER SLOTS", `[[(integer) 5, (integer) 9, ["a", (integer) 1, "a", []], ["b", (integer) 2, "b", []]]]`)
	c.Expect("REPLICAOF NO ONE", "(error) ERR REPLICAOF not allowed in cluster mode.")
}

func TestInfoLeavesOutTheKeyspaceWhileTheGateIsShut(t *testing.T) {
	f := start(t)
	c := f.Dial()
	c.Expect("SET k v", "OK")
	for _, f.Gate.Leased = range []bool{true, false} {
		info := c.Do("INFO")
		if !strings.Contains(info, "role:master") || strings.Contains(info, "db0:keys=1") != f.Gate.Leased {
			t.Errorf("leased: %t; INFO gave %s", f.Gate.Leased, info)
		}
		for _, text := range []string{info, c.Do("INFO memory")} {
			if !strings.Contains(text, "used_memory:") || strings.Contains(text, "number_of_libraries") != f.Gate.Leased {
				t.Errorf("leased: %t; INFO gave %s", f.Gate.Leased, text)
			}
		}
	}
}

func TestTheSlowLogKeepsNoPassword(t *testing.T) {
	c := start(t, "--requirepass", "sesame", "--slowlog-log-slower-than", "0").Dial()
	c.Expect("AUTH sesame", "OK")
	c.Do("HELLO 2 AUTH default sesame")
	c.Expect("CONFIG SET masterauth sesame", "OK")
	c.Expect("ACL SETUSER other >sesame", "OK")
	if log := c.Do("SLOWLOG GET"); strings.Contains(log, "sesame") || !strings.Contains(log, "(redacted)") {
		t.Errorf("the slow log is %s", log)
	}
}

func TestASamplersReadingsAreLeftOutOfLogsAndMonitors(t *testing.T) {
	f := start(t, "--slowlog-log-slower-than", "0")
	sampler, monitor := f.Dial(), f.Dial()
	sampler.Expect("CLIENT SETNAME clusterctl-sampler", "OK")
	monitor.Expect("MONITOR", "OK")
	for _, command := range []string{"INFO memory", "LATENCY HISTOGRAM", "SLOTKV.LOAD", "ECHO seen"} {
		sampler.Do(command)
	}
	if line := monitor.Do("PING"); !strings.Contains(line, "ECHO") {
		t.Errorf("the monitor first sees %s", line)
	}
	sampler.Expect("CLIENT SETNAME other", "OK")
	sampler.Do("INFO stats")
	log := sampler.Do("SLOWLOG GET -1")
	for word, want := range map[string]bool{"memory": false, "HISTOGRAM": false, "SLOTKV.LOAD": false, "seen": true, "stats": true} {
		if strings.Contains(log, word) != want {
			t.Errorf("%s should be in the slow log: %t; it is %s", word, want, log)
		}
	}
}

func TestAClientThatRemovesItsOwnUserGetsTheReplyFirst(t *testing.T) {
	f := start(t)
	c, other := f.Dial(), f.Dial()
	c.Expect("ACL SETUSER temp on >pw +@all", "OK")
	c.Expect("AUTH temp pw", "OK")
	other.Expect("AUTH temp pw", "OK")
	c.Expect("ACL DELUSER temp", "(integer) 1")
	c.Receive(looptest.Closed)
	other.Receive(looptest.Closed)
}

func TestAMonitorSeesWhatAScriptHasReadOnlyWithTheLease(t *testing.T) {
	n := start(t)
	monitor := n.Dial()
	monitor.Expect("MONITOR", "OK")
	n.Gate.Leased = false
	n.Dial().Send("EVAL_RO redis.call('echo',redis.call('get','k')or'') 1 k")
	n.Dial().Expect("PING", "PONG")
	if held := n.Clients.Gated(); held != 2 {
		t.Errorf("%d clients are held, not the caller and the monitor", held)
	}
}
