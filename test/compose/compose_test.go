//go:build docker

// Package compose tests docker-compose.yml through the make targets, with the real programs.
package compose

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/harness"
)

const (
	firstKeys = 500
	writers   = 4
	// burst is enough keys in a row that some fall in every shard.
	burst = 200
	// readBatch is the number of keys in a pipeline.
	readBatch = 1000
)

func TestDockerCompose(t *testing.T) {
	p := newProject(t)
	p.password = "correct-horse"
	t.Setenv("SLOTKV_PASSWORD", p.password)
	p.expectConsole(p.run("make", "up"))
	if code := p.run("docker", "wait", p.container("clusterctl")); code != "0" {
		t.Fatalf("the service that forms the cluster exited with %s", code)
	}
	p.expectClosed()
	keys := p.writeFirstKeys()
	p.followRedirectsInside()
	keys = append(keys, p.killPrimary()...)
	p.expectKeys("after the failover", keys)
	keys = append(keys, p.grow()...)
	p.expectKeys("after growing", keys)
	p.growAfterShrinking()
	p.backUpAndRestore(keys)
	p.run("make", "down")
	t.Setenv("SLOTKV_PASSWORD", "")
	p.expectNoStartWithoutPassword()
	t.Setenv("SLOTKV_REQUIREPASS", p.password)
	p.run("make", "up")
	p.expectKeys("after down and up", keys)
	p.expectClosed()
}

// backUpAndRestore undoes a flush twice: from the host with a backup, and in a container with the archive.
func (p *project) backUpAndRestore(keys []string) {
	dir, client := p.t.TempDir(), p.newClient()
	defer client.Close()
	flush := func() {
		if err := client.ForEachMaster(p.t.Context(), func(ctx context.Context, node *redis.Client) error { return node.FlushAll(ctx).Err() }); err != nil {
			p.t.Fatal(err)
		}
	}
	p.clusterctl("backup", dir)
	flush()
	p.clusterctl("restore", dir)
	p.expectKeys("after restoring a backup", keys)

	p.compose("--profile", "archive", "up", "--no-build", "--detach", "archiver")
	harness.Await(p.t, "the archive is up to date", func() bool {
		return strings.Contains(p.compose("--profile", "archive", "logs", "archiver"), "up to date")
	})
	moment := time.Now().Format(time.RFC3339Nano)
	flush()
	p.compose("run", "--rm", "-T", "archiver", "restore", "/data/archive", "--until", moment)
	p.expectKeys("after restoring an archive", keys)
}

// expectConsole takes what make up has printed.
func (p *project) expectConsole(printed string) {
	_, url, _ := strings.Cut(printed, "See it: ")
	url, _, _ = strings.Cut(url, "\n")
	base, token, _ := strings.Cut(url, "?token=")
	get := func(token string) string {
		request, err := http.NewRequestWithContext(p.t.Context(), http.MethodGet, base+"api/cluster", nil)
		harness.Must(p.t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		harness.Must(p.t, err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body) // A part would not pass.
		return string(body)
	}
	harness.Await(p.t, "the console shows the cluster", func() bool { return strings.Contains(get(token), "node6:6379") })
	for _, guess := range []string{"", p.password} {
		if got := get(guess); !strings.Contains(got, "needs its token") {
			p.t.Errorf("with the token %q, the console says %s", guess, got)
		}
	}
}

func (p *project) growAfterShrinking() {
	p.clusterctl("remove-shard", "4", "--yes")
	p.clusterctl("remove-node", "node7:6379")
	p.run("make", "grow")
	if shards := p.clusterMap().Shards; len(shards) != 4 || shards[3].Slots.Len() != slots.Count/4 {
		p.t.Errorf("the cluster has not grown again: %+v", shards)
	}
}

// expectNoStartWithoutPassword leaves the containers failing. The next `make up` replaces them.
func (p *project) expectNoStartWithoutPassword() {
	_, err := try("make", "up", "COMPOSE_TIMEOUT=3s")
	if !strings.Contains(fmt.Sprint(err), "cluster has a password") {
		p.t.Errorf("make up with no password gave %v", err)
	}
	stranger := redis.NewClient(&redis.Options{Addr: p.outside(1)})
	defer stranger.Close()
	if stranger.Ping(p.t.Context()).Err() == nil {
		p.t.Error("a node has opened with no password")
	}
}

func (p *project) expectClosed() {
	stranger := redis.NewClient(&redis.Options{Addr: p.outside(1)})
	defer stranger.Close()
	if err := stranger.Ping(p.t.Context()).Err(); !redis.HasErrorPrefix(err, "NOAUTH") {
		p.t.Errorf("a client with no password got %v", err)
	}
	_, err := try("env", "SLOTKV_PASSWORD=", "SLOTKV_REQUIREPASS=", "bin/clusterctl", "--addr", "127.0.0.1:2"+p.prefix+"00", "status")
	if !strings.Contains(fmt.Sprint(err), "NOAUTH") {
		p.t.Errorf("clusterctl with no password got %v", err)
	}
}

// newClient returns a client on the host, with default options.
func (p *project) newClient() *redis.ClusterClient {
	return redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{p.outside(1), p.outside(2), p.outside(3)}, Password: p.password})
}

