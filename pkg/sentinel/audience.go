package sentinel

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/glob"
)

const (
	maxSubscriptions = 256 // of one client; more are refused
	maxNotices       = 64  // that wait for one client; with more it is closed
)

// A notice is a message on one of Redis Sentinel's channels.
type notice struct{ channel, text string }

// An audience is the clients that have subscribed.
type audience struct {
	lastID atomic.Int64

	mu      sync.Mutex
	clients map[*client]bool
	last    *topology.Map
}

// follow publishes how a map differs from the last one.
func (a *audience) follow(m *topology.Map) {
	a.mu.Lock()
	defer a.mu.Unlock()
	last := a.last
	a.last = m
	if last == nil || last == m || last.Sharded() {
		return
	}
	for _, n := range notices(last, m) {
		for c := range a.clients {
			select {
			case c.inbox <- n:
			default:
				_ = c.conn.Close()
			}
		}
	}
}

// notices tells what has changed between two maps of an unsharded cluster.
func notices(before, after *topology.Map) (all []notice) {
	oldPrimary, primary := primaryOf(before), primaryOf(after)
	at := after.Name + " " + spaced(primary.Addr)
	if oldPrimary.Addr != primary.Addr {
		all = append(all, notice{"+switch-master", after.Name + " " + spaced(oldPrimary.Addr) + " " + spaced(primary.Addr)})
	}
	for _, node := range after.NodesOf(primary.Shard) {
		subject := fmt.Sprintf("slave %s %s @ %s", node.Addr, spaced(node.Addr), at)
		if node.ID == primary.ID {
			subject = "master " + at
		}
		switch old := before.Node(node.ID); {
		case node.ID != primary.ID && (old == nil || old.Shard == 0 || old.ID == oldPrimary.ID):
			all = append(all, notice{"+slave", subject})
		case old != nil && !old.Down && node.Down:
			all = append(all, notice{"+sdown", subject})
		case old != nil && old.Down && !node.Down:
			all = append(all, notice{"-sdown", subject})
		}
	}
	return all
}

func spaced(addr string) string {
	host, port := split(addr)
	return host + " " + port
}

func (a *audience) join(c *client) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.clients == nil {
		a.clients = make(map[*client]bool)
	}
	if !a.clients[c] {
		a.clients[c], c.inbox = true, make(chan notice, maxNotices)
		go func() {
			for n := range c.inbox {
				c.deliver(n)
			}
		}()
	}
}

func (a *audience) leave(c *client) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.clients[c] {
		delete(a.clients, c)
		close(c.inbox)
	}
}

func (c *client) deliver(n notice) {
	c.mu.Lock()
	defer c.mu.Unlock()
	push := func(words ...string) {
		c.w.Push(len(words))
		for _, word := range words {
			c.w.String(word)
		}
	}
	if slices.Contains(c.channels, n.channel) {
		push("message", n.channel, n.text)
	}
	for _, pattern := range c.patterns {
		if glob.Match([]byte(pattern), []byte(n.channel)) {
			push("pmessage", pattern, n.channel, n.text)
		}
	}
	if c.flush() != nil {
		_ = c.conn.Close()
	}
}

// topics returns the client's channels, or with the prefix "p" its patterns.
func (c *client) topics(prefix string) *[]string {
	if prefix == "" {
		return &c.channels
	}
	return &c.patterns
}

func (c *client) confirm(kind string, topic []byte) {
	c.w.Push(3)
	c.w.String(kind)
	if topic == nil {
		c.w.Null()
	} else {
		c.w.Bulk(topic)
	}
	c.w.Count(c.subscriptions())
}

// [P]SUBSCRIBE topic [topic ...]
func subscribe(prefix string) func(request) error {
	return func(r request) error {
		topics := r.c.topics(prefix)
		for _, topic := range r.args {
			if !slices.Contains(*topics, string(topic)) {
				if len(topic) > maxName || r.c.subscriptions() == maxSubscriptions {
					return fmt.Errorf("ERR a client of a sentinel has at most %d subscriptions, of at most %d bytes", maxSubscriptions, maxName)
				}
				*topics = append(*topics, string(topic))
			}
			r.audience.join(r.c)
			r.c.confirm(prefix+"subscribe", topic)
		}
		return nil
	}
}

// [P]UNSUBSCRIBE [topic ...]
func unsubscribe(prefix string) func(request) error {
	return func(r request) error {
		topics := r.c.topics(prefix)
		if len(r.args) == 0 {
			for _, topic := range *topics {
				r.args = append(r.args, []byte(topic))
			}
		}
		if len(r.args) == 0 {
			r.c.confirm(prefix+"unsubscribe", nil)
		}
		for _, topic := range r.args {
			*topics = slices.DeleteFunc(*topics, func(other string) bool { return other == string(topic) })
			r.c.confirm(prefix+"unsubscribe", topic)
		}
		return nil
	}
}
