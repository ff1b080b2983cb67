package commands

import (
	"math"
	"sync"

	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

// A scoredSet is a sorted set, or a plain set whose members all score 1.
type scoredSet struct {
	entry  keyspace.Entry
	plain  bool
	weight float64
}

// A scoredBatch is some members of a scoredSet, which are looked up in other sets together.
type scoredBatch struct {
	members [][]byte
	scores  [dict.BatchSize]float64 // multiplied by the weight, and 0 where that gives NaN

	// What the last look-up has learnt about each member.
	found  [dict.BatchSize]bool
	others [dict.BatchSize]float64

	room [dict.BatchSize][]byte
}

var scoredBatches = sync.Pool{New: func() any { return new(scoredBatch) }}

func (s *scoredSet) len() int {
	if s.plain {
		return dict.Of(&s.entry).Len()
	}
	return zset.Of(&s.entry).Len()
}

// batches yields the members, up to size at a time. A batch is valid only until the next.
func (s *scoredSet) batches(size int, yield func(*scoredBatch) bool) {
	b := scoredBatches.Get().(*scoredBatch)
	defer scoredBatches.Put(b)
	if s.plain {
		dict.Of(&s.entry).Batches(size, func(names [][]byte) bool {
			b.members = names
			for i := range names {
				b.scores[i] = s.weight
			}
			return yield(b)
		})
		return
	}
	set := zset.Of(&s.entry)
	for from, more := 0, true; more && from < set.Len(); from += size {
		n := 0
		for item := range set.Range(from, min(from+size, set.Len()), false) {
			b.room[n] = item.Member
			b.scores[n] = zeroIfNaN(item.Score * s.weight)
			n++
		}
		b.members = b.room[:n]
		more = yield(b)
	}
}

// lookUp finds the members of a batch, and their scores without the weight.
func (s *scoredSet) lookUp(b *scoredBatch) {
	if s.plain {
		dict.Of(&s.entry).ContainsAll(b.members, b.found[:])
		for i := range b.members {
			b.others[i] = 1
		}
		return
	}
	zset.Of(&s.entry).Scores(b.members, b.others[:])
	for i := range b.members {
		b.found[i] = !math.IsNaN(b.others[i])
	}
}

// keep leaves the members that were found, or those that were not.
func (b *scoredBatch) keep(found bool) {
	n := 0
	for i, member := range b.members {
		if b.found[i] == found {
			b.members[n], b.scores[n], b.others[n] = member, b.scores[i], b.others[i]
			n++
		}
	}
	b.members = b.members[:n]
}
