package engine

import (
	"errors"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/pkg/slots"
)

// keptOutput is the largest buffer that a session keeps between replies, besides the host's.
const keptOutput = 64 << 10

// A Host is the program around an engine. Its methods are called in the middle of the engine's own, and so
// must not call the engine.
type Host interface {
	// Admit returns nil if a command or transaction may run now, [ErrHold], or the error to reply with. The
	// first word of the error's text is its code, as in "NOPERM not now". A script's commands are admitted too,
	// but cannot wait: there ErrHold fails the command, and the script's earlier writes stay.
	Admit(*Session, Demand) error
	// Wake says that a session has got output that is not the immediate reply to its own command: a message,
	// or the end of a wait. The output is in Reply.Buf.
	Wake(*Session)
	// Published passes on a message of PUBLISH in a sharded engine, for the other shards. The slices are valid
	// only during the call.
	Published(channel, message []byte)
}

// ErrHold is what [Host.Admit] returns for a command that the host will offer again later.
var ErrHold = errors.New("the command is held")

// A Demand is what a command, or all of a transaction, needs in order to run.
type Demand struct {
	Reads  bool       // it only reads data; a transaction may both read and write
	Writes bool       // it may change data
	Keyed  bool       // Slot is set
	Slot   slots.Slot // of the first key, which in a sharded engine is that of all
}

// A Session is one client: its database, transaction, subscriptions and output.
type Session struct {
	Reply Reply
	// Owner is the host's.
	Owner any

	core *engine.Session
}

// A Reply collects a session's output.
type Reply struct {
	// Buf is whole RESP replies and messages, in order. The engine appends to it, and the host empties it.
	Buf []byte
	// RESP3 chooses the protocol, from the session's next command on.
	RESP3 bool
}

// NewSession returns a session on database 0. The host must end it with [Engine.Reset].
func (e *Engine) NewSession(owner any) *Session {
	s := &Session{Owner: owner}
	s.core = e.core.NewSession(s)
	return s
}

// Reset ends a session's wait, transaction, watches and subscriptions. The session is then as new, but for
// its owner and its output, and the engine no longer refers to it.
func (e *Engine) Reset(s *Session) {
	e.core.Reset(s.core)
	s.Reply.RESP3 = false
}

// Blocked reports whether the session waits in a command such as BLPOP. [Host.Wake] tells of the end.
func (s *Session) Blocked() bool { return s.core.Blocked() }

// flush moves what the core has written to Reply.
func (s *Session) flush() {
	out := &s.core.Reply
	s.Reply.Buf = append(s.Reply.Buf, out.Buf...)
	out.Rewind(0)
	if cap(out.Buf) > keptOutput {
		out.Buf = nil
	}
}

// A Request is one command of a session. The engine keeps none of its bytes.
type Request struct {
	Session *Session
	Args    [][]byte // the command's name, then its arguments
}

// Prepare starts to load the keys of requests that are about to run, so that their cache misses overlap.
// It changes nothing, and is optional.
func (e *Engine) Prepare(batch []Request) {
	for _, r := range batch {
		if len(r.Args) > 0 {
			e.batch = append(e.batch, engine.Request{Session: r.Session.core, Args: r.Args})
		}
	}
	e.core.Prepare(e.batch)
	clear(e.batch)
	e.batch = e.batch[:0]
}

// Execute runs a request and appends its reply to the session's output, unless it leaves the session blocked.
// A command that fails has an error reply. Execute reports false, having done nothing, if the host holds
// the request or the session is blocked.
func (e *Engine) Execute(r *Request) bool {
	s := r.Session
	if s.Blocked() {
		return false
	}
	args := r.Args
	if len(args) == 0 {
		args = [][]byte{nil} // which is refused like any unknown command
	}
	s.core.Reply.RESP3 = s.Reply.RESP3
	core := e.enter()
	e.batch = append(e.batch[:0], engine.Request{Session: s.core, Args: args})
	core.Prepare(e.batch)
	ran := core.Execute(&e.batch[0])
	clear(e.batch)
	e.batch = e.batch[:0]
	s.flush()
	return ran
}

// coreHost is the host of an Engine's core, and passes its calls on.
type coreHost struct{ engine *Engine }

func (h coreHost) Admit(s *engine.Session, d engine.Demand) error {
	demand := Demand{Reads: d.Flags&engine.ReadOnly != 0, Writes: d.Flags&engine.Write != 0, Keyed: d.Keyed, Slot: d.Slot}
	if h.engine.replica && demand.Writes {
		return engine.Error("READONLY You can't write against a read only replica.")
	}
	if h.engine.host == nil {
		return nil
	}
	err := h.engine.host.Admit(s.Owner.(*Session), demand)
	if errors.Is(err, ErrHold) {
		return engine.ErrHold
	}
	return err
}

func (h coreHost) Wake(core *engine.Session) {
	s := core.Owner.(*Session)
	s.flush()
	if h.engine.host != nil {
		h.engine.host.Wake(s)
	}
}

func (h coreHost) Published(channel, message []byte) {
	if h.engine.host != nil {
		h.engine.host.Published(channel, message)
	}
}
