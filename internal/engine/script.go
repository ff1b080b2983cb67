package engine

import (
	"bytes"
	"errors"
	"strings"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

// ScriptRules say what a script is, and what it may do.
type ScriptRules struct {
	Function bool // it was called by FCALL
	ReadOnly bool
	AllowOOM bool
	// CrossSlot lets it use any slot that the host admits. Each of its commands still keeps to one.
	CrossSlot bool
}

// A Script is the script that is running, and its only way to the data. Its commands are those of the
// session that called it: they are validated and admitted one by one, and join its unit of the log.
type Script struct {
	// RESP3 is the protocol of the replies that Call returns.
	RESP3 bool

	ScriptRules
	outer       Call   // as the handler that runs the script got it; without an engine while there is none
	slot        Demand // is Keyed once the script is bound to a slot
	wrote       bool
	callerRESP3 bool
	messages    []outgoing
	watch       scriptWatch
}

// BeginScript starts a script for the running command. The handler must not use c again before End.
func (c *Call) BeginScript(rules ScriptRules) *Script {
	e, s := c.engine, c.session
	e.script = Script{ScriptRules: rules, outer: *c, callerRESP3: s.Reply.RESP3}
	s.scripting = true
	if s.tx.open {
		e.script.slot = s.tx.demand
	} else if e.options.Sharded {
		e.places = c.Command.Keys.Places(c.Args, e.places[:0])
		if len(e.places) > 0 {
			e.script.slot = Demand{Slot: slots.Of(c.Args[e.places[0]]), Keyed: true}
		}
	}
	return &e.script
}

// End gives the handler its Call back.
func (sc *Script) End() {
	e, s := sc.outer.engine, sc.outer.session
	e.call = sc.outer
	s.db = sc.outer.DB
	s.scripting = false
	if s.tx.open && sc.slot.Keyed { // the rest of the transaction stays in that slot too
		s.tx.demand.Slot, s.tx.demand.Keyed = sc.slot.Slot, true
	}
	if e.Log.unitRecords > 0 || sc.slot.Keyed {
		e.dependOn(s, sc.slot)
	}
	for _, message := range sc.messages {
		e.passOn(message)
	}
	sc.outer, sc.messages = Call{}, nil
}

// forward passes the message of PUBLISH or SPUBLISH to the host. Those of a script wait for its end, like its other effects.
func (c *Call) forward(kind topicKind) {
	channel, message := c.Args[1], c.Args[2]
	if sc := &c.engine.script; c.session.scripting {
		sc.messages = append(sc.messages, outgoing{kind, bytes.Clone(channel), bytes.Clone(message)})
	} else {
		c.engine.passOn(outgoing{kind, channel, message})
	}
}

// dependOn makes a session's reply wait for the open unit, and for earlier writes to a slot or, with none, to any.
func (e *Engine) dependOn(s *Session, d Demand) {
	needs := e.Log.End() // within the unit, and the gate opens only at the end of one
	if e.Log.unitRecords == 0 && d.Keyed {
		needs = e.Log.lastWrites.Needs(d.Slot)
	}
	if needs > e.Log.Safe {
		s.Needs = max(s.Needs, needs)
	}
}

// Call runs a command, and returns its reply, which is valid until the next.
func (sc *Script) Call(args [][]byte) ([]byte, error) {
	e, s := sc.outer.engine, sc.outer.session
	r := Request{Session: s, Args: args}
	e.resolve(&r)
	if err := sc.admit(&r); err != nil {
		if r.command != nil {
			r.command.stats.rejected++
		}
		return nil, err
	}
	if r.keyAt > 0 {
		e.load.noteScripted(&r)
	}
	mark, room, refused := s.Reply.Mark(), s.Reply.Room, s.Reply.Refused
	s.Reply = resp.Writer{Buf: s.Reply.Buf, RESP3: sc.RESP3} // the script gets the whole reply, whatever becomes of its client
	err := e.run(&r)
	reply := s.Reply.Buf[mark:]
	s.Reply = resp.Writer{Buf: s.Reply.Buf[:mark], RESP3: sc.callerRESP3, Room: room, Refused: refused}
	return reply, err
}

func (sc *Script) admit(r *Request) error {
	e, c := sc.outer.engine, r.command
	switch {
	case c == nil || c.Flags&LogOnly != 0:
		return Error("ERR Unknown command called from script")
	case len(c.Subcommands) > 0 && len(r.Args) > 1:
		return Check(c, r.Args)
	case !c.accepts(len(r.Args)):
		return Error("ERR Wrong number of args calling command from script")
	case c.Flags&NoScript != 0:
		return Error("ERR This Valkey command is not allowed from script")
	}
	d, err := e.validate(r)
	switch {
	case err != nil:
		return refusalInScript(err)
	case sc.ReadOnly && d.Flags&(Write|Publishes) != 0:
		return Error("ERR Write commands are not allowed from read-only scripts.")
	case e.options.Sharded && !sc.CrossSlot && d.Keyed && sc.slot.Keyed && d.Slot != sc.slot.Slot:
		return errOtherSlot
	}
	if err := e.options.Host.Admit(r.Session, d); err != nil {
		return refusalInScript(err)
	}
	if d.Flags&DenyOOM != 0 && !sc.wrote && !sc.AllowOOM && e.outOfMemory() { // one that has written must be able to finish
		return ErrOOM
	}
	sc.wrote = sc.wrote || d.Flags&Write != 0
	switch {
	case !e.options.Sharded:
	case d.Keyed && !sc.CrossSlot:
		sc.slot = d
	case d.Keyed || d.Flags&ReadOnly != 0:
		e.dependOn(r.Session, d)
	}
	return nil
}

const errOtherSlot Error = "ERR Script attempted to access keys that do not hash to the same slot"

// refusalInScript rewords what would make a client send the script again, part of which has run.
func refusalInScript(err error) error {
	switch code, _, _ := strings.Cut(err.Error(), " "); {
	case errors.Is(err, ErrHold):
		return Error("ERR Script attempted to access data that this node cannot serve at the moment")
	case code == "MOVED":
		return Error("ERR Script attempted to access a non local key in a cluster node")
	case code == "CLUSTERDOWN":
		return Error("ERR Script attempted to access a key while the cluster is down")
	case code == "CROSSSLOT":
		return errOtherSlot
	}
	return err
}

// Permits reports whether the script's user may run a command, or returns why that is none.
func (sc *Script) Permits(args [][]byte) (bool, error) {
	e, s := sc.outer.engine, sc.outer.session
	c := e.commands.findForClient(args)
	if c == nil || c.Flags&LogOnly != 0 {
		return false, Error("ERR Invalid command passed to server.acl_check_cmd()")
	}
	if s.Guard == nil {
		return true, nil
	}
	if err := Check(c, args); err != nil {
		return false, err
	}
	asked := e.access(s.db.Index, c, args)
	asked.Context = acl.Inquiry
	return s.Guard(asked) == nil, nil
}

// Libraries are the function libraries, which are data without a key.
type Libraries interface {
	Counts() (libraries, functions int)
	Sources() []string
	// Sum is the same for the same sources, and 0 for none.
	Sum() uint32
	Clear()
}

// A ScriptCache holds the scripts of EVAL.
type ScriptCache interface {
	Usage() (scripts, bytes int)
	Evictions() int64
}

// Hold makes the libraries part of each snapshot, and of what Clear removes.
func (e *Engine) Hold(libraries Libraries) { e.libraries = libraries }

// CountScriptsIn names the cache that ScriptUsage describes.
func (e *Engine) CountScriptsIn(cache ScriptCache) { e.cache = cache }

// ScriptUsage describes the cached scripts and the functions.
type ScriptUsage struct {
	Scripts, SourceBytes int
	Evicted              int64
	Libraries, Functions int
}

// ScriptUsage returns what is held now.
func (e *Engine) ScriptUsage() (u ScriptUsage) {
	u.Scripts, u.SourceBytes = e.cache.Usage()
	u.Evicted = e.cache.Evictions()
	u.Libraries, u.Functions = e.libraries.Counts()
	return u
}

// LibrarySum is the same for engines that have the same libraries.
func (e *Engine) LibrarySum() uint32 { return e.libraries.Sum() }

// ChangedLibraries is Changed for the function libraries. It takes the names of those that are gone, and
// the code of those that are new or differ, for the target of a move.
func (c *Call) ChangedLibraries(gone, loaded []string) {
	e := c.engine
	c.unlogged = true
	e.changes++
	e.Log.touchAll()
	for _, name := range gone {
		e.Log.export.add("FUNCTION", "DELETE", name)
	}
	for _, code := range loaded {
		e.Log.export.add("FUNCTION", "LOAD", "REPLACE", code)
	}
}

// NextArrival numbers the next time that this engine gains slots. It is never 0.
func (c *Call) NextArrival() int64 { return c.engine.arrivals + 1 }

// Importing reports whether the command comes with slots from another shard.
func (c *Call) Importing() bool { return c.session.imports }

// OwnsSlots reports whether any slot is this engine's.
func (c *Call) OwnsSlots() bool { return c.engine.space.Hidden != slots.Full() }
