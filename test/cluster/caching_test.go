package cluster_test

import (
	"bufio"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/resptest"
	"github.com/slotkv/slotkv/test/bed"
)

// cache reads a key with tracking on, and returns a function that waits until the node invalidates it.
func cache(t *testing.T, node *bed.Process, key string) (awaitInvalidation func()) {
	conn, err := net.Dial("tcp", node.Addr())
	bed.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	bed.Must(t, conn.SetDeadline(time.Now().Add(2*bed.Patience)))
	_, err = conn.Write([]byte("HELLO 3\r\nREADONLY\r\nCLIENT TRACKING ON\r\nGET " + key + "\r\n"))
	bed.Must(t, err)
	in := bufio.NewReader(conn)
	next := func() string {
		t.Helper()
		reply, err := resptest.Read(in)
		bed.Must(t, err)
		return reply.String()
	}
	if replies := []string{next(), next(), next(), next()}; replies[3] != `"old"` {
		t.Fatalf("got %q", replies)
	}
	return func() {
		t.Helper()
		if got := next(); got != `(push) ["invalidate", (null)]` && got != `(push) ["invalidate", ["`+key+`"]]` {
			t.Fatalf("got %s", got)
		}
	}
}

func TestNoCacheOutlivesAFailoverOrAMove(t *testing.T) {
	t.Parallel()
	const key = lastTag + "k"
	c, primary, replica := pair(t)
	primary.Expect("SET "+key+" old", "OK")

	// A primary that has lost its replica's answers cannot know whether it has been replaced.
	invalidated := cache(t, primary, key)
	replica.Signal(syscall.SIGSTOP)
	invalidated()
	replica.Signal(syscall.SIGCONT)

	primaries, replicas := c.Settle()
	invalidated = cache(t, primaries[0], key)
	primaries[0].Signal(syscall.SIGSTOP)
	awaitPrimary(t, replicas[0])
	primaries[0].Signal(syscall.SIGCONT)
	invalidated()

	primaries, replicas = c.Settle()
	atPrimary, atReplica := cache(t, primaries[0], key), cache(t, replicas[0], key)
	grow(c)
	c.Ctl("rebalance --yes")
	atPrimary()
	atReplica()
}

func TestAClusterWithPasswords(t *testing.T) {
	t.Parallel()
	c := bed.NewCluster(t, bed.Shape{Sentinels: 1, Shards: 1, Replicas: 1, Options: []string{
		// The harness, which gives no password, may only look on.
		"--user", "default on nopass +info", "--user", "node on >secret +@admin", "--user", "app on >other ~* &* +@all -@admin",
		"--masteruser", "node", "--masterauth", "secret",
	}})
	primary, replicas := c.Shard("")
	for _, command := range []string{"GET k", "PSYNC ? -1", "SYNC", "SLOTKV.LEASE", "SLOTKV.EXPORT 1", "SLOTKV.PUBLISH a b", "SLOTKV.PEER a b c d 1 1"} {
		if got := primary.Do("%s", command); !strings.HasPrefix(got, "NOPERM") {
			t.Errorf("%s: got %q", command, got)
		}
	}
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{primary.Addr(), replicas[0].Addr()}, Username: "app", Password: "other"})
	defer client.Close()
	bed.Must(t, client.Set(t.Context(), lastTag, "kept", 0).Err())
	grow(c)
	c.Ctl("rebalance --yes")
	primary, _ = c.Shard(lastTag)
	c.Settle()
	primary.Kill()
	bed.Await(t, "the key is served again", func() bool {
		client.ReloadState(t.Context())
		return client.Get(t.Context(), lastTag).Val() == "kept"
	})
}
