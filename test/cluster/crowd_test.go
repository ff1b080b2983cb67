package cluster_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

const tooMany = "-ERR max number of clients reached\r\n"

// A crowd is clients that take every place of a process, and idle connections that keep coming besides.
type crowd struct {
	t    *testing.T
	addr string
	dial func(ctx context.Context, network, addr string) (net.Conn, error)
}

func newCrowd(t *testing.T, p *harness.Process) crowd {
	if p.Security != nil {
		return crowd{t, p.Addr(), p.Security.Application().Dialer}
	}
	return crowd{t, p.Addr(), new(net.Dialer).DialContext}
}

// ask returns the first line of the reply, and leaves the connection open.
func (c crowd) ask(request string) string {
	conn, err := c.dial(c.t.Context(), "tcp", c.addr)
	if err != nil {
		return ""
	}
	c.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(5 * time.Second)) // A silent client that has found a place gets no reply.
	_, _ = io.WriteString(conn, request)
	line, _ := bufio.NewReader(conn).ReadString('\n')
	return line
}

func (c crowd) fill() {
	harness.Await(c.t, "the process is full", func() bool { return c.ask("PING\r\n") == tooMany })
}

func (c crowd) flood() (stop func()) {
	ctx, cancel := context.WithCancel(c.t.Context())
	var idlers sync.WaitGroup
	for range 40 {
		idlers.Go(func() {
			for ctx.Err() == nil {
				if conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.addr); err == nil {
					unwatch := context.AfterFunc(ctx, func() { _ = conn.Close() })
					_, _ = io.Copy(io.Discard, conn)
					unwatch()
					_ = conn.Close()
				}
				time.Sleep(50 * time.Millisecond) // This leaves the cluster some of a small machine.
			}
		})
	}
	return func() {
		cancel()
		idlers.Wait()
	}
}

func TestPeersGetIntoAFullNode(t *testing.T) {
	t.Parallel()
	for _, secure := range []bool{false, true} {
		for _, limit := range []string{"maxclients", "descriptors"} {
			t.Run(fmt.Sprintf("%s,secure=%v", limit, secure), func(t *testing.T) {
				t.Parallel()
				shape := harness.Shape{Sentinels: 1, Shards: 2, Replicas: 1, SentinelOptions: []string{"--down-after-ms", "10000"}}
				if secure {
					shape.Security = harness.NewSecurity(t)
				}
				if limit == "maxclients" {
					shape.Options = []string{"--maxclients", "20"}
				} else {
					shape.Descriptors = 256
				}
				peersGetIn(t, harness.NewCluster(t, shape))
			})
		}
	}
}

func peersGetIn(t *testing.T, c *harness.Cluster) {
	full, replicas := c.Shard("")
	other, _ := c.Shard(lastTag)
	subscription := full.Connect(2).Subscribe(t.Context(), "news")
	_, err := subscription.Receive(t.Context())
	harness.Must(t, err)
	replicas[0].Stop()
	clients := newCrowd(t, full)
	clients.fill()
	for _, request := range []string{"", "NOSUCH\r\n", "HELLO 3\r\n", "DEL" + strings.Repeat(" k", 20) + "\r\n"} {
		harness.Await(t, "a client is told of the limit", func() bool { return clients.ask(request) == tooMany })
	}
	defer clients.flood()()

	replicas[0].Start()
	c.Settle()
	c.Ctl("move --slots 0-9 --to 2 --yes")
	messages := subscription.Channel()
	harness.Await(t, "a message is forwarded", func() bool {
		other.Do("PUBLISH news hello")
		return len(messages) > 0
	})
}

func TestPeersGetIntoAFullSentinel(t *testing.T) {
	t.Parallel()
	for _, security := range []*harness.Security{nil, harness.NewSecurity(t)} {
		c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Descriptors: 256, Security: security})
		clients := newCrowd(t, c.Sentinels[0])
		clients.fill()
		stop := clients.flood()
		c.AddNodes(1)
		c.Ctl("add-replica")
		stop()
	}
}

func TestPeersTakeNoClientsPlace(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: 2, Options: []string{"--maxclients", "3"}})
	primaries, replicas := c.Settle()
	for _, p := range append(primaries, replicas...) {
		p.Do("PUBLISH news hello")
	}
	primaries[0].AwaitInfo("connected_clients", "1")
	clients := newCrowd(t, primaries[0])
	for range 2 {
		harness.Await(t, "a client gets in", func() bool { return clients.ask("PING\r\n") == "+PONG\r\n" })
	}
	says(t, clients.ask("PING\r\n"), tooMany)

	// One that only opens as a peer runs no command, and does not stay.
	pretender, err := net.Dial("tcp", clients.addr)
	harness.Must(t, err)
	defer pretender.Close()
	_ = pretender.SetDeadline(time.Now().Add(harness.Patience))
	_, _ = io.WriteString(pretender, "*1\r\n$12\r\nslotkv.prove\r\nPING\r\n")
	replies, _ := io.ReadAll(pretender)
	if !strings.HasSuffix(string(replies), tooMany) || strings.Contains(string(replies), "PONG") {
		t.Errorf("got %q", replies)
	}
}
