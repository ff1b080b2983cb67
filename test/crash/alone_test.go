package crash_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/sentinel"
	"github.com/slotkv/slotkv/test/harness"
)

// startSentinel runs the only sentinel of a cluster.
func startSentinel(t *testing.T) *redis.Client {
	config := sentinel.Config{Bind: []string{"127.0.0.1"}, Port: harness.Port(t), Dir: t.TempDir(), Sentinels: 1, Logger: slog.New(slog.DiscardHandler)}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := sentinel.Run(ctx, config); err != nil {
			t.Error(err)
		}
	})
	client := redis.NewClient(&redis.Options{Addr: fmt.Sprint("127.0.0.1:", config.Port), Protocol: 2, DisableIdentity: true})
	t.Cleanup(func() {
		cancel()
		running.Wait()
		_ = client.Close()
	})
	return client
}

// hasSynced reports whether a text is in the files that a loss of power would leave.
func (s *server) hasSynced(text string) bool {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	files := s.disk.image(s.disk.durable, func(n *inode) []byte { return n.synced })
	return slices.ContainsFunc(slices.Collect(maps.Values(files)), func(file string) bool { return strings.Contains(file, text) })
}

func TestAPrimaryThatIsAloneSyncsBeforeItAnswers(t *testing.T) {
	t.Parallel()
	leader := startSentinel(t)
	join := []string{"--join", leader.Options().Addr}
	primary, replica := start(t, nil, unwatched, join...), start(t, nil, unwatched, join...)
	create := fmt.Sprintf(`%s {"shards":[[%q,%q]]}`, topology.CmdAddShards, primary.do("CLUSTER MYID"), replica.do("CLUSTER MYID"))
	harness.Await(t, "the shard is made", func() bool { return strings.HasPrefix(harness.Do(t, leader, create), "{") })
	awaitInSync := func(count int) {
		harness.Await(t, fmt.Sprint(count, " nodes are in sync"), func() bool {
			var status topology.Status
			return json.Unmarshal([]byte(harness.Do(t, leader, topology.CmdStatus)), &status) == nil && len(status.Map.Shard(1).InSync) == count
		})
	}
	awaitInSync(2)
	primary.until("SET k in-two-memories", "OK")

	replica.stop()
	awaitInSync(1)
	for i := range 20 {
		value := fmt.Sprint("on-one-disk-", i, ".")
		primary.until("SET k "+value, "OK")
		if !primary.hasSynced(value) || !primary.hasSynced("in-two-memories") {
			t.Fatalf("%s was acknowledged before it was synced", value)
		}
	}
}
