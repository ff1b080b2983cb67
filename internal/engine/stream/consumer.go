package stream

import (
	"iter"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

// Activity says when a consumer last asked for entries, and when it last got some, which may be Unknown.
type Activity struct{ Seen, Active int64 }

type consumer struct {
	Activity
	pending tree[struct{}]
}

// A Consumer is a member of a group, for the length of one command. Its Activity must not be written.
type Consumer struct {
	*consumer
	heap arena.Heap
	ref  arena.Ref
}

func (g Group) consumerAt(ref arena.Ref) Consumer {
	return Consumer{&recordAt[consumer](g.stream.heap, ref).value, g.stream.heap, ref}
}

// Consumer returns the consumer of a name, if there is one.
func (g Group) Consumer(name []byte) (Consumer, bool) {
	if ref := g.consumers.find(g.stream.heap, name); ref != 0 {
		return g.consumerAt(ref), true
	}
	return Consumer{}, false
}

// AddConsumer makes a consumer of a name that none has.
func (g Group) AddConsumer(name []byte, now int64) Consumer {
	g.edit()
	return g.consumerAt(g.consumers.add(g.stream.heap, name, consumer{Activity: Activity{now, Unknown}}))
}

// RemoveConsumer removes a consumer and its pending entries.
func (g Group) RemoveConsumer(c Consumer) {
	g.edit()
	c.pending.release(c.heap, func(it item[struct{}]) { g.pending.remove(c.heap, it.id) }, func() {})
	g.consumers.remove(c.heap, c.ref)
	if g.stream.sweep.consumer == c.ref {
		g.stream.edit()
		g.stream.sweep = sweep{group: g.ref}
	}
}

// ConsumerCount returns the number of consumers.
func (g Group) ConsumerCount() int { return g.consumers.count }

// Consumers returns the consumers in the order of their names.
func (g Group) Consumers() iter.Seq[Consumer] {
	return func(yield func(Consumer) bool) {
		g.consumers.walk(g.stream.heap.View(), func(ref arena.Ref, _ record[consumer]) bool { return yield(g.consumerAt(ref)) })
	}
}

// Name returns the consumer's name.
func (c Consumer) Name() []byte { return nameAt[consumer](c.heap, c.ref) }

// PendingCount returns the number of the consumer's pending entries.
func (c Consumer) PendingCount() int { return c.pending.count }

// SetActivity changes the consumer's times.
func (c Consumer) SetActivity(a Activity) {
	if a != c.Activity {
		editRecord[consumer](c.heap, c.ref).value.Activity = a
	}
}
