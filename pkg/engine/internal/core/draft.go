package core

import (
	"errors"

	"github.com/slotkv/slotkv/internal/rdb"
	"github.com/slotkv/slotkv/internal/resp"
	"github.com/slotkv/slotkv/pkg/engine/internal/keyspace"
)

// A drafter builds values aside, with the commands that would rebuild them from a file. So every type
// that a file can hold can be restored, and a payload that proves bad half way has changed nothing.
type drafter struct {
	session Session
	call    Call
	args    [][]byte
}

// Draft builds the value of a DUMP's payload under key, in a database that nobody sees. The caller must
// Take or Delete it.
func (c *Call) Draft(key, payload []byte) (keyspace.Entry, error) {
	e := c.engine
	if e.drafter == nil {
		e.drafter = &drafter{session: Session{db: e.space.NewScratch(), replays: true}}
	}
	d, logging, quiet, replaying, changes := e.drafter, e.Log.On, e.quiet, e.space.Replaying, e.changes
	e.Log.On, e.quiet, e.space.Replaying = false, true, true
	err := rdb.DecodePayload(payload, key, func(batch []byte) error { return d.apply(e, batch) })
	draft := d.session.db.Locate(key)
	e.Log.On, e.quiet, e.space.Replaying, e.changes = logging, quiet, replaying, changes
	switch {
	case err == nil && !draft.Exists():
		err = errors.New("the value is empty")
	case err != nil && draft.Exists():
		draft.Delete()
	}
	return draft, err
}

func (d *drafter) apply(e *Engine, batch []byte) (err error) {
	defer func() { // or they would keep a big value alive
		clear(d.args[:cap(d.args)])
		d.call.Args = nil
	}()
	parser, s := resp.Parser{MaxBulk: len(batch)}, &d.session
	for size := 0; len(batch) > 0; batch = batch[size:] {
		if d.args, size, err = parser.Next(batch, d.args[:0]); err != nil {
			return err
		}
		command := e.commands.find(d.args)
		if err := Check(command, d.args); err != nil {
			return err
		}
		s.Reply.Rewind(0)
		d.call = Call{Args: d.args, Command: command, DB: s.db, Reply: &s.Reply, Limits: &e.Limits, engine: e, session: s}
		if err := command.Run(&d.call); err != nil {
			return err
		}
	}
	return nil
}
