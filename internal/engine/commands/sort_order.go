package commands

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/list"
	"github.com/slotkv/slotkv/internal/engine/zset"
)

// A sorter puts the elements of a value in order. It keeps its room from one command to the next.
type sorter struct {
	elements, sorted [][]byte
	weights          [][]byte // for ALPHA with BY; nil where an element has none
	ranks            []ranked
	members, results []byte // copies
}

func (s *sorter) forget() {
	const mostKept, mostBytes = 4096, 64 << 10
	s.elements = emptied(s.elements, mostKept)
	s.sorted = emptied(s.sorted, mostKept)
	s.weights = emptied(s.weights, mostKept)
	s.ranks = emptied(s.ranks, mostKept)
	s.members = emptied(s.members, mostBytes)
	s.results = emptied(s.results, mostBytes)
}

// choose returns the elements that the options ask for, in their order. They are valid until forget.
func (s *sorter) choose(c *engine.Call, o *sortOptions, e *keyspace.Entry) ([][]byte, error) {
	switch {
	case !e.Exists():
	case e.Type() == list.Type:
		s.readList(o, listOf(c, e))
	case e.Type() == zset.Type:
		s.readZSet(o, zset.Of(e))
	case e.Type() == dict.Set:
		s.readSet(o, dict.Of(e))
	default:
		return nil, engine.ErrWrongType
	}
	if o.unsorted {
		return s.elements, nil
	}
	return s.sort(c, o)
}

// span returns what must be read of a value with n elements: all of it, unless it is not to be sorted.
func (o *sortOptions) span(n int) (from, to int, reverse bool) {
	if !o.unsorted {
		return 0, n, false
	}
	from, to = o.window(n)
	return from, to, o.desc
}

func (s *sorter) readList(o *sortOptions, l list.List) {
	from, to, reverse := o.span(l.Len())
	if from == to {
		return
	}
	end := list.Head
	if reverse {
		end = list.Tail
	}
	s.elements = slices.Grow(s.elements, to-from)
	cursor := l.From(end, from)
	for range to - from {
		s.elements = append(s.elements, cursor.Next())
	}
}

func (s *sorter) readZSet(o *sortOptions, set zset.Set) {
	from, to, reverse := o.span(set.Len())
	if reverse {
		from, to = set.Len()-to, set.Len()-from
	}
	s.elements = slices.Grow(s.elements, to-from)
	for item := range set.Range(from, to, reverse) {
		s.elements = append(s.elements, item.Member)
	}
}

// readSet makes sure that what is stored does not depend on the set's order, which a replica does not share.
func (s *sorter) readSet(o *sortOptions, set dict.Dict) {
	if o.storeAt > 0 && o.unsorted {
		o.unsorted = false
		o.by = nil
		o.alpha = true
	}
	from, to, _ := o.span(set.Len())
	s.elements = slices.Grow(s.elements, to-from)
	seen := 0
	for member := range set.All() {
		if seen == to {
			break
		}
		if seen >= from {
			s.elements = append(s.elements, s.copyOf(member))
		}
		seen++
	}
	if o.storeAt > 0 && o.alpha && o.by != nil {
		slices.SortFunc(s.elements, bytes.Compare)
	}
}

// copyOf starts a new buffer when one is full, since earlier copies keep that alive anyway.
func (s *sorter) copyOf(member []byte) []byte {
	const buffer = 16 << 10
	if len(member) > buffer/8 {
		return bytes.Clone(member)
	}
	if len(s.members)+len(member) > cap(s.members) {
		s.members = make([]byte, 0, buffer)
	}
	at := len(s.members)
	s.members = append(s.members, member...)
	return s.members[at:]
}

// sort leaves elements that compare as equal in the order that they had.
func (s *sorter) sort(c *engine.Call, o *sortOptions) ([][]byte, error) {
	s.ranks = slices.Grow(s.ranks, len(s.elements))
	texts, weighed := s.elements, o.alpha && o.by != nil // texts break ties between ranks
	if weighed {
		texts = s.lookUpWeights(c, o.by)
	}
	if o.alpha {
		s.rankTexts(texts)
	} else if !s.rankNumbers(c, o.by) {
		return nil, engine.Error("ERR One or more scores can't be converted into double")
	}
	direction := 1
	if o.desc {
		direction = -1
		for i := range s.ranks {
			s.ranks[i].rank = ^s.ranks[i].rank
		}
	}
	from, to := o.window(len(s.ranks))
	sortWindow(s.ranks, from, to, func(a, b ranked) int {
		x, y := texts[a.index], texts[b.index]
		order := bytes.Compare(x, y)
		if order == 0 && weighed {
			order = countTrue(x != nil) - countTrue(y != nil) // no weight is less than an empty one
		}
		return cmp.Or(direction*order, byIndex(a, b))
	})
	s.sorted = slices.Grow(s.sorted, to-from)
	for _, r := range s.ranks[from:to] {
		s.sorted = append(s.sorted, s.elements[r.index])
	}
	return s.sorted, nil
}

func (s *sorter) lookUpWeights(c *engine.Call, by *sortPattern) [][]byte {
	s.weights = slices.Grow(s.weights, len(s.elements))
	for _, element := range s.elements {
		weight, found := by.lookUp(c, element)
		if !found {
			weight = nil
		} else if weight == nil {
			weight = []byte{}
		}
		s.weights = append(s.weights, weight)
	}
	return s.weights
}

// rankTexts takes eight bytes of each, after those that all start with.
func (s *sorter) rankTexts(texts [][]byte) {
	if len(texts) == 0 {
		return
	}
	shared := texts[0]
	for _, text := range texts {
		n := 0
		for n < len(shared) && n < len(text) && shared[n] == text[n] {
			n++
		}
		shared = shared[:n]
	}
	for i, text := range texts {
		var start [8]byte
		copy(start[:], text[len(shared):])
		s.ranks = append(s.ranks, ranked{binary.BigEndian.Uint64(start[:]), i})
	}
}

// rankNumbers reports whether all weights are numbers. A missing one counts as 0.
func (s *sorter) rankNumbers(c *engine.Call, by *sortPattern) bool {
	numbers := true
	for i, element := range s.elements {
		weight, found := element, true
		if by != nil {
			weight, found = by.lookUp(c, element)
		}
		score, ok := 0.0, true
		if found {
			score, ok = toFloat(weight)
		}
		numbers = numbers && ok
		s.ranks = append(s.ranks, ranked{rankOfFloat(score), i})
	}
	return numbers
}
