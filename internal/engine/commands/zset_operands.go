package commands

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

// A scoredSet is a sorted set, or a plain set whose members all score 1. Its scores come multiplied by
// its weight, and so may be NaN.
type scoredSet struct {
	entry  keyspace.Entry
	plain  bool
	weight float64
}

func (s *scoredSet) len() int {
	if s.plain {
		return dict.Of(&s.entry).Len()
	}
	return zset.Of(&s.entry).Len()
}

func (s *scoredSet) score(member []byte) (score float64, found bool) {
	if s.plain {
		return s.weight, dict.Of(&s.entry).Contains(member)
	}
	p := zset.Of(&s.entry).Find(member)
	return p.Score * s.weight, p.Exists
}

// all yields each item. Its member is valid only until the next.
func (s *scoredSet) all(yield func(zset.Item) bool) {
	if s.plain {
		dict.Of(&s.entry).All()(func(member, _ []byte) bool { return yield(zset.Item{Member: member, Score: s.weight}) })
		return
	}
	zset.Of(&s.entry).All()(func(item zset.Item) bool {
		return yield(zset.Item{Member: item.Member, Score: item.Score * s.weight})
	})
}

// zsetOperands are the sets of an operation, and how it combines the scores that a member has in them.
type zsetOperands struct {
	sets      []scoredSet
	aggregate func(total, score float64) float64
}

// findZSetOperands reads "numkeys key [key ...]", and returns the arguments after them too.
func findZSetOperands(c *engine.Call) (o zsetOperands, rest [][]byte, err error) {
	first := c.Command.Keys.Counted + 1
	n, err := parseInt(c.Args[first-1])
	switch {
	case err != nil:
		return o, nil, err
	case n < 1:
		return o, nil, engine.Errorf("ERR at least 1 input key is needed for '%s' command", c.Command.Name)
	case n > int64(len(c.Args)-first):
		return o, nil, engine.ErrSyntax
	}
	o = zsetOperands{make([]scoredSet, n), sumScores}
	for i := range o.sets {
		e := c.Key(first + i)
		plain := e.Exists() && e.Type() != zset.Type
		if plain && e.Type() != dict.Set {
			return o, nil, engine.ErrWrongType
		}
		o.sets[i] = scoredSet{e, plain, 1}
	}
	return o, c.Args[first+len(o.sets):], nil
}

func (o *zsetOperands) parseWeights(args [][]byte) error {
	for i := range o.sets {
		var ok bool
		o.sets[i].weight, ok = toScore(args[i])
		if !ok {
			return engine.Error("ERR weight value is not a float")
		}
	}
	return nil
}

func (o *zsetOperands) parseAggregate(arg []byte) error {
	switch {
	case engine.Is(arg, "sum"):
		o.aggregate = sumScores
	case engine.Is(arg, "min"):
		o.aggregate = lowerScore
	case engine.Is(arg, "max"):
		o.aggregate = func(total, score float64) float64 { return -lowerScore(-total, -score) }
	default:
		return engine.ErrSyntax
	}
	return nil
}

func sumScores(total, score float64) float64 { return zeroIfNaN(total + score) }

// lowerScore, unlike min, passes over a score that is NaN.
func lowerScore(total, score float64) float64 {
	if score < total {
		return score
	}
	return total
}

func zeroIfNaN(score float64) float64 {
	if math.IsNaN(score) {
		return 0
	}
	return score
}

// sortBySize also fixes the order in which scores are summed, on which the last digit of a sum depends.
func (o *zsetOperands) sortBySize() {
	slices.SortStableFunc(o.sets, func(a, b scoredSet) int { return cmp.Compare(a.len(), b.len()) })
}

func (o *zsetOperands) union(result *zsetResult) {
	o.sortBySize()
	expected := 0
	for i := max(len(o.sets)-2, 0); i < len(o.sets); i++ {
		expected += o.sets[i].len()
	}
	result.names.Reset(expected)
	for i := range o.sets {
		for item := range o.sets[i].all {
			score := zeroIfNaN(item.Score)
			if at, added := result.names.Add(item.Member); added {
				result.items = append(result.items, zset.Item{Score: score})
			} else {
				result.items[at].Score = o.aggregate(result.items[at].Score, score)
			}
		}
	}
	for at := range result.items {
		result.items[at].Member = result.names.At(at)
	}
}

// common yields the items of the intersection.
func (o *zsetOperands) common() iter.Seq[zset.Item] {
	return func(yield func(zset.Item) bool) {
		o.sortBySize()
		for item := range o.sets[0].all {
			item.Score = zeroIfNaN(item.Score)
			found := true
			for i := 1; found && i < len(o.sets); i++ {
				var score float64
				score, found = o.sets[i].score(item.Member)
				item.Score = o.aggregate(item.Score, score)
			}
			if found && !yield(item) {
				return
			}
		}
	}
}

func (o *zsetOperands) intersection(result *zsetResult) {
	for item := range o.common() {
		result.add(item)
	}
}

// difference looks for each member in each set that is at least as large as the first. It merges the
// smaller ones beforehand, so the work stays within the size of all sets together.
func (o *zsetOperands) difference(result *zsetResult) {
	first, merged := &o.sets[0], &result.names
	merged.Reset(0)
	var large []*scoredSet
	for i := 1; i < len(o.sets); i++ {
		if other := &o.sets[i]; other.len() >= first.len() {
			large = append(large, other)
		} else {
			for item := range other.all {
				merged.Add(item.Member)
			}
		}
	}
	for item := range first.all {
		has := func(other *scoredSet) bool {
			_, found := other.score(item.Member)
			return found
		}
		if (merged.Len() == 0 || merged.Find(item.Member) < 0) && !slices.ContainsFunc(large, has) {
			result.add(item)
		}
	}
}
