package sentinel

import (
	"fmt"
	"slices"
	"sync"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/glob"
)

const (
	maxTopic         = 1024 // bytes in a channel or pattern; a longer one is refused
	maxSubscriptions = 256  // of one client; more are refused
	maxQueuedEvents  = 64   // that wait for one client; with more it is closed
)

// An event is a message on one of Redis Sentinel's channels.
type event struct{ channel, text string }

// subscribers are the clients that have subscribed to events.
type subscribers struct {
	mu      sync.Mutex
	clients map[*client]bool
	last    *topology.Map
}

// publishChanges publishes how a map differs from the last one.
func (s *subscribers) publishChanges(m *topology.Map) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last := s.last
	s.last = m
	if last == nil || last == m || last.Sharded() {
		return
	}
	for _, e := range mapEvents(last, m) {
		for c := range s.clients {
			select {
			case c.inbox <- e:
			default:
				_ = c.conn.Close()
			}
		}
	}
}

// mapEvents says what has changed between two maps of an unsharded cluster: who has which role, and each
// flag of a node's record.
func mapEvents(before, after *topology.Map) (all []event) {
	oldPrimary := primaryOf(before)
	primary := primaryOf(after)
	at := after.Name + " " + spaced(primary.Addr)
	changed := func(was, is bool, set, cleared, subject string) {
		if is && !was {
			all = append(all, event{set, subject})
		} else if was && !is {
			all = append(all, event{cleared, subject})
		}
	}
	if oldPrimary.Addr != primary.Addr {
		all = append(all, event{"+switch-master", after.Name + " " + spaced(oldPrimary.Addr) + " " + spaced(primary.Addr)})
	}
	for _, node := range after.NodesOf(primary.Shard) {
		subject := fmt.Sprintf("slave %s %s @ %s", node.Addr, spaced(node.Addr), at)
		if node.ID == primary.ID {
			subject = "master " + at
		}
		old := before.Node(node.ID)
		isNew := old == nil || old.Shard == 0
		if node.ID != primary.ID && (isNew || old.ID == oldPrimary.ID) {
			all = append(all, event{"+slave", subject})
		}
		changed(!isNew && flaggedDown(before, old), flaggedDown(after, &node), "+sdown", "-sdown", subject)
	}
	changed(flaggedDown(before, oldPrimary), flaggedDown(after, primary), "+odown", "-odown", "master "+at)
	changed(failingOver(&before.Shards[0]), failingOver(&after.Shards[0]), "+try-failover", "+failover-end", "master "+at)
	return all
}

func spaced(addr string) string {
	host, port := split(addr)
	return host + " " + port
}

func (s *subscribers) add(c *client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients == nil {
		s.clients = make(map[*client]bool)
	}
	if !s.clients[c] {
		s.clients[c] = true
		c.inbox = make(chan event, maxQueuedEvents)
		go func() {
			for e := range c.inbox {
				c.deliver(e)
			}
		}()
	}
}

func (s *subscribers) remove(c *client) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.clients[c] {
		delete(s.clients, c)
		close(c.inbox)
	}
}

func (c *client) deliver(e event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	push := func(words ...string) {
		c.w.Push(len(words))
		for _, word := range words {
			c.w.String(word)
		}
	}
	if slices.Contains(c.channels, e.channel) {
		push("message", e.channel, e.text)
	}
	for _, pattern := range c.patterns {
		if glob.Match([]byte(pattern), []byte(e.channel)) {
			push("pmessage", pattern, e.channel, e.text)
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
				if len(topic) > maxTopic || r.c.subscriptions() == maxSubscriptions {
					return fmt.Errorf("ERR a client of a sentinel has at most %d subscriptions, of at most %d bytes", maxSubscriptions, maxTopic)
				}
				*topics = append(*topics, string(topic))
			}
			r.subscribers.add(r.c)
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
