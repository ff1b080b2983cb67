package cluster_test

import (
	"context"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

// longestPause offers writes to every node of a shard, and returns the longest time around a fault in which none was acknowledged.
func longestPause(b *testing.B, c *harness.Cluster, fault func()) (longest time.Duration) {
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	acknowledged := make(chan time.Time)
	var writers sync.WaitGroup
	for _, node := range c.Nodes {
		writers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
				if node.Client.Incr(ctx, "n").Err() != nil {
					continue
				}
				select {
				case acknowledged <- time.Now():
				case <-ctx.Done():
				}
			}
		})
	}
	last := <-acknowledged
	fault()
	for end := time.Now().Add(2 * time.Second); last.Before(end); {
		next := <-acknowledged
		longest = max(longest, next.Sub(last))
		last = next
	}
	stop()
	for _, node := range c.Nodes {
		node.Kill()
	}
	writers.Wait()
	return longest
}

func BenchmarkPauses(b *testing.B) {
	kill := (*harness.Process).Kill
	freeze := func(p *harness.Process) { p.Signal(syscall.SIGSTOP) }
	for _, fault := range []struct {
		name      string
		replicas  int
		ofPrimary bool
		do        func(*harness.Process)
	}{
		{"primary killed", 1, true, kill},
		{"primary frozen", 1, true, freeze},
		{"replica killed", 1, false, kill},
		{"only replica frozen", 1, false, freeze},
		{"one of two replicas frozen", 2, false, freeze},
	} {
		b.Run(fault.name, func(b *testing.B) {
			var pauses []time.Duration
			for b.Loop() {
				c := harness.NewCluster(b, harness.Shape{Sentinels: 3, Shards: 1, Replicas: fault.replicas})
				primaries, victims := c.Settle()
				if fault.ofPrimary {
					victims = primaries
				}
				time.Sleep(time.Second) // A node that has just started waits longer before it becomes a candidate.
				pauses = append(pauses, longestPause(b, c, func() { fault.do(victims[0]) }))
				for _, sentinel := range c.Sentinels {
					sentinel.Kill()
				}
			}
			slices.Sort(pauses)
			b.ReportMetric(float64(pauses[len(pauses)/2].Milliseconds()), "median-ms")
		})
	}
}
