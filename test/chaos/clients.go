package chaos

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// clientsPerSubject counts one that only reads. No held write keeps that one from asking a deposed primary.
	clientsPerSubject = 3
	meanPause         = 60 * time.Millisecond // between one client's requests
	maxRedirects      = 3
	clock             = "15:04:05.000"
)

// A subject is what has one history: a few keys of one slot, or a shard's function library.
type subject struct {
	history
	workload *workload
	name     name
	shard    topology.ShardID // of a library; otherwise 0
	addrs    []string         // of the nodes that may have it
	tokens   atomic.Int64
}

func (s *subject) slot() slots.Slot { return slots.Of([]byte(s.name)) }

func (s *subject) String() string {
	if s.shard != 0 {
		return fmt.Sprintf("%s (shard %d)", s.name, s.shard)
	}
	return fmt.Sprintf("%s (slot %d)", s.name, s.slot())
}

// clients are the connections to the nodes, and what has come of their requests.
type clients struct {
	began       time.Time
	addrs       []string
	connections map[string]*redis.Client

	answered, refused, unknown, heard atomic.Int64
}

func newClients(c *Cluster) *clients {
	all := &clients{began: time.Now(), connections: map[string]*redis.Client{}}
	for _, node := range c.Nodes {
		all.addrs = append(all.addrs, node.Outside)
		all.connections[node.Outside] = connect(c.Client, node.Outside)
	}
	return all
}

func (all *clients) close() {
	for _, connection := range all.connections {
		_ = connection.Close()
	}
}

func (all *clients) now() time.Duration { return time.Since(all.began) }

// A client stays with a node for as long as that answers.
type client struct {
	*clients
	id   int
	addr string
}

// do sends a request, records what came of it, and reports whether it was answered. A request that got
// an error is left out of the history, so the check fails if it has had an effect.
func (c *client) do(s *subject, r request) (reply, bool) {
	for range maxRedirects {
		if c.connections[c.addr] == nil {
			c.addr = oneOf(s.addrs...)
		}
		called := c.now()
		got, err := r.send(c.connections[c.addr], s.name.key(0))
		if err == nil {
			got.origin = c.addr + " at " + time.Now().Format(clock)
			s.add(c.id, r, got, called, c.now())
			c.answered.Add(1)
			return got, true
		}
		var moved bool
		c.addr, moved = redis.IsMovedError(err)
		if moved {
			continue
		}
		if r.writes() && mayHaveRun(err) {
			s.add(c.id, r, reply{unknown: true}, called, 0)
			c.unknown.Add(1)
			return reply{}, false
		}
		break
	}
	c.refused.Add(1)
	return reply{}, false
}

func (c *client) pick(s *subject) request {
	w := s.workload
	if c.id > 0 && rand.IntN(5) > 0 && s.writable() {
		serial := int(s.tokens.Add(1))
		return w.write(s.name, fmt.Sprint(serial, tokenEnd), serial)
	}
	if w.read != nil && rand.IntN(2) == 0 {
		return w.read(s.name)
	}
	return w.snapshot(s.name)
}

// load uses the subjects until the function that it returns is called.
func (all *clients) load(subjects []*subject) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	for _, s := range subjects {
		for id := range clientsPerSubject {
			running.Go(func() {
				for c := (client{clients: all, id: id}); !stopped.Load(); time.Sleep(rand.N(2 * meanPause)) {
					c.do(s, c.pick(s))
				}
			})
		}
	}
	stopListening := all.listen(subjects)
	return sync.OnceFunc(func() {
		stopped.Store(true)
		running.Wait()
		stopListening()
	})
}
