package cli

import (
	"context"
	"testing"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/admintest"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

func TestStatusOfATroubledCluster(t *testing.T) {
	t.Parallel()
	f := admintest.Start(t, 7, 2)
	f.With(func() {
		f.Grow(1)
		m := f.Status.Map
		m.Shard(1).InSync = m.Shard(1).InSync[:1]
		m.Shard(2).Primary = topology.Member{}
		m.Moves = []topology.Move{{From: 1, To: 3, Slots: slots.Span(100, 1023)}}
		m.Shard(1).Slots, m.Shard(3).Slots = slots.Span(100, 8191), slots.Span(0, 99)
		f.Status.Waiting = map[topology.ShardID]string{2: "waits for node2:6379"}
		f.Status.Sentinels = append(f.Status.Sentinels, topology.SentinelStatus{Addr: "sentinel2:26379"})
		f.Alter("node1:6379", func(h *topology.Health) { h.Report.Keys, h.Report.Memory, h.Report.Position.Offset = 12, 3<<20, 812 })
		f.Alter("node2:6379", func(h *topology.Health) { h.Up = false })
		f.Alter("node6:6379", func(h *topology.Health) { h.Report.DiskFault = "no space left on device" })
		f.Alter("node7:6379", func(h *topology.Health) { h.Report.Loading = true })
	})
	c, out := newCLI(f.Addr)
	admintest.Must(t, c.Status(t.Context(), StatusOptions{}))
	const want = `Sentinels: 1 of 2 up, led by sentinel1:26379

SHARD  NODE        ROLE     STATE    KEYS  MEMORY   OFFSET  VERSION
1      node1:6379  primary  serving  12    3.0 MiB  812     -
1      node3:6379  replica  syncing  0     0.0 b    0       -
2      node2:6379  replica  down     -     -        -       -
2      node4:6379  replica  waiting  0     0.0 b    0       -
3      node5:6379  primary  serving  0     0.0 b    0       -
3      node6:6379  replica  in sync  0     0.0 b    0       -
-      node7:6379  spare    loading  -     -        -       -

SHARD  SLOTS  0                                                          16383
1      8092   ▒███████████████████████████████································
2      8192   ································████████████████████████████████
3      100    ▒+++····························································

Moving shard 1 -> shard 3: 924 slots left

Warning: sentinel sentinel2:26379 is down
Warning: shard 1: its primary node1:6379 is alone in the in-sync set, so no replica can take over
Warning: shard 2 cannot serve: waits for node2:6379
Warning: node node2:6379 is down
Warning: node node6:6379 cannot write to its disk: no space left on device
`
	if out.String() != want {
		t.Errorf("got:\n%s\nwant:\n%s", out, want)
	}
}

func TestRenderSparseStatuses(t *testing.T) {
	for status, want := range map[string]string{
		`{"expected_sentinels":3,"sentinels":[{"up":true}]}`: "1 of 3 up, no leader\n\nWarning: the sentinels have not formed",
		`{"map":{}}`: "clusterctl create",
		`{"map":{"nodes":[{"addr":"a:1","outside":"b:2"}]}}`:                               "a:1   b:2      spare",
		`{"map":{"last_shard":1,"shards":[{"id":1,"primary":{"id":"x"},"in_sync":[{}]}]}}`: "shard 1 has no slots",
	} {
		admintest.Contains(t, render(admin.StatusOf(admintest.Decode[*topology.Status]([]byte(status)))), want)
	}
}

func TestStatusAsJSON(t *testing.T) {
	t.Parallel()
	c, out := newCLI(admintest.Start(t, 2, 1).Addr)
	admintest.Must(t, c.Status(t.Context(), StatusOptions{JSON: true}))
	if status := admintest.Decode[topology.Status]([]byte(out.String())); status.Map.Shard(1).Slots != slots.Full() {
		t.Errorf("got %s", out)
	}
	admintest.Contains(t, out, `"warnings":[]`)
}

func TestWatchOutlivesTheSentinel(t *testing.T) {
	t.Parallel()
	f := admintest.Start(t, 2, 1)
	c, out := newCLI(f.Addr)
	finish := admintest.Background(t, func(ctx context.Context) error { return c.Status(ctx, StatusOptions{Watch: true}) })
	out.Await(t, "Every shard is serving.")
	f.With(func() { f.Alter("node2:6379", func(h *topology.Health) { h.Up = false }) })
	out.Await(t, "node node2:6379 is down")
	f.With(func() { f.Mute = true })
	out.Await(t, "No sentinel answers")
	admintest.Must(t, finish(true))
}
