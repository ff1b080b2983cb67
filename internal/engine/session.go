package engine

import (
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A Session is what the engine knows of one client.
type Session struct {
	// Reply collects the output. The host takes it from Reply.Buf.
	Reply resp.Writer
	// Needs is how much of the log must be safe before the output may leave. The host clears it.
	Needs replication.Offset
	// Served is set when the output comes to tell of data. The host clears it.
	Served bool
	// Owner is the host's.
	Owner any
	// Guard, if set, is asked before each command, also within transactions and scripts.
	Guard Guard
	// OwnNames lets the session use renamed and removed commands by their own names.
	OwnNames bool
	// NoTouch keeps the session's commands, but for TOUCH, from counting as uses of their keys.
	NoTouch bool
	// Pushes, if the host sets it, takes in place of Reply the messages that no command has asked for.
	Pushes *resp.Writer
	// SendDirect, if set, may send the output so far, a big value that is valid only during the call, and
	// its end, which spares a copy. It returns how many bytes of those two it has sent.
	SendDirect func(value, end []byte) int

	room      func(length, capacity int) bool
	db        *keyspace.DB
	last      *Command
	tx        transaction
	blocked   *waiter
	replays   bool
	imports   bool // what it replays comes from another shard
	scripting bool
	woken     bool

	tracking *Tracking

	topics        [topicKinds]map[string]struct{}
	subscriptions int
}

// NewSession returns a session on database 0. The host must end it with Reset.
func (e *Engine) NewSession(owner any) *Session { return &Session{Owner: owner, db: e.space.DBs[0]} }

// LimitOutput has room asked before any buffer with output for the session grows. See resp.Writer.
func (s *Session) LimitOutput(room func(length, capacity int) bool) {
	s.room, s.Reply.Room = room, room
}

// Reset makes the engine forget a session, which is then as new but for its output.
func (e *Engine) Reset(s *Session) {
	e.blocking.remove(s)
	e.discard(s)
	e.Untrack(s)
	for kind, names := range s.topics {
		for name := range names {
			e.pubsub.remove(s, topicKind(kind), name)
		}
	}
	s.db = e.space.DBs[0]
	s.Reply.RESP3 = false
	s.NoTouch = false
}

// pushes returns where to write a message that the session has not asked for, between two replies.
func (s *Session) pushes() *resp.Writer {
	if s.Pushes == nil {
		return &s.Reply
	}
	s.Pushes.RESP3, s.Pushes.Room = s.Reply.RESP3, s.room
	return s.Pushes
}

// Blocked reports whether the session waits for a key. The host must not run its commands meanwhile.
func (s *Session) Blocked() bool { return s.blocked != nil }

// MayBlock reports whether the running command may make the session wait.
func (s *Session) MayBlock() bool { return !s.tx.open && !s.replays && !s.scripting }

// Subscribed reports whether the session has subscriptions.
func (s *Session) Subscribed() bool { return s.subscriptions > 0 }

// A SessionState describes a session, for CLIENT LIST.
type SessionState struct {
	DB                                int
	Channels, Patterns, ShardChannels int
	Queued                            int // commands of the open transaction, or -1
	QueuedBytes, Watched              int
	LastCommand                       string
	Dirty                             bool // a watched key has changed
}

// State describes the session.
func (s *Session) State() SessionState {
	state := SessionState{
		DB: s.db.Index, Channels: len(s.topics[channels]), Patterns: len(s.topics[patterns]),
		ShardChannels: len(s.topics[shardChannels]), Queued: -1, QueuedBytes: s.tx.bytes, Watched: len(s.tx.watches),
		LastCommand: "NULL", Dirty: s.tx.dirty,
	}
	if s.tx.open {
		state.Queued = len(s.tx.queue)
	}
	if s.last != nil {
		state.LastCommand = s.last.FullName()
	}
	return state
}

func sessionCommands() []Command {
	return []Command{
		{Name: "ping", Arity: -1, Flags: Fast | Subscribed | Replayable, ACL: Connection, Tips: AllShards | AllSucceeded, Run: ping,
			Doc: Doc{"[message]", "Answers PONG, or the message.", "O(1)"}},
		{Name: "echo", Arity: 2, Flags: Loading | Stale | Fast, ACL: Connection, Run: echo,
			Doc: Doc{"message", "Answers the message.", "O(1)"}},
		{Name: "select", Arity: 2, Flags: Loading | Stale | Fast | AllowBusy | Replayable | selects, ACL: Connection, DBArgs: DBsAt(1), Run: selectDB,
			Doc: Doc{"index", "Chooses the connection's database.", "O(1)"}},
	}
}

func ping(c *Call) error {
	switch {
	case len(c.Args) > 2:
		return c.Command.WrongArity()
	case c.session.Subscribed() && !c.Reply.RESP3:
		c.Reply.Array(2)
		c.Reply.String("pong")
		if len(c.Args) == 2 {
			return echo(c)
		}
		c.Reply.String("")
	case len(c.Args) == 2:
		return echo(c)
	default:
		c.Reply.Status("PONG")
	}
	return nil
}

func echo(c *Call) error {
	c.Reply.Bulk(c.Args[1])
	return nil
}

func selectDB(c *Call) error {
	db, err := c.ParseDB(c.Args[1])
	if err != nil {
		return err
	}
	c.session.db = db
	c.Reply.OK()
	return nil
}
