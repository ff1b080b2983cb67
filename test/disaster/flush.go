package disaster

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

const (
	writers = 4
	lists   = 64
)

// A write appends a text of its own to a list.
type write struct {
	sent, acked time.Time // acked is zero if the client got an error
	key, text   string
}

// startWriting returns a function that stops the writers and returns what they did.
func startWriting(t *testing.T, client redis.Cmdable) (stop func() []write) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	done := make([][]write, writers)
	for w := range writers {
		running.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				next := write{sent: time.Now(), key: fmt.Sprint("list:", (n+w)%lists), text: fmt.Sprint(w, ":", n)}
				if client.RPush(t.Context(), next.key, next.text).Err() == nil {
					next.acked = time.Now()
				}
				done[w] = append(done[w], next)
				time.Sleep(time.Millisecond)
			}
		})
	}
	stop = func() []write {
		cancel()
		running.Wait()
		return slices.Concat(done...)
	}
	t.Cleanup(func() { stop() })
	return stop
}

func readLists(t *testing.T, client redis.Cmdable) map[string][]string {
	all := map[string][]string{}
	for i := range lists {
		key := fmt.Sprint("list:", i)
		items, err := client.LRange(t.Context(), key, 0, -1).Result()
		harness.Must(t, err)
		all[key] = items
	}
	return all
}

// expectMoment compares restored lists with what they later became, so a write is there as often as the cluster ran it.
func expectMoment(t *testing.T, what string, moment time.Time, restored, final map[string][]string, writes []write) {
	t.Helper()
	present := map[string]bool{}
	for key, items := range restored {
		if len(items) > len(final[key]) || !slices.Equal(items, final[key][:len(items)]) {
			t.Fatalf("%s: %s, with %d items, is not how that list began", what, key, len(items))
		}
		for _, item := range items {
			present[item] = true
		}
	}
	for _, w := range writes {
		if !w.acked.IsZero() && w.acked.Before(moment.Add(-time.Second)) && !present[w.text] {
			t.Fatalf("%s: %s lacks a write that was acknowledged %v before", what, w.key, moment.Sub(w.acked))
		}
		if w.sent.After(moment) && present[w.text] {
			t.Fatalf("%s: %s has a write that was sent %v after", what, w.key, w.sent.Sub(moment))
		}
	}
	if len(present) == 0 {
		t.Fatalf("%s: no write was restored", what)
	}
}

// UndoAFlush archives a cluster through all that can happen to it, flushes it, and restores moments of each stage into another.
func UndoAFlush(t *testing.T, place string) {
	from := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 2, Replicas: 1})
	client := from.Client()
	harness.Fill(t, client, "k", 100)
	harness.Do(t, client, "SET big "+strings.Repeat("x", 17<<20)) // so that the archive must begin with a snapshot
	harness.Do(t, client, "DEL big")
	filled := Contents(t, from)
	archiver := StartArchiver(t, from, place)
	stopWriting := startWriting(t, client)

	moments := map[string]time.Time{}
	stage := func(what string, do func()) {
		began := time.Now()
		do()
		moments["in the middle of "+what] = began.Add(time.Since(began) / 2)
		time.Sleep(1200 * time.Millisecond) // so that writes from after it must be there
		moments["after "+what] = time.Now()
	}
	time.Sleep(200 * time.Millisecond)
	stage("a failover", func() {
		primary, _ := from.Shard("list:0")
		primary.Kill()
		primary.Start().Ready()
		from.Settle()
	})
	stage("a rebalance", func() {
		from.AddNodes(2)
		from.Ctl("add-shard")
		from.Ctl("rebalance --yes")
	})
	AwaitArchived(t, from, place)
	archiver.Kill()
	stage("a move and a handover without the archiver", func() {
		from.Ctl("move --slots 0-2000 --to 2 --yes")
		from.Ctl("failover 2")
	})
	archiver = StartArchiver(t, from, place)
	stage("the removal of a shard", func() { from.Ctl("remove-shard 1 --yes") })
	time.Sleep(300 * time.Millisecond)
	writes := stopWriting()
	final := readLists(t, client)
	time.Sleep(300 * time.Millisecond)
	primaries, _ := from.Settle()
	for _, primary := range primaries {
		primary.Expect("FLUSHALL", "OK")
	}
	verdict := AwaitArchived(t, from, place)
	archiver.Stop()
	if len(Restorable(t, verdict)) != 1 {
		t.Fatalf("the archive has a gap:\n%s", verdict)
	}

	to := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 3})
	for what, moment := range moments {
		to.Ctl("restore %s %s --yes", place, Until(moment))
		expectMoment(t, what, moment, readLists(t, to.Client()), final, writes)
	}
	// verify names the moment, and the cluster itself can be restored.
	hint := regexp.MustCompile(`FLUSHALL at shard \d+: (--until \S+)`).FindStringSubmatch(verdict)
	if hint == nil {
		t.Fatalf("verify names no flush:\n%s", verdict)
	}
	from.Ctl("restore %s %s", place, hint[1])
	expectMoment(t, "before the flush", time.Now(), readLists(t, client), final, writes)
	restored := Contents(t, from)
	for key := range final {
		delete(restored, key)
	}
	harness.Same(t, restored, filled)

	if out := to.Ctl("restore %s --yes", place); !strings.Contains(out, "Restored 0 keys") {
		t.Fatalf("the archive's end has keys: %s", out)
	}
	to.Ctl("check")
}
