package commands

import (
	"errors"
	"fmt"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/list"
	"github.com/slotkv/slotkv/internal/engine/stream"
	"github.com/slotkv/slotkv/internal/engine/zset"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

var (
	errKeyTwice    = errors.New("it comes twice")
	errMemberTwice = errors.New("it has a field or member twice")
	errDisorder    = errors.New("it has entries out of order")
)

// keptItems is the most room that stays from one part of a sorted set to the next.
const keptItems = 16 << 10

// A partLoader builds values from the parts that rdb.Load makes of a file.
type partLoader struct {
	rdb.Part
	items []zset.Item
}

func partCommand() engine.Command {
	return engine.Command{Name: rdb.PartCommand, Arity: 4, Flags: engine.Write | engine.DenyOOM | engine.LogOnly, Keys: engine.KeyAt(1),
		ACL: engine.Keyspace, Run: new(partLoader).run}
}

// run may fail after it has added some of a part. Whoever loads must then discard the value.
func (l *partLoader) run(c *engine.Call) error {
	e := c.Peek(1)
	err := l.Parse(c.Args[2], c.Args[3])
	if err == nil {
		err = l.add(c, &e)
	}
	l.Release()
	if err != nil {
		return fmt.Errorf("the key %.100q cannot be loaded: %w", e.Key, err)
	}
	if e.Exists() {
		c.Changed(&e, engine.Event{})
	}
	return nil
}

var partTypes = [...]keyspace.Type{
	rdb.String: keyspace.String, rdb.List: list.Type, rdb.Set: dict.Set, rdb.Hash: dict.Hash, rdb.TimedHash: dict.Hash,
	rdb.ZSet: zset.Type, rdb.Stream: stream.Type,
}

func (l *partLoader) add(c *engine.Call, e *keyspace.Entry) error {
	isNew := !e.Exists()
	switch {
	case !isNew && (l.First || e.Type() != partTypes[l.Type]):
		return errKeyTwice
	case l.Type == rdb.String:
		e.Set(keyspace.PlainString, l.Strings[0], l.Deadline)
		return nil
	case l.Type == rdb.Stream:
		if l.Block.Body != nil && !stream.Of(e).AddBlock(&l.Block) {
			return errDisorder
		}
	case len(l.Strings)+l.Intset.Len == 0:
	case isNew && dict.LoadInts(e, &l.Intset, l.Deadline, setLimits(c)):
		return nil
	case l.Type == rdb.List:
		listOf(c, e).Append(l.Strings)
	case !l.addMembers(c, e):
		return errMemberTwice
	}
	if isNew && e.Exists() && l.Deadline != rdb.NoDeadline {
		e.SetDeadline(l.Deadline)
	}
	return nil
}

// addMembers reports whether all of them were new.
func (l *partLoader) addMembers(c *engine.Call, e *keyspace.Entry) bool {
	switch {
	case l.Type == rdb.ZSet:
		return l.addScored(c, e)
	case l.Type == rdb.TimedHash || dict.Of(e).IsTimed():
		return l.addTimed(c, e)
	case l.Type == rdb.Hash:
		b := l.builder(e, dict.Hash, hashLimits(c))
		for i := 1; i < len(l.Strings); i += 2 {
			b.Add(l.Strings[i-1], l.Strings[i])
		}
		return b.Store(e) == len(l.Strings)/2
	}
	b := l.builder(e, dict.Set, setLimits(c))
	for i := range l.Intset.Len {
		b.AddInts([]int64{l.Intset.At(i)})
	}
	for _, member := range l.Strings {
		b.Add(member, nil)
	}
	return b.Store(e) == len(l.Strings)+l.Intset.Len
}

func (l *partLoader) builder(e *keyspace.Entry, t keyspace.Type, limits dict.Limits) *dict.Builder {
	if e.Exists() {
		return dict.Resume(e, l.Total)
	}
	return dict.Build(e, t, l.Total, limits)
}

func (l *partLoader) addTimed(c *engine.Call, e *keyspace.Entry) bool {
	count, limits := len(l.Strings)/2, hashLimits(c)
	hash := dict.OpenHash(e, count, limits)
	want := hash.Len() + count
	for i := range count {
		deadline := keyspace.NoDeadline
		if l.Type == rdb.TimedHash {
			deadline = l.Deadlines[i]
		}
		hash.PutUntil(l.Strings[2*i], l.Strings[2*i+1], deadline, limits)
	}
	return hash.Len() == want
}

func (l *partLoader) addScored(c *engine.Call, e *keyspace.Entry) bool {
	l.items = l.items[:0]
	for i, member := range l.Strings {
		l.items = append(l.items, zset.Item{Member: member, Score: l.Scores[i]})
	}
	added := zset.Of(e).AddNew(l.items, l.Total, zsetLimits(c))
	clear(l.items)
	if cap(l.items) > keptItems {
		l.items = nil
	}
	return added == len(l.Strings)
}
