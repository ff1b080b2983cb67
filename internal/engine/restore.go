package engine

import (
	"errors"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// A restorer builds values aside, with the commands that would rebuild them from a file. So every type
// that a file can hold can be restored, and a payload that proves bad half way has changed nothing.
type restorer struct {
	payloads rdb.PayloadLoader
	session  Session
	call     Call
	args     [][]byte
	emit     func(batch []byte) error // take, bound once

	key       []byte
	allowance allowance
}

// DecodeValue builds the value of a DUMP's payload under key, in a database that nobody sees. The caller must
// Take or Delete it.
func (c *Call) DecodeValue(key, payload []byte) (keyspace.Entry, error) {
	e := c.engine
	if e.restorer == nil {
		e.restorer = &restorer{session: Session{db: e.space.NewScratch(), replays: true}}
		e.restorer.emit = e.restorer.take
	}
	d, logging, quiet, replaying, changes := e.restorer, e.Log.On, e.quiet, e.space.Replaying, e.changes
	e.Log.On = false
	e.quiet = true
	e.space.Replaying = true
	d.key, d.allowance = key, e.allowanceFor(payload, replaying)
	err := d.payloads.Load(payload, key, d.emit)
	value := d.session.db.Locate(key)
	if err != nil && replaying { // Whoever wrote the log may have taken a member twice, as commands do.
		if value.Exists() {
			value.Delete()
		}
		err = rdb.DecodePayload(payload, key, d.emit)
		value = d.session.db.Locate(key)
	}
	d.key = nil
	e.Log.On = logging
	e.quiet = quiet
	e.space.Replaying = replaying
	e.changes = changes
	switch {
	case err == nil && !value.Exists():
		err = errors.New("the value is empty")
	case err != nil && value.Exists():
		value.Delete()
	}
	return value, err
}

// A payload may take restoreBase bytes of memory, and restoreRatio more for each of its own. Compression and a
// stream's shared fields are how it can take more than its size. Decoding it may take restoreWork times as many.
const (
	restoreBase  = 16 << 20
	restoreRatio = 256
	restoreWork  = 8
)

// ErrInflated refuses a payload that is out of all proportion to its value.
const ErrInflated Error = "ERR the payload would take more than 256 times its size, and 16 MiB"

// An allowance is what is left for a value to take.
type allowance struct {
	engine               *Engine
	start, memory, bytes int64
	unlimited            bool // what a log has was accepted
}

func (e *Engine) allowanceFor(payload []byte, replaying bool) allowance {
	memory := restoreBase + restoreRatio*int64(len(payload))
	return allowance{engine: e, start: e.space.Arena.Data(), memory: memory, bytes: restoreWork * memory, unlimited: replaying}
}

// spend takes the size of a batch that has been applied to the value. A sparse value has a limit of its own, since
// its zeros are neither in the payload nor in memory.
func (a *allowance) spend(batch int, value keyspace.Entry) error {
	arena := a.engine.space.Arena
	taken := arena.Data() - a.start
	a.bytes -= int64(batch)
	switch {
	case a.unlimited || value.Exists() && value.Encoding().SparseSize != nil:
	case taken > a.memory || a.bytes < 0:
		return ErrInflated
	case arena.Limit > 0 && taken > arena.Limit:
		return ErrOOM
	}
	return nil
}

func (d *restorer) take(batch []byte) error {
	if err := d.apply(d.allowance.engine, batch); err != nil {
		return err
	}
	return d.allowance.spend(len(batch), d.session.db.Locate(d.key))
}

func (d *restorer) apply(e *Engine, batch []byte) (err error) {
	defer func() { // or they would keep a big value alive
		clear(d.args[:cap(d.args)])
		d.call.Args = nil
	}()
	parser, s := resp.Parser{MaxBulk: len(batch)}, &d.session
	for size := 0; len(batch) > 0; batch = batch[size:] {
		d.args, size, err = parser.Next(batch, d.args[:0])
		if err != nil {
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
