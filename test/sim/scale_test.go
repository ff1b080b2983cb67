package sim

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"
)

func largeWorld(t *testing.T, nodes int) *world {
	w := newWorld(rand.New(rand.NewPCG(1, 0)), shape{shards: nodes / 2, replicas: 1, downAfter: time.Second, backlog: 64})
	w.await("after its creation", w.unfinished)
	if w.failure != nil {
		t.Fatal(w.failure)
	}
	return w
}

// traffic returns the bytes that the leader of the sentinels sends and receives in a quiet second.
func (w *world) traffic(t *testing.T) (bytes int) {
	w.meter = func(from, to *process, message any) {
		if leader := w.raft.leader.process; from == leader || to == leader {
			text, err := json.Marshal(message)
			if err != nil {
				t.Fatal(err)
			}
			bytes += len(text)
		}
	}
	w.runFor(time.Second)
	w.meter = nil
	return bytes
}

// outage cuts the power of some shards' primaries, and returns how long it is until all serve again.
func (w *world) outage(t *testing.T, first, count int) time.Duration {
	began, epoch := w.now, w.raft.committed.Epoch
	for i := range count {
		w.crash(w.byNodeID[w.raft.committed.Shards[first+i].Primary.ID], powerOff)
	}
	for i := range count {
		if !w.runUntil(recoveryLimit, func() bool {
			n := w.byNodeID[w.raft.committed.Shards[first+i].LastPrimary].node
			return n != nil && n.machine.CanServe()
		}) {
			t.Fatalf("shard %d has not recovered: %v", first+i+1, w.failure)
		}
	}
	if failovers := int(w.raft.committed.Epoch - epoch); failovers != count {
		t.Errorf("%d failovers for %d primaries", failovers, count)
	}
	return w.now - began
}

// Bytes and virtual time do not depend on the machine.
func TestAThousandNodes(t *testing.T) {
	small, large := largeWorld(t, 100), largeWorld(t, 1000)
	few, many := small.traffic(t), large.traffic(t)
	t.Logf("the leader's traffic: %d bytes a second with 100 nodes, %d with 1000", few, many)
	if many > 11*few {
		t.Error("that is more than linear")
	}
	one, third := large.outage(t, 0, 1), large.outage(t, 1, 167)
	t.Logf("one primary is replaced in %v, and 167 of 500 in %v", one, third)
	if third > one*5/4 {
		t.Error("they are not replaced side by side")
	}
}
