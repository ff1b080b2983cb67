package peer

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/resp"
	"github.com/slotkv/slotkv/internal/topology"
)

const (
	// maxQueued is how many bytes may wait for one node. Messages that come meanwhile do not reach it.
	maxQueued  = 32 << 20
	busTimeout = 5 * time.Second
	busPause   = 200 * time.Millisecond
)

// A Bus forwards published messages to the other nodes, in order and at most once. Only the loop may use it.
type Bus struct {
	routes map[topology.NodeID]*route
}

type route struct {
	target Target
	stop   context.CancelFunc
	news   chan struct{}

	mu     sync.Mutex
	queued resp.Writer
}

// Follow makes the Bus reach the nodes of a map that it does not shun. It connects to one when it first has a message for it.
func (b *Bus) Follow(ctx context.Context, m *topology.Map, self topology.Member, log *slog.Logger) {
	old := b.routes
	b.routes = map[topology.NodeID]*route{}
	for _, node := range m.Nodes {
		if m.Shuns(&node) {
			continue
		}
		target := TargetOf(m, self, node.ID, 0)
		if r := old[node.ID]; r != nil && r.target.Addr == target.Addr {
			b.routes[node.ID] = r
			delete(old, node.ID)
		} else if node.ID != self.ID {
			ctx, stop := context.WithCancel(ctx)
			r := &route{target: target, stop: stop, news: make(chan struct{}, 1)}
			b.routes[node.ID] = r
			go Retry(ctx, busPause, log.With("node", node.Addr), "published messages do not reach a node", func() error { return r.forward(ctx) })
		}
	}
	for _, r := range old {
		r.stop()
	}
}

// Publish queues a message for every node.
func (b *Bus) Publish(channel, message []byte) {
	for _, r := range b.routes {
		r.mu.Lock()
		if len(r.queued.Buf) < maxQueued {
			r.queued.Bulks([]byte(CmdPublish), channel, message)
		}
		r.mu.Unlock()
		select {
		case r.news <- struct{}{}:
		default:
		}
	}
}

func (r *route) forward(ctx context.Context) (err error) {
	var c *Conn
	for err == nil {
		select {
		case <-ctx.Done():
			return nil
		case <-r.news:
		}
		r.mu.Lock()
		messages := r.queued.Buf
		r.queued.Buf = nil
		r.mu.Unlock()
		if c == nil {
			if c, err = Dial(ctx, r.target, busTimeout); err != nil {
				return err
			}
			defer c.Close()
		}
		_, err = c.Write(messages)
	}
	return err
}
