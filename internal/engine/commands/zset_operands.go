package commands

import (
	"cmp"
	"math"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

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
	last, expected := len(o.sets)-1, 0
	for i := max(last-2, 0); i < last; i++ {
		expected += o.sets[i].len()
	}
	places := table.BorrowNames(expected)
	defer places.Return()
	result.items = slices.Grow(result.items, o.sets[last].len())
	for i := range o.sets {
		o.sets[i].batches(dict.BatchSize, func(b *scoredBatch) bool {
			for j, member := range b.members {
				var at int
				if i < last {
					at, _ = places.Add(member)
				} else { // after the last set nobody asks
					at = places.Find(member)
				}
				if at >= 0 && at < len(result.items) {
					result.items[at].Score = o.aggregate(result.items[at].Score, b.scores[j])
				} else {
					result.add(zset.Item{Member: member, Score: b.scores[j]})
				}
			}
			return true
		})
	}
}

// common yields the intersection, in batches of up to some size.
func (o *zsetOperands) common(size int, yield func(*scoredBatch) bool) {
	o.sortBySize()
	o.sets[0].batches(size, func(b *scoredBatch) bool {
		for i := 1; i < len(o.sets) && len(b.members) > 0; i++ {
			o.sets[i].lookUp(b)
			b.keep(true)
			for j := range b.members {
				b.scores[j] = o.aggregate(b.scores[j], b.others[j]*o.sets[i].weight)
			}
		}
		return yield(b)
	})
}

func (o *zsetOperands) intersection(result *zsetResult) { o.common(dict.BatchSize, result.addBatch) }

// difference looks for each member in each set that is at least as large as the first. It merges the
// smaller ones beforehand, so the work stays within the size of all sets together.
func (o *zsetOperands) difference(result *zsetResult) {
	first, merged := &o.sets[0], table.BorrowNames(0)
	defer merged.Return()
	var large []*scoredSet
	for i := 1; i < len(o.sets); i++ {
		other := &o.sets[i]
		if other.len() >= first.len() {
			large = append(large, other)
			continue
		}
		other.batches(dict.BatchSize, func(b *scoredBatch) bool {
			for _, member := range b.members {
				merged.Add(member)
			}
			return true
		})
	}
	first.batches(dict.BatchSize, func(b *scoredBatch) bool {
		if merged.Len() > 0 {
			for i, member := range b.members {
				b.found[i] = merged.Find(member) >= 0
			}
			b.keep(false)
		}
		for _, other := range large {
			other.lookUp(b)
			b.keep(false)
		}
		return result.addBatch(b)
	})
}
