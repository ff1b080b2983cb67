package commands

import (
	"math"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/stream"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

// streamLoadCommand restores the parts of a stream that Redis's commands cannot: a stream with neither
// entries nor groups, a consumer's times, and the pending entries that have been deleted.
func streamLoadCommand() engine.Command {
	return engine.Command{Name: rdb.StreamCommand, Arity: -6, Flags: engine.Write | engine.LogOnly, Keys: engine.KeyAt(1), ACL: engine.Stream,
		Run: func(c *engine.Call) error {
			e, err := c.Find(1, stream.Type)
			switch part, args := string(c.Args[2]), c.Args[3:]; {
			case err != nil:
			case part == rdb.StreamHistory && len(args) == 3:
				err = loadHistory(&e, args)
			case part == rdb.StreamConsumer && len(args) >= 4 && (len(args)-4)%3 == 0:
				err = loadConsumer(&e, args)
			default:
				err = engine.ErrSyntax
			}
			if err == nil {
				c.Changed(&e, engine.Event{})
			}
			return err
		}}
}

// producerCommand lets a log of Redis 8.6 or later pass, where it changes what a stream remembers to refuse a
// producer's repeats. A stream here keeps none of that, and clients are told so.
func producerCommand(name string) engine.Command {
	return engine.Command{Name: name, Arity: -2, Flags: engine.Write | engine.LogOnly, Keys: engine.KeyAt(1), ACL: engine.Stream,
		Run: func(c *engine.Call) error {
			_, err := c.Find(1, stream.Type)
			return err
		}}
}

// loadHistory takes: last-id max-deleted-id entries-added
func loadHistory(e *keyspace.Entry, args [][]byte) error {
	var p partParser
	last, maxDeleted, added := p.id(args[0]), p.id(args[1]), p.number(args[2])
	if p.damaged || e.Exists() && last.Less(stream.Of(e).Top()) {
		return engine.ErrSyntax
	}
	if added < 0 { // it has overflowed
		added = math.MaxInt64
	}
	s := stream.Of(e)
	s.SetHistory(last, maxDeleted, max(added, int64(s.Len)))
	return nil
}

// loadConsumer takes: group consumer seen active [id time count ...]
func loadConsumer(e *keyspace.Entry, args [][]byte) error {
	g, err := groupIn(e, args[0])
	if err != nil {
		return err
	}
	var p partParser
	activity := stream.Activity{Seen: p.number(args[2]), Active: p.number(args[3])}
	pending := make([]stream.Pending, 0, len(args)/3)
	for three := range slices.Chunk(args[4:], 3) {
		pending = append(pending, stream.Pending{ID: p.id(three[0]), Time: p.number(three[1]), Count: p.number(three[2])})
	}
	if p.damaged {
		return engine.ErrSyntax
	}
	consumer, found := g.Consumer(args[1])
	if !found {
		consumer = g.AddConsumer(args[1], activity.Seen)
	}
	consumer.SetActivity(activity)
	for _, one := range pending {
		one.Consumer = consumer
		g.SetPending(one)
	}
	return nil
}

// A partParser reads arguments, and remembers whether any was wrong.
type partParser struct{ damaged bool }

func (p *partParser) id(arg []byte) stream.ID {
	id, err := parseID(arg, 0)
	p.damaged = p.damaged || err != nil
	return id
}

func (p *partParser) number(arg []byte) int64 {
	n, err := parseInt(arg)
	p.damaged = p.damaged || err != nil
	return n
}
