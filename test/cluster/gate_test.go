package cluster_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/harness"
)

// stalled starts a shard of three, and freezes one replica once prepare has run. The sentinels are so
// patient that the gate then stays shut until that replica is thawed.
func stalled(t *testing.T, prepare func(primary, running *harness.Process)) (primary, frozen *harness.Process) {
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: 2, SentinelOptions: []string{"--down-after-ms", "60000", "--lease-ms", "30000"}})
	primary, replicas := c.Shard("")
	prepare(primary, replicas[1])
	replicas[0].Signal(syscall.SIGSTOP)
	return primary, replicas[0]
}

// awaitCall waits until a node has run a command. The answer comes after any reply that was not held.
func awaitCall(t *testing.T, node *harness.Process, command string) {
	t.Helper()
	harness.Await(t, command+" has run", func() bool { return strings.Contains(node.Do("INFO commandstats"), "cmdstat_"+command+":") })
}

// askAndHangUp does what `echo INFO | nc` does.
func askAndHangUp(t *testing.T, node *harness.Process, requests string) string {
	conn, err := net.Dial("tcp", node.Addr())
	harness.Must(t, err)
	defer conn.Close()
	harness.Must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
	_, err = io.WriteString(conn, requests)
	harness.Must(t, err)
	harness.Must(t, conn.(*net.TCPConn).CloseWrite())
	replies, err := io.ReadAll(conn)
	harness.Must(t, err)
	return string(replies)
}

func TestWhatShowsDataWaitsForTheGate(t *testing.T) {
	t.Parallel()
	primary, frozen := stalled(t, func(primary, _ *harness.Process) { primary.Expect("RPUSH q job", "1") })
	popped := later(primary, "LPOP q")
	awaitCall(t, primary, "lpop")

	slot := slots.Of([]byte("q"))
	reads := map[string]string{
		"BLPOP q 0.01": "nil",
		fmt.Sprint("CLUSTER COUNTKEYSINSLOT ", slot):     "0",
		fmt.Sprint("CLUSTER GETKEYSINSLOT ", slot, " 9"): "[]",
		"INFO keyspace":  "# Keyspace",
		"MEMORY STATS":   "keys.count",
		"FUNCTION STATS": "libraries_count",
		"DBSIZE":         "0",
	}
	replies := map[string]<-chan string{}
	for command := range reads {
		replies[command] = later(primary, command)
	}
	harness.Await(t, "all replies are held", func() bool {
		return strings.Contains(primary.Do("INFO stats"), fmt.Sprint("gate_held_clients:", 1+len(reads), "\r"))
	})

	primary.Expect("PING", "PONG")
	for _, command := range []string{"INFO", "INFO all", "INFO replication"} {
		if info := primary.Do("%s", command); !strings.Contains(info, "role:master") || strings.Contains(info, "# Keyspace") {
			t.Errorf("while the gate is shut, %s gives %s", command, info)
		}
	}
	if info := askAndHangUp(t, primary, "INFO\r\nPING\r\n"); !strings.Contains(info, "role:master") || !strings.HasSuffix(info, "+PONG\r\n") {
		t.Errorf("a client that has no more to say got %q", info)
	}

	frozen.Signal(syscall.SIGCONT)
	<-popped
	for command, want := range reads {
		if got := <-replies[command]; !strings.Contains(got, want) {
			t.Errorf("%s got %q, want %q", command, got, want)
		}
	}
	primary.Expect("SET k v", "OK")
	primary.AwaitInfo("db0", "keys=1,expires=0,avg_ttl=0,keys_with_volatile_items=0")
}

// The message comes first in its transaction, and must still wait for the write after it.
func TestAForwardedMessageWaitsForTheGate(t *testing.T) {
	t.Parallel()
	var other *harness.Process
	var messages <-chan *redis.Message
	primary, frozen := stalled(t, func(primary, running *harness.Process) {
		listener := running.Connect(2).Subscribe(t.Context(), "paid")
		t.Cleanup(func() { _ = listener.Close() })
		_, err := listener.Receive(t.Context())
		harness.Must(t, err)
		other, messages = running, listener.Channel()
		primary.Expect("PUBLISH paid first", "0") // which opens the way there
		<-messages
	})
	done, client := make(chan error, 1), primary.Connect(2)
	go func() {
		_, err := client.TxPipelined(t.Context(), func(p redis.Pipeliner) error {
			p.Publish(t.Context(), "paid", "order")
			p.Set(t.Context(), "order", "paid", 0)
			return nil
		})
		done <- err
	}()
	awaitCall(t, primary, "set")
	other.CatchUp(primary)
	other.Expect("PUBLISH paid meanwhile", "1")
	if got := (<-messages).Payload; got != "meanwhile" {
		t.Fatalf("a subscriber heard of %s before it was committed", got)
	}
	frozen.Signal(syscall.SIGCONT)
	harness.Must(t, <-done)
	if got := (<-messages).Payload; got != "order" {
		t.Errorf("after the commit a subscriber got %s", got)
	}
}

func TestPublishersCostAPlannedFailoverNoFullResync(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: 1, Create: "--unsharded --name m"})
	ctx, stop := context.WithCancel(t.Context())
	var publishers sync.WaitGroup
	defer publishers.Wait()
	defer stop()
	for _, node := range c.Nodes {
		client := node.Connect(2)
		publishers.Go(func() {
			for ctx.Err() == nil {
				client.Publish(ctx, "news", "x")
			}
		})
	}
	fullResyncs := func() string { return c.Nodes[0].Info("sync_full") + " and " + c.Nodes[1].Info("sync_full") }
	before := fullResyncs()
	for range 3 {
		c.Ctl("failover 1")
		harness.Await(t, "both nodes are in sync", func() bool { return len(c.Status().Map.Shards[0].InSync) == 2 })
	}
	if after := fullResyncs(); after != before {
		t.Errorf("the nodes had served %s full resyncs, and now %s", before, after)
	}
}