func (p *project) writeFirstKeys() (keys []string) {
	client := p.newClient()
	defer client.Close()
	for i := range firstKeys {
		key := fmt.Sprint("key:", i)
		if err := client.Set(p.t.Context(), key, key, 0).Err(); err != nil {
			p.t.Fatalf("SET %s: %v", key, err)
		}
		keys = append(keys, key)
	}
	return keys
}

func (p *project) followRedirectsInside() {
	got := p.runInside("./test/compose/testdata/client", "node1:6379", fmt.Sprint(firstKeys), p.password)
	if strings.Count(got, ":6379") < 2 || strings.Count(got, "node") != strings.Count(got, ":") {
		p.t.Errorf("a client on the network was redirected to %s, not to the other shards' services", got)
	}
}

// killPrimary returns the keys that were acknowledged meanwhile.
func (p *project) killPrimary() []string {
	m := p.clusterMap()
	victim := m.Node(m.Shard(1).Primary.ID)
	service, _, _ := strings.Cut(victim.Addr, ":")
	container := p.container(service)
	keys, _ := p.underWrites("kill", func() { p.run("docker", "kill", container) })
	if p.clusterMap().Shard(1).Primary.ID == victim.ID {
		p.t.Errorf("%s is still the primary", service)
	}
	p.run("docker", "start", container)
	p.clusterctl("create", "--if-needed") // This waits until it is in sync again.
	return keys
}

// grow returns the keys that were acknowledged meanwhile.
func (p *project) grow() []string {
	keys, failure := p.underWrites("grow", func() { p.run("make", "grow") })
	if failure != nil {
		p.t.Errorf("a client noticed the growth: %v", failure)
	}
	for _, shard := range p.clusterMap().Shards {
		if n := shard.Slots.Len(); n != slots.Count/4 {
			p.t.Errorf("shard %d has %d slots", shard.ID, n)
		}
	}
	return keys
}

// underWrites runs disturb between two bursts of writes, with writes going on throughout. A writer
// repeats a write until it is acknowledged, so the last burst shows that every shard serves again.
// It returns the acknowledged keys, and the first error that a writer saw.
func (p *project) underWrites(name string, disturb func()) (keys []string, failure error) {
	client := p.newClient()
	defer client.Close()
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	var warm, done sync.WaitGroup
	defer func() { cancel(); done.Wait() }()
	var disturbed atomic.Bool
	var mu sync.Mutex
	write := func(key string) {
		for ctx.Err() == nil {
			err := client.Set(ctx, key, key, 0).Err()
			mu.Lock()
			if err == nil {
				keys = append(keys, key)
			} else if failure == nil {
				failure = fmt.Errorf("SET %s: %w", key, err)
			}
			mu.Unlock()
			if err == nil {
				return
			}
		}
	}
	warm.Add(writers)
	for writer := range writers {
		done.Go(func() {
			pace := time.NewTicker(time.Millisecond) // This leaves the cluster some of a small machine.
			defer pace.Stop()
			for i, after := 0, 0; i <= burst || after < burst && ctx.Err() == nil; i++ {
				if i == burst {
					warm.Done()
				}
				if disturbed.Load() {
					after++
				}
				write(fmt.Sprintf("%s:%d:%d", name, writer, i))
				<-pace.C
			}
		})
	}
	warm.Wait()
	disturb()
	disturbed.Store(true)
	done.Wait()
	if ctx.Err() != nil {
		p.t.Fatalf("%s: the writes never went through; the first error was %v", name, failure)
	}
	return keys, failure
}

func (p *project) expectKeys(when string, keys []string) {
	client := p.newClient()
	defer client.Close()
	for batch := range slices.Chunk(keys, readBatch) {
		pipeline := client.Pipeline()
		var replies []*redis.StringCmd
		for _, key := range batch {
			replies = append(replies, pipeline.Get(p.t.Context(), key))
		}
		_, _ = pipeline.Exec(p.t.Context()) // Each reply holds its own error.
		for i, reply := range replies {
			if value, err := reply.Result(); value != batch[i] {
				p.t.Fatalf("%s, GET %s gives %q, %v", when, batch[i], value, err)
			}
		}
	}
}
