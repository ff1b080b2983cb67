package commands

import (
	"bytes"
	"errors"
	"math"
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

// A rangeKind says what the ends of a range of a sorted set are.
type rangeKind int

const (
	byRank rangeKind = iota
	byScore
	byLex
)

// A zsetRange is the two ends of a range, the lower first.
type zsetRange struct {
	kind    rangeKind
	indexes [2]int64      // by rank; below zero they count from the end
	bounds  [2]zset.Bound // otherwise
}

func (kind rangeKind) parse(low, high []byte) (r zsetRange, err error) {
	r.kind = kind
	for i, arg := range [...][]byte{low, high} {
		switch kind {
		case byRank:
			r.indexes[i], err = parseInt(arg)
		case byScore:
			r.bounds[i], err = parseScoreBound(arg, i == 1)
		case byLex:
			r.bounds[i], err = parseLexBound(arg, i == 1)
		}
		if err != nil {
			break
		}
	}
	return r, err
}

// beforeNUL returns what a C program sees of an argument.
func beforeNUL(arg []byte) []byte {
	text, _, _ := bytes.Cut(arg, []byte{0})
	return text
}

// parseScoreBound is more lenient than toScore, as Valkey is: nothing means zero, and a number too
// large or too small to hold is rounded.
func parseScoreBound(arg []byte, upper bool) (zset.Bound, error) {
	text, open := bytes.CutPrefix(beforeNUL(arg), []byte("("))
	score, ok := toScore(text)
	if !ok && len(text) > 0 {
		var err error
		score, err = strconv.ParseFloat(string(text), 64)
		if errors.Is(err, strconv.ErrSyntax) || math.IsNaN(score) || bytes.ContainsAny(text, "xX_") {
			return zset.Bound{}, engine.Error("ERR min or max is not a float")
		}
	}
	return zset.ScoreBound(score, open != upper), nil
}

func parseLexBound(arg []byte, upper bool) (zset.Bound, error) {
	switch text := beforeNUL(arg); {
	case string(text) == "-":
		return zset.ScoreBound(math.Inf(-1), false), nil
	case string(text) == "+":
		return zset.ScoreBound(math.Inf(1), true), nil
	case len(text) > 0 && (text[0] == '(' || text[0] == '['):
		return zset.MemberBound(arg[1:], (text[0] == '(') != upper), nil
	}
	return zset.Bound{}, engine.Error("ERR min or max not valid string range item")
}

// ranks returns the first rank of a set that is in the range, and the one after the last. With reverse,
// indexes count from the highest score.
func (r *zsetRange) ranks(set zset.Set, reverse bool) (from, to int) {
	if r.kind != byRank {
		from = set.Below(r.bounds[0])
		return from, max(from, set.Below(r.bounds[1]))
	}
	size, start, stop := set.Len(), int(r.indexes[0]), int(r.indexes[1])
	if start < 0 {
		start = max(start+size, 0)
	}
	if stop < 0 {
		stop += size
	}
	from, to = start, min(stop, size-1)+1
	switch {
	case from >= to:
		return 0, 0
	case reverse:
		return size - to, size - from
	}
	return from, to
}

// rankArgs returns the start and stop that name the ranks from one up to another in a command.
func rankArgs(from, to int) (start, stop []byte) {
	if from == to {
		from, to = 1, 1 // a stop of -1 would mean the last
	}
	return strconv.AppendInt(nil, int64(from), 10), strconv.AppendInt(nil, int64(to-1), 10)
}
