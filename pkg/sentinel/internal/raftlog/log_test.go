package raftlog

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

var newSample = flag.String("new-sample", "", "write a sample of today's format to this folder")

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lead runs a sole voter in dir, and calls use once it leads. It returns what stopped the log early.
func lead(dir string, use func(*Log)) error {
	store, err := OpenStore(dir)
	if err != nil {
		return err
	}
	defer store.Close()
	ctx, fail := context.WithCancelCause(context.Background())
	defer fail(nil)
	l, err := Open(ctx, store, Options{OnNews: func() {}, Fail: fail, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	stopped := make(chan struct{})
	go func() { l.Run(); close(stopped) }()
	defer func() { fail(nil); <-stopped }()
	if store.Cluster() == "" {
		if err := l.Bootstrap([]string{store.Identity().ID}); err != nil {
			return err
		}
	}
	for !l.Leading() && ctx.Err() == nil {
		time.Sleep(10 * time.Millisecond)
	}
	if ctx.Err() == nil {
		use(l)
	}
	return context.Cause(ctx)
}

func commit(t *testing.T, l *Log, changes ...planner.Change) {
	outcomes, err := l.Propose(changes...)
	for _, outcome := range outcomes {
		err = errors.Join(err, outcome.Err)
	}
	check(t, err)
}

// writeSample leaves a snapshot, and after it an entry with the other kinds of change that the sample of format 1 has.
func writeSample(t *testing.T, dir string) {
	a, b, c := topology.Member{ID: "a", Run: "1"}, topology.Member{ID: "b", Run: "2"}, topology.Member{ID: "c", Run: "3"}
	start := func(id topology.AttemptID, slot slots.Slot) planner.Change {
		return planner.Change{StartAttempt: &planner.StartAttempt{From: 1, To: 2, Attempt: topology.Attempt{ID: id, Slots: slots.Span(slot, slot)}}}
	}
	check(t, lead(dir, func(l *Log) {
		commit(t, l, planner.Change{Bootstrap: &planner.Bootstrap{Cluster: "sample", DownAfter: time.Second}},
			planner.Change{Register: &planner.Register{Member: a, Addr: "a:6379", Outside: "127.0.0.1:7000"}},
			planner.Change{Register: &planner.Register{Member: b, Addr: "b:6379"}},
			planner.Change{AddShards: &planner.AddShards{Shards: [][]topology.Member{{a, b}}}})
		check(t, l.raft.Snapshot().Error())
		commit(t, l, planner.Change{Register: &planner.Register{Member: c, Addr: "c:6379"}},
			planner.Change{AddShards: &planner.AddShards{LastShard: 1, Shards: [][]topology.Member{{c}}}},
			planner.Change{SetInSync: &planner.SetInSync{ShardVersion: planner.ShardVersion{Shard: 1, Version: 1}, InSync: []topology.Member{a, b}}},
			planner.Change{MarkHealth: &planner.MarkHealth{Member: a, Down: true}},
			planner.Change{Fence: &planner.Fence{ShardVersion: planner.ShardVersion{Shard: 1, Version: 2}, Reason: "is down"}},
			planner.Change{Promote: &planner.Promote{ShardVersion: planner.ShardVersion{Shard: 1, Version: 3}, Primary: b, InSync: []topology.Member{b}}},
			planner.Change{AddMoves: &planner.AddMoves{Moves: []topology.Move{{From: 1, To: 2, Slots: slots.Span(0, 9)}}}},
			start(1, 0), planner.Change{Flip: &planner.Flip{AttemptRef: planner.AttemptRef{Attempt: 1}}},
			start(2, 1), planner.Change{AbortAttempt: &planner.AbortAttempt{AttemptRef: planner.AttemptRef{Attempt: 2}, Reason: "it has stalled"}},
			start(3, 1))
	}))
}

func copyOfSample(t *testing.T) string {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	return dir
}

func TestStoredStateOpens(t *testing.T) {
	t.Parallel()
	today := t.TempDir()
	writeSample(t, today)
	want, err := os.ReadFile("testdata/map.json")
	check(t, err)
	for _, dir := range []string{today, copyOfSample(t)} {
		check(t, lead(dir, func(l *Log) {
			m := l.Map().Clone()
			for i := range m.Shards { // The upgrade from protocol 1 overwrites these.
				m.Shards[i].Shed, m.Shards[i].PrimaryEpoch, m.Shards[i].EarlierEpochs = slots.Set{}, 0, nil
			}
			if got, _ := json.MarshalIndent(m, "", "  "); !bytes.Equal(got, bytes.TrimSpace(want)) {
				t.Errorf("the map is\n%s", got)
			}
		}))
	}
}

// upgradeSample takes the sample of format 1 to protocol 2, with a snapshot and an entry that have what is new in that.
func upgradeSample(t *testing.T) string {
	dir, b := copyOfSample(t), topology.Member{ID: "b", Run: "2"}
	at := func(offset replication.Offset) replication.Position {
		return replication.Position{Epoch: 4, Offset: offset}
	}
	check(t, lead(dir, func(l *Log) {
		commit(t, l, planner.Change{BeginTerm: &planner.BeginTerm{Term: "t-1"}}, planner.Change{Upgrade: &planner.Upgrade{To: 2}},
			planner.Change{Import: &planner.Import{Import: topology.Import{ID: "i", Source: "dump.rdb"}}})
		check(t, l.raft.Snapshot().Error())
		commit(t, l, planner.Change{Acknowledge: &planner.Acknowledge{Version: 1}},
			planner.Change{AbortAttempt: &planner.AbortAttempt{AttemptRef: planner.AttemptRef{Attempt: 3}, Reason: "no room", Needs: 100}},
			planner.Change{Fence: &planner.Fence{ShardVersion: planner.ShardVersion{Shard: 1, Version: 4}, Reason: "is down"}},
			planner.Change{Promote: &planner.Promote{
				ShardVersion: planner.ShardVersion{Shard: 1, Version: 5}, Primary: b, InSync: []topology.Member{b}, Position: at(10), OfAll: true, Loss: "has lost writes",
			}},
			planner.Change{RaiseHighWater: &planner.RaiseHighWater{Marks: []planner.Watermark{{Shard: 1, Epoch: 4, At: at(30)}}}},
			planner.Change{RecordLostWrites: &planner.RecordLostWrites{Shard: 1, Addr: "a:6379", At: at(20), Bytes: 10}})
	}))
	return dir
}

func TestStateOfProtocolTwoOpens(t *testing.T) {
	t.Parallel()
	today, stored := upgradeSample(t), t.TempDir()
	if *newSample != "" {
		check(t, os.CopyFS(*newSample, os.DirFS(today)))
	}
	check(t, os.CopyFS(stored, os.DirFS("testdata/format2")))
	want, err := os.ReadFile("testdata/map2.json")
	check(t, err)
	for _, dir := range []string{today, stored} {
		check(t, lead(dir, func(l *Log) {
			if got, _ := json.MarshalIndent(l.Map(), "", "  "); !bytes.Equal(got, bytes.TrimSpace(want)) {
				t.Errorf("the map is\n%s", got)
			}
		}))
	}
}

func TestUnreadableStateStopsTheSentinel(t *testing.T) {
	t.Parallel()
	for want, spoil := range map[string]func(dir string){
		"raft.db: its format is 2": func(dir string) {
			store, err := OpenStore(dir)
			check(t, err)
			check(t, errors.Join(store.save(Identity{Format: 2}), store.Close()))
		},
		"log: its format is 99": func(dir string) {
			_ = lead(dir, func(l *Log) { _ = l.await(l.raft.Apply([]byte(`{"format":99}`), 0)) }) // It fails at each start from now on.
		},
		"raft.db: it is damaged": func(dir string) {
			path := filepath.Join(dir, storeFile)
			data, err := os.ReadFile(path)
			check(t, err)
			clear(data[8192:]) // all but the two pages that have checksums
			check(t, os.WriteFile(path, data, 0o600))
		},
		"snapshots": func(dir string) {
			paths, _ := filepath.Glob(filepath.Join(dir, "snapshots/*/state.bin"))
			check(t, os.WriteFile(paths[0], []byte("{}"), 0o600))
		},
	} {
		dir := copyOfSample(t)
		spoil(dir)
		if err := lead(dir, func(*Log) {}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
