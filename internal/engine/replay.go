package engine

import (
	"fmt"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/bulk"
)

// A Source is where replayed commands come from.
type Source uint8

// The sources.
const (
	// FromFile is a snapshot or an AOF. Nothing is logged or announced.
	FromFile Source = iota
	// FromPrimary is the stream of a primary, which becomes this engine's log byte for byte.
	FromPrimary
	// FromShard is the snapshot and log of slots that are being imported. They are logged as this engine's own writes.
	FromShard
)

// replayBatch commands are prepared together.
const replayBatch = 32

// A Replayer applies commands that have run elsewhere or before. It applies a transaction only once
// all of it has come, and so keeps no state that a broken stream could leave half way.
type Replayer struct {
	// Refused, if set, is told of each command that fails, and the replay goes on without it.
	Refused func(args [][]byte, err error)

	engine  *Engine
	source  Source
	session *Session

	parser   resp.Parser
	scanned  int // bytes of an incomplete transaction that are known to hold no EXEC
	args     [][]byte
	requests []Request
}

// NewReplayer returns a Replayer that starts in the database that the log has selected if the source is
// a primary, and otherwise in database 0. Its host commands get a session with the given owner.
func (e *Engine) NewReplayer(source Source, owner any) *Replayer {
	r := &Replayer{engine: e, source: source, session: e.NewSession(owner)}
	r.session.replays = true
	r.session.imports = source == FromShard
	r.parser.MaxBulk = 1 << 40 // what a primary holds, its replica takes
	if source == FromPrimary {
		e.space.Extend(e.Log.db + 1)
		r.session.db = e.space.DBs[e.Log.db]
	}
	return r
}

// Apply runs the whole commands and transactions at the start of buf, and returns their size. The next
// call must bring the remaining bytes and more. After an error the data may be incomplete.
func (r *Replayer) Apply(buf []byte) (used int, err error) {
	e, logging := r.engine, r.engine.Log.On
	e.space.Replaying = true
	e.quiet = r.source != FromPrimary
	e.Log.On = logging && r.source == FromShard
	for size := 1; size > 0 && err == nil; used += size {
		size, err = r.parse(buf[used:])
		if err == nil {
			err = r.runAll()
		}
		if err != nil {
			size = 0
		}
		if r.source == FromPrimary {
			e.Log.pass(buf[used : used+size])
			e.Log.db = r.session.db.Index
		}
	}
	e.space.Replaying = false
	e.quiet = false
	e.Log.On = logging
	if cap(buf) > bulk.Large { // or they would keep it alive
		clear(r.args[:cap(r.args)])
		clear(r.requests[:cap(r.requests)])
	}
	if r.source == FromPrimary {
		e.serveBlockedExcept(Write) // a replica must change nothing by itself
	} else {
		e.blocking.forgetSignals()
	}
	e.wakeAll()
	return used, err
}

// parse fills r.requests with a batch of whole units, and returns their size.
func (r *Replayer) parse(buf []byte) (int, error) {
	r.args, r.requests = r.args[:0], r.requests[:0]
	if whole, err := r.resume(buf); !whole {
		return 0, err
	}
	at, end, whole, open := 0, 0, 0, false
	for open || whole < replayBatch {
		args, size, err := r.parser.Next(buf[at:], r.args)
		if err != nil {
			return 0, err
		}
		if size == 0 {
			break
		}
		if own := args[len(r.args):]; len(own) > 0 {
			r.requests = append(r.requests, Request{Session: r.session, Args: own, Frame: buf[at : at+size]})
			open = Is(own[0], "multi") || open && !Is(own[0], "exec")
		}
		r.args = args
		at += size
		if !open {
			end, whole = at, len(r.requests)
		}
	}
	r.requests = r.requests[:whole]
	r.scanned = at - end
	return end, nil
}

// resume goes on looking for the end of an incomplete transaction, and reports whether parsing may start.
func (r *Replayer) resume(buf []byte) (bool, error) {
	for r.scanned > 0 {
		args, size, err := r.parser.Next(buf[r.scanned:], r.args)
		if size == 0 {
			return false, err
		}
		r.scanned += size
		if len(args) > 0 && Is(args[0], "exec") {
			r.scanned = 0
		}
	}
	return true, nil
}

func (r *Replayer) runAll() error {
	e, open := r.engine, false
	defer e.Log.endUnit()
	for i := range r.requests {
		if i%replayBatch == 0 {
			e.Prepare(r.requests[i:min(i+replayBatch, len(r.requests))])
		}
		request := &r.requests[i]
		if c := request.command; isExec(c) || c != nil && c.Flags&opensTransaction != 0 {
			open = !isExec(c)
		} else if err := r.run(request); err != nil {
			if r.Refused == nil {
				return fmt.Errorf("replaying %.40q: %w", request.Args[0], err)
			}
			r.Refused(request.Args, err)
		}
		if !open {
			e.Log.endUnit()
		}
	}
	return nil
}

func (r *Replayer) run(request *Request) error {
	if request.command == nil || request.command.Flags&(Write|Replayable) == 0 {
		return r.runForeign(request)
	}
	if err := Check(request.command, request.Args); err != nil {
		return err
	}
	if request.command.Flags&DenyOOM != 0 && r.engine.space.Arena.Full() && !r.engine.regainAddresses() {
		return errExhausted
	}
	err := r.engine.run(request)
	r.session.Reply.Rewind(0)
	if err != nil && InDecimal(request.Args) { // A command that fails has changed nothing.
		return r.runAs(request.Args...)
	}
	return err
}

// regainAddresses frees at once what would be freed in the background, and reports whether a replay can go on.
func (e *Engine) regainAddresses() bool {
	for e.space.Arena.Full() && e.space.Reclaim() {
	}
	return !e.space.Arena.Full()
}
