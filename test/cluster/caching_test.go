package cluster_test

import (
	"bufio"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
	"github.com/slotkv/slotkv/test/resptest"
)

// cache reads a key with tracking on, and returns a function that waits until the node invalidates it.
func cache(t *testing.T, node *harness.Process, key string) (awaitInvalidation func()) {
	conn, err := net.Dial("tcp", node.Addr())
	harness.Must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	harness.Must(t, conn.SetDeadline(time.Now().Add(2*harness.Patience)))
	_, err = conn.Write([]byte("HELLO 3\r\nREADONLY\r\nCLIENT TRACKING ON\r\nGET " + key + "\r\n"))
	harness.Must(t, err)
	in := bufio.NewReader(conn)
	next := func() string {
		t.Helper()
		reply, err := resptest.Read(in)
		harness.Must(t, err)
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
