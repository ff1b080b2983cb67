package cluster_test

import (
	"bytes"
	"fmt"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

// neverBusy keeps a node that is stuck in a command from counting as down while a test runs.
var neverBusy = []string{"--busy-down-after", "3600", "--repl-timeout", "3600"}

func TestALongReadAtAReplicaDoesNotStopWrites(t *testing.T) {
	for _, count := range []int{1, 2} {
		t.Run(fmt.Sprint(count, " replicas"), func(t *testing.T) {
			t.Parallel()
			c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: count, Options: append([]string{"--busy-reply-threshold", "10"}, neverBusy...)})
			primary, replicas := c.Shard("")
			busy, full := replicas[0], primary.Info("sync_full")
			go busy.Client.EvalRO(t.Context(), "while true do end", nil)
			harness.Await(t, "the script runs", func() bool { return busy.Do("PING") != "PONG" })

			primary.Expect("SET k v", "OK")
			primary.AwaitInfo("in_sync_replicas", strconv.Itoa(count-1))

			busy.Expect("SCRIPT KILL", "OK")
			primary.AwaitInfo("in_sync_replicas", strconv.Itoa(count))
			harness.Same(t, harness.Contents(t, busy), harness.Contents(t, primary))
			primary.ExpectInfo("sync_full", full)
		})
	}
}

// A relay passes connections on to a node.
type relay struct {
	port int
	// cuts counts how often the connections with a log have been killed. From then on they drop all, their closing too.
	cuts atomic.Int32
}

func newRelay(t *testing.T, to string) *relay {
	r := &relay{port: harness.Port(t)}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", r.port))
	harness.Must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			node, err := net.Dial("tcp", to)
			if err != nil {
				_ = caller.Close()
				continue
			}
			r.join(t, caller, node)
		}
	}()
	return r
}

func (r *relay) join(t *testing.T, caller, node net.Conn) {
	var carriesLog atomic.Bool
	cuts := r.cuts.Load()
	pass := func(from, to net.Conn) {
		defer to.Close()
		buffer := make([]byte, 1<<16)
		for {
			n, err := from.Read(buffer)
			if bytes.Contains(buffer[:n], []byte("PSYNC")) {
				carriesLog.Store(true)
			}
			if carriesLog.Load() && r.cuts.Load() != cuts {
				<-t.Context().Done()
				return
			}
			if _, writeErr := to.Write(buffer[:n]); err != nil || writeErr != nil {
				return
			}
		}
	}
	go pass(caller, node)
	go pass(node, caller)
}

func TestADeadLogConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	c, replica, primary := pair(t, neverBusy...)
	front := newRelay(t, primary.Addr())
	primary.Stop()
	primary.Command = append(primary.Command, "--announce-port", strconv.Itoa(front.port))
	primary.Start().Ready()
	harness.Await(t, "it has taken over", func() bool { return c.Command("failover --to 127.0.0.1:%d", front.port).Run() == nil })
	primary.Expect("SET k old", "OK")
	primary.AwaitInfo("in_sync_replicas", "1")
	full := primary.Info("sync_full")

	front.cuts.Add(1)
	primary.Expect("SET k new", "OK")
	replica.CatchUp(primary)
	primary.AwaitInfo("in_sync_replicas", "1")
	primary.ExpectInfo("sync_full", full)
	says(t, replica.Log(), "has gone silent")
}

func TestALongClientPauseIsNoOutage(t *testing.T) {
	t.Parallel()
	_, primary, _ := pair(t)
	for _, mode := range []string{"WRITE", "ALL"} {
		primary.Expect("CLIENT PAUSE 2800 "+mode, "OK") // A command waits 2 s for a shard that cannot serve.
		primary.Expect("SET k v", "OK")
	}
}

func TestASentinelSaysThatItCannotChangeTheLease(t *testing.T) {
	t.Parallel()
	sentinel := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1}).Sentinels[0]
	sentinel.Stop()
	sentinel.Command = append(sentinel.Command, "--lease-ms", "400")
	sentinel.Start()
	harness.Await(t, "it warns", func() bool { return strings.Contains(sentinel.Log(), "lease-ms=150") })
}
