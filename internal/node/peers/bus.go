package peers

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
)

const (
	// maxQueued is how many bytes of messages may wait, for all nodes together. A node that falls further
	// behind misses the oldest.
	maxQueued  = 32 << 20
	chunkSize  = 64 << 10
	busTimeout = 5 * time.Second
	busPause   = 200 * time.Millisecond
)

// A Bus forwards published messages to the other nodes, in order and at most once. It keeps one copy of
// each, however many nodes there are. Only the loop may call its methods.
type Bus struct {
	routes map[topology.NodeID]*route

	mu     sync.Mutex
	chunks []chunk // oldest first; the last may grow
	end    int64   // counts the bytes of all messages so far
}

// A chunk is whole messages.
type chunk struct {
	start    int64
	messages []byte
}

func (c chunk) end() int64 { return c.start + int64(len(c.messages)) }

type route struct {
	target Target
	stop   context.CancelFunc
	news   chan struct{}
	taken  int64 // of the messages; under the Bus's lock
}

// Follow makes the Bus reach the nodes of a map. It connects to one when it first has a message for it.
func (b *Bus) Follow(ctx context.Context, m *topology.Map, self topology.Member, log *slog.Logger) {
	b.mu.Lock()
	defer b.mu.Unlock()
	old := b.routes
	b.routes = map[topology.NodeID]*route{}
	for _, node := range m.Nodes {
		target := TargetOf(m, self, node.ID, 0)
		if r := old[node.ID]; r != nil && r.target.Addr == target.Addr {
			b.routes[node.ID] = r
			delete(old, node.ID)
		} else if node.ID != self.ID {
			ctx, stop := context.WithCancel(ctx)
			r := &route{target: target, stop: stop, news: make(chan struct{}, 1), taken: b.end}
			b.routes[node.ID] = r
			go Retry(ctx, busPause, log.With("node", node.Addr), "published messages do not reach a node", func() error { return b.forward(ctx, r) })
		}
	}
	for _, r := range old {
		r.stop()
	}
}

// Publish queues a message for every node.
func (b *Bus) Publish(channel, message []byte) {
	b.queue([]byte(topology.CmdPublish), channel, message)
}

// ShardPublish is Publish for a shard channel, which has listeners only at the nodes of its shard.
func (b *Bus) ShardPublish(channel, message []byte) {
	b.queue([]byte(topology.CmdPublish), channel, message, []byte("SHARD"))
}

func (b *Bus) queue(command ...[]byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.chunks) == 0 || len(b.chunks[len(b.chunks)-1].messages) >= chunkSize {
		b.chunks = append(b.chunks, chunk{start: b.end})
	}
	last := &b.chunks[len(b.chunks)-1]
	w := resp.Writer{Buf: last.messages}
	w.Bulks(command...)
	last.messages = w.Buf
	b.end = last.end()
	b.trim()
	for _, r := range b.routes {
		select {
		case r.news <- struct{}{}:
		default:
		}
	}
}

// trim drops the chunks that every node has taken, and the oldest while too much waits. The caller holds mu.
func (b *Bus) trim() {
	unwanted := b.end
	for _, r := range b.routes {
		unwanted = min(unwanted, r.taken)
	}
	for len(b.chunks) > 0 && (b.chunks[0].end() <= unwanted || b.end-b.chunks[0].end() > maxQueued) {
		b.chunks[0], b.chunks = chunk{}, b.chunks[1:]
	}
}

// take returns a route's next messages, or with skip passes over all that wait.
func (b *Bus) take(r *route, skip bool) (messages []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, c := range b.chunks {
		if c.end() > r.taken && (skip || messages == nil) {
			messages, r.taken = c.messages[max(r.taken-c.start, 0):], c.end()
		}
	}
	if len(messages) > chunkSize || skip { // A small chunk can wait for the next Publish.
		b.trim()
	}
	return messages
}

// forward returns when the node cannot be reached. It does not get what is waiting then.
func (b *Bus) forward(ctx context.Context, r *route) (err error) {
	defer b.take(r, true)
	var c *Conn
	for err == nil {
		messages := b.take(r, false)
		if messages == nil {
			select {
			case <-ctx.Done():
				return nil
			case <-r.news:
				continue
			}
		}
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
