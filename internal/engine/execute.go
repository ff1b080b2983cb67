package engine

import (
	"errors"

	"github.com/slotkv/slotkv/pkg/slots"
)

// A Request is one command of a session. The engine keeps none of its bytes.
type Request struct {
	Session *Session
	Args    [][]byte // at least one
	Frame   []byte   // the arguments as a RESP array, if the host has them so; it spares encoding them for the log

	command *Command
	hash    uint64 // of the first key
	slot    slots.Slot
	keyAt   uint16 // the first key's place, or 0
}

// Execute runs a request and writes its reply to the session, unless it leaves the session blocked.
// It reports false, having done nothing, if the host holds the request.
func (e *Engine) Execute(r *Request) bool {
	s := r.Session
	s.last = r.command
	demand, err := e.validate(r)
	if err == nil {
		err = e.options.Host.Admit(s, demand)
	}
	if e.space.Arena.Limit > 0 && demand.Flags&(DenyOOM|Publishes) != 0 && err == nil {
		err = e.makeRoom()
		if demand.Flags&DenyOOM == 0 { // a script that may write is refused only once it does
			err = nil
		}
	}
	switch {
	case err == nil && s.tx.open && r.command.Flags&Immediate == 0:
		e.enqueue(r, demand)
	case err == nil:
		e.answer(r)
		e.finish(r, demand)
	case errors.Is(err, ErrHold):
		return false
	default:
		e.refuse(r, err)
	}
	return true
}

// validate returns what a request demands, or why it cannot run anywhere.
func (e *Engine) validate(r *Request) (Demand, error) {
	c, s := r.command, r.Session
	if c == nil || c.Flags&LogOnly != 0 {
		return Demand{}, Check(nil, r.Args)
	}
	if !c.accepts(len(r.Args)) || len(c.Subcommands) > 0 && len(r.Args) > 1 {
		return Demand{}, Check(c, r.Args)
	}
	if s.Guard != nil {
		if err := e.permit(r, false); err != nil {
			return Demand{}, err
		}
	}
	d := Demand{Flags: c.Flags, Slot: r.slot, Keyed: r.keyAt > 0}
	if c.Demands != nil {
		d.Flags = c.Demands(r.Args)
		d.Keyed = d.Keyed && d.Flags&Unrouted == 0
	}
	if e.options.Sharded && !c.Keys.atMostOne() {
		e.places = c.Keys.Places(r.Args, e.places[:0])
		for _, i := range e.places {
			if !d.add(Demand{Slot: slots.Of(r.Args[i]), Keyed: true}) {
				return d, ErrCrossSlot
			}
		}
	}
	d.Flushes = c.Flags&Write != 0 && !c.Keys.Any()
	if s.tx.open {
		if err := e.validateInTransaction(r, &d); err != nil {
			return d, err
		}
	}
	if s.subscriptions > 0 && !s.Reply.RESP3 && c.Flags&Subscribed == 0 {
		return d, Errorf("ERR Can't execute '%s': only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context", c.FullName())
	}
	if d.Flags&DenyOOM != 0 && e.space.Arena.Exhausted() {
		return d, errExhausted
	}
	return d, nil
}

// add makes d cover another demand too, and reports whether their keys share a slot.
func (d *Demand) add(other Demand) bool {
	d.Flags |= other.Flags & (Write | ReadOnly | DenyOOM | Publishes)
	d.Flushes = d.Flushes || other.Flushes
	if other.Keyed && !d.Keyed {
		d.Slot, d.Keyed = other.Slot, true
	}
	return !other.Keyed || other.Slot == d.Slot
}

// answer runs a request, and replies with its error if it has one.
func (e *Engine) answer(r *Request) {
	reply, outer := &r.Session.Reply, e.running
	mark := reply.Mark()
	e.running = r.Session
	if err := e.run(r); err != nil {
		reply.Rewind(mark)
		e.replyError(r.Session, err)
	}
	e.running = outer
}

