package commands

import (
	"sync"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

// An itemShape is how a reply lists the items of a sorted set.
type itemShape int

const (
	membersOnly itemShape = iota
	flatScores            // member, score, member, score
	pairedScores
)

// shapeOf returns the shape that WITHSCORES, or its absence, asks for.
func shapeOf(c *engine.Call, withScores bool) itemShape {
	switch {
	case !withScores:
		return membersOnly
	case c.Reply.RESP3:
		return pairedScores
	}
	return flatScores
}

// begin starts a reply of n items.
func (shape itemShape) begin(c *engine.Call, n int) {
	if shape == flatScores {
		n *= 2
	}
	c.Reply.Array(n)
}

func (shape itemShape) reply(c *engine.Call, item zset.Item) {
	if shape == pairedScores {
		c.Reply.Array(2)
	}
	c.Reply.Bulk(item.Member)
	if shape != membersOnly {
		replyScore(c, item.Score)
	}
}

func (shape itemShape) replyRange(c *engine.Call, set zset.Set, from, to int, reverse bool) {
	shape.begin(c, to-from)
	for item := range set.Range(from, to, reverse) {
		shape.reply(c, item)
	}
}

// A zsetResult holds copies of items, so that it can replace a key that they came from.
type zsetResult struct {
	items []zset.Item
	room  []byte // for the next members
}

var zsetResults = sync.Pool{New: func() any { return new(zsetResult) }}

// newZSetResult returns an empty result, whose buffers release keeps for the next.
func newZSetResult() *zsetResult { return zsetResults.Get().(*zsetResult) }

func (r *zsetResult) release() {
	const mostItems, mostBytes = 16 << 10, 1 << 20
	if cap(r.items) <= mostItems && cap(r.room) <= mostBytes {
		clear(r.items)
		r.items, r.room = r.items[:0], r.room[:0]
		zsetResults.Put(r)
	}
}

func (r *zsetResult) add(item zset.Item) {
	const minRoom, maxRoom = 512, 64 << 10
	if len(item.Member) > cap(r.room)-len(r.room) {
		r.room = make([]byte, 0, max(len(item.Member), min(2*cap(r.room), maxRoom), minRoom))
	}
	start := len(r.room)
	r.room = append(r.room, item.Member...)
	r.items = append(r.items, zset.Item{Member: r.room[start:], Score: item.Score})
}

func (r *zsetResult) addBatch(b *scoredBatch) bool {
	for i, member := range b.members {
		r.add(zset.Item{Member: member, Score: b.scores[i]})
	}
	return true
}

// store gives the items, which must be in order, to the first argument's key, whatever its type.
// With none it deletes the key. It reports whether anything has changed.
func (r *zsetResult) store(c *engine.Call) bool { return r.storeAt(c, 1, c.Command.Name) }

// storeAt is store for any argument and event.
func (r *zsetResult) storeAt(c *engine.Call, at int, event string) bool {
	c.Reply.Count(len(r.items))
	switch to := c.Key(at); {
	case len(r.items) > 0:
		zset.Of(&to).Store(r.items, zsetLimits(c))
		zsetChanged(c, &to, event)
	case to.Exists():
		to.Delete()
		c.Changed(&to, deleted)
	default:
		return false
	}
	return true
}
