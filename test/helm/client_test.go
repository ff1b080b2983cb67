package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

// burst is enough keys in a row that some fall in every shard.
const burst = 100

// An application writes keys whose values are their names, and remembers those that were acknowledged.
type application struct {
	t       *testing.T
	connect func() redis.UniversalClient
	keys    []string
}

// during writes before, throughout and after a disturbance, checks all keys, and returns the first error that it saw.
func (a *application) during(disturb func()) (failure error) {
	a.t.Helper()
	client := a.connect()
	defer client.Close()
	var longest time.Duration
	write := func() error {
		defer func(began time.Time) { longest = max(longest, time.Since(began)) }(time.Now())
		key := fmt.Sprint("key:", len(a.keys))
		err := client.Set(context.Background(), key, key, 0).Err()
		if err == nil {
			a.keys = append(a.keys, key)
		} else if failure == nil {
			failure = fmt.Errorf("at %s: %w", time.Now().UTC().Format(time.StampMilli), err)
		}
		return err
	}
	writeBurst := func() {
		for range burst {
			must(a.t, await(write))
		}
	}
	writeBurst()
	func() {
		ctx, stop := context.WithCancel(a.t.Context())
		var writer sync.WaitGroup
		defer writer.Wait()
		defer stop()
		writer.Go(func() {
			for pace := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-pace {
				_ = write() // which keeps the first error
			}
		})
		disturb()
	}()
	writeBurst()
	a.t.Logf("the longest write took %.1f s", longest.Seconds())
	a.expectKeys()
	return failure
}

// unnoticed is during for a disturbance that must cause no error.
func (a *application) unnoticed(what string, disturb func()) {
	a.t.Helper()
	if err := a.during(disturb); err != nil {
		a.t.Errorf("a client noticed %s: %v", what, err)
	}
}

func (a *application) expectKeys() {
	a.t.Helper()
	client := a.connect()
	defer client.Close()
	for batch := range slices.Chunk(a.keys, 1000) {
		pipeline := client.Pipeline()
		var replies []*redis.StringCmd
		for _, key := range batch {
			replies = append(replies, pipeline.Get(a.t.Context(), key))
		}
		_, _ = pipeline.Exec(a.t.Context()) // Each reply holds its own error.
		for i, reply := range replies {
			if value, err := reply.Result(); value != batch[i] {
				a.t.Fatalf("GET %s gives %q, %v", batch[i], value, err)
			}
		}
	}
}

// ctl runs clusterctl in a sentinel's pod, as the chart's notes say.
func (k *kube) ctl(words ...string) (string, error) {
	p := k.pod("slotkv-sentinel-0")
	access := slices.DeleteFunc(slices.Clone(p.container().Args), func(arg string) bool { return !strings.Contains(arg, "-file=") })
	return try(slices.Concat([]string{"docker", "exec", p.id, "clusterctl", "--addr=127.0.0.1:26379"}, access, words)...)
}

func (k *kube) mustCtl(words ...string) string {
	k.t.Helper()
	out, err := k.ctl(words...)
	must(k.t, err)
	return out
}

// A member is a node of the cluster's map.
type member struct {
	ID, Addr, Machine string
	Shard             int
}

func (m member) pod() string { return strings.Split(m.Addr, ".")[0] }

// shards returns the members of each shard, with its primary first.
func (k *kube) shards() (shards [][]member) {
	k.t.Helper()
	var status struct {
		Map struct {
			Nodes  []member
			Shards []struct {
				ID      int
				Primary struct{ ID string }
			}
		}
	}
	must(k.t, json.Unmarshal([]byte(k.mustCtl("status", "--json")), &status))
	for _, shard := range status.Map.Shards {
		var members []member
		for _, node := range status.Map.Nodes {
			if node.ID == shard.Primary.ID {
				members = slices.Insert(members, 0, node)
			} else if node.Shard == shard.ID {
				members = append(members, node)
			}
		}
		shards = append(shards, members)
	}
	return shards
}

// expectPairs checks that the cluster is whole, with so many shards of two nodes on two machines.
func (k *kube) expectPairs(count int) {
	k.t.Helper()
	must(k.t, await(func() error {
		_, err := k.ctl("check")
		return err
	}))
	shards := k.shards()
	if len(shards) != count || slices.ContainsFunc(shards, func(s []member) bool { return len(s) != 2 || s[0].Machine == s[1].Machine }) {
		k.t.Fatalf("want %d shards on two machines each, got %v", count, shards)
	}
}