func (e *Engine) replyError(s *Session, err error) {
	e.countError(err.Error())
	s.Reply.Error(err.Error())
}

// run calls a command's handler and logs what it did.
func (e *Engine) run(r *Request) (err error) {
	c, s := &e.call, r.Session
	c.Args = r.Args
	c.Command = r.command
	c.DB = s.db
	c.Reply = &s.Reply
	c.session = s
	c.keyAt = int(r.keyAt)
	c.slot = r.slot
	c.hash = r.hash
	c.unlogged, c.logged, c.start = false, false, s.Reply.Mark()
	e.Stats.Commands++
	m := &r.command.stats
	if m.untimed >= m.credit || len(r.Frame) > bigCall || e.quiet {
		err = e.runTimed(r)
	} else {
		m.untimed++
		err = r.command.Run(c)
		if s.Reply.Mark()-c.start > bigCall {
			e.timeAfterwards(r, err)
		}
	}
	if err != nil {
		m.failed++
	}
	if s.tracking != nil {
		e.track(r)
	}
	if c.unlogged && !c.logged {
		e.Log.command(c.DB.Index, r.Frame, r.Args)
	}
	c.Args = nil
	c.session = nil
	c.unlogged = false
	if e.space.PendingFrees() > 0 {
		e.space.PayFrees()
	}
	return err
}

// finish ends the unit of the log that a request wrote, and sees to those whom it concerns.
func (e *Engine) finish(r *Request, d Demand) {
	e.settle(r, d)
	if e.space.Indebted() {
		e.payExpiry()
	}
	if len(e.blocking.ready) > 0 {
		e.serveBlocked()
	}
	if len(e.woken) > 0 {
		e.wakeAll()
	}
}

// settle ends a unit of the log, and notes what the request's reply depends on.
func (e *Engine) settle(r *Request, d Demand) {
	e.Log.endUnit()
	if e.pubsub.deferredFor != nil {
		e.pubsub.deliverDeferred()
	}
	if d.Flags&(Write|ReadOnly|Publishes) != 0 {
		e.serve(r, d)
	}
}

// serve notes that a request's reply tells of data, and which writes it may tell of.
func (e *Engine) serve(r *Request, d Demand) {
	s := r.Session
	s.Served = true
	switch end := e.Log.End(); {
	case end <= e.Log.Safe:
	case d.Keyed && r.command.Flags&Immediate == 0 && (e.options.Sharded || r.command.Keys.atMostOne()):
		s.Needs = max(s.Needs, e.Log.lastWrites.Needs(d.Slot))
	default:
		s.Needs = end
	}
}

// Reveal is for a command that is admitted like one that reads no data, and whose reply tells of some
// all the same. That reply then waits like DBSIZE's.
func (e *Engine) Reveal(s *Session) {
	s.Served, s.Needs = true, max(s.Needs, e.Log.End())
}

// Reveal is Engine.Reveal for the running command.
func (c *Call) Reveal() { c.engine.Reveal(c.session) }

// wake notes that a session has got output, which may tell of anything in the log so far.
func (e *Engine) wake(s *Session) {
	if !s.woken {
		s.woken = true
		e.woken = append(e.woken, s)
	}
}

func (e *Engine) wakeAll() {
	e.sendInvalidations(e.wake)
	for i, s := range e.woken {
		s.woken, s.Needs, e.woken[i] = false, e.Log.End(), nil
		e.options.Host.Wake(s)
	}
	e.woken = e.woken[:0]
}

// clone returns a request that owns its bytes, and their number.
func (r *Request) clone() (Request, int) {
	const perArgument = 24
	size := 0
	for _, arg := range r.Args {
		size += len(arg)
	}
	kept, all := *r, make([]byte, 0, size)
	kept.Frame = nil
	kept.Args = make([][]byte, len(r.Args))
	for i, arg := range r.Args {
		all = append(all, arg...)
		kept.Args[i] = all[len(all)-len(arg) : len(all) : len(all)]
	}
	return kept, size + perArgument*len(r.Args)
}
