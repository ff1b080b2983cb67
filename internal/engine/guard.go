package engine

import (
	"cmp"
	"errors"

	"github.com/slotkv/slotkv/internal/acl"
)

// A Guard returns why a session may not run a request, or nil. The request is valid only during the call.
// With nil it is asked whether the session may learn what else is wrong with one.
type Guard func(*acl.Request) error

// register gives a command what derives from its declaration.
func (x *index) register(c *Command) {
	c.rules = &acl.Command{
		ID: len(x.flat), Name: c.FullName(), Categories: c.Categories(), Container: len(c.Subcommands) > 0, NoAuth: c.Flags&NoAuth != 0,
		UsesDB: c.usesDB(),
	}
	if c.parent != nil {
		c.rules.Parent = c.parent.rules
	}
	if c.Flags&LogOnly == 0 {
		x.flat = append(x.flat, c)
	}
	for i := range c.Subcommands {
		x.register(&c.Subcommands[i])
	}
}

// Catalog returns the commands and subcommands that clients can send. It must come after Extend.
func (e *Engine) Catalog() (catalog acl.Catalog) {
	for _, c := range e.commands.flat {
		catalog = append(catalog, c.rules)
	}
	return catalog
}

// Access returns what a request would touch with a database selected, valid until the next command, or why it is no request.
func (e *Engine) Access(db int, args [][]byte) (*acl.Request, error) {
	c := cmp.Or(e.commands.findForClient(args), e.commands.find(args)) // A request that has run has its own name.
	if c == nil || c.Flags&LogOnly != 0 || len(c.Subcommands) > 0 && len(args) > 1 {
		return nil, Errorf("ERR Command '%.128s' not found", args[0])
	}
	if err := Check(c, args); err != nil {
		return nil, err
	}
	return e.access(db, c, args), nil
}

func (e *Engine) access(db int, c *Command, args [][]byte) *acl.Request {
	const keptKeys = 1024
	a := &e.asked
	if cap(a.Keys) > keptKeys {
		a.Keys = nil
	}
	*a = acl.Request{Command: c.rules, Args: args, Keys: a.Keys[:0], Context: acl.TopLevel, DB: db}
	e.describeDBs(a, c)
	switch {
	case c.channels == firstChannel:
		a.Channels = args[1:2]
	case c.channels != noChannel:
		a.Channels = args[1:]
		a.Patterns = c.channels == allPatterns
	case !c.Keys.Channels && c.Keys.Any():
		e.places = c.Keys.Places(args, e.places[:0])
		for nth, i := range e.places {
			a.Keys = append(a.Keys, acl.Key{Name: args[i], Use: c.KeyUse(args, nth).permissions()})
		}
	}
	return a
}

// permit asks the guard of a session that has one.
func (e *Engine) permit(r *Request, anyKey bool) error {
	s, a := r.Session, e.access(r.Session.nextDB(), r.command, r.Args)
	a.AnyKey = anyKey
	if s.scripting {
		a.Context = acl.Script
	} else if s.tx.open {
		a.Context = acl.Transaction
	}
	return s.Guard(a)
}

// answerLater is answer for a request that was validated earlier. Its session may have lost rights since,
// and the commands before it in a transaction may have used up the arena.
func (e *Engine) answerLater(r *Request) {
	var err error
	if r.Session.Guard != nil {
		err = e.permit(r, false)
	}
	if err == nil && r.command.Flags&DenyOOM != 0 && e.space.Arena.Exhausted() {
		err = errExhausted
	}
	if err == nil {
		e.answer(r)
		return
	}
	r.command.stats.rejected++
	if refusal, ok := errors.AsType[*acl.Refusal](err); ok && r.Session.tx.open {
		err = Error(refusal.InTransaction())
	}
	e.replyError(r.Session, err)
}

// MayReadAnyKey reports whether the command may read keys that its request does not name.
func (c *Call) MayReadAnyKey() bool {
	return c.session.Guard == nil || c.engine.permit(&Request{Session: c.session, Args: c.Args, command: c.Command}, true) == nil
}

// Topics calls visit for each channel and pattern that the session listens to.
func (s *Session) Topics(visit func(name string, isPattern bool)) {
	for kind, names := range s.topics {
		for name := range names {
			visit(name, topicKind(kind) == patterns)
		}
	}
}
