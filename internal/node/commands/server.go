package commands

import (
	"slices"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/status"
)

// Control is how commands steer the node as a whole.
type Control interface {
	// SetOptions changes all of the options, or none. The error is a whole reply.
	SetOptions(pairs [][2]string, inTransaction bool) error
	// CheckOptions returns the options as SetOptions would leave them.
	CheckOptions(pairs [][2]string) (config.Config, error)
	// OwnConfig returns the options without those that the node's cluster has set.
	OwnConfig() config.Config
	// EditUsers has a member's users changed, which are the cluster's. Unless it fails at once, Done is called later.
	EditUsers(clients.UserEdit) error
	// Pause holds writes, and perhaps reads, until a time. It never shortens or narrows a running pause.
	Pause(until time.Time, reads bool)
	Unpause()
	// Shutdown stops the node, or calls failed if it goes on because it cannot save.
	Shutdown(asker *clients.Client, how Shutdown, failed func())
}

// A Shutdown is the options of SHUTDOWN.
type Shutdown struct {
	Save, NoSave bool // with neither, the node saves if it is configured to
	Now          bool // a member does not first hand over its role
	Force        bool // it stops even if it cannot save
}

// Files starts the writing of a node's files. Each task waits for a running one.
type Files interface {
	Save(done func(error))
	Rewrite()
}

type serverCommands struct {
	config  *config.Config
	access  *clients.Access
	status  *status.Collector
	control Control
	files   Files
	users   userEditor
}

const errSaving engine.Error = "ERR Background save already in progress"

func (h *serverCommands) table() []engine.HostCommand {
	const admin, always = engine.Admin | engine.NoScript, anytime | engine.Admin
	return []engine.HostCommand{
		{Name: "config", Arity: -2, Summary: "Shows and changes options.", Subcommands: []engine.HostCommand{
			{Name: "get", Arity: -3, Flags: always, Run: h.configGet, Syntax: "pattern [pattern ...]", Summary: "Returns options."},
			{Name: "set", Arity: -4, Flags: always, Tips: engine.AllNodes | engine.AllSucceeded, Run: h.configSet,
				Syntax:  "name value [name value ...]",
				Summary: "Changes options: all of them, or none."},
			{Name: "rewrite", Arity: 2, Flags: always, Tips: engine.AllNodes | engine.AllSucceeded, Run: h.configRewrite,
				Summary: "Writes the present options to the node's configuration file."},
			{Name: "resetstat", Arity: 2, Flags: always, Tips: engine.AllNodes | engine.AllSucceeded, Run: h.resetStats,
				Summary: "Sets the counters of INFO to zero."},
		}},
		{Name: "save", Arity: 1, Flags: admin | engine.NoMulti, Run: h.save,
			Summary: "Writes a snapshot, and answers when it is on disk. Other clients go on meanwhile."},
		{Name: "bgsave", Arity: -1, Flags: admin, Run: h.bgsave, Syntax: "[SCHEDULE]", Summary: "Starts to write a snapshot."},
		{Name: "bgrewriteaof", Arity: 1, Flags: admin, Run: h.bgrewriteaof, Summary: "Starts to rewrite the AOF."},
		{Name: "lastsave", Arity: 1, Flags: engine.Loading | engine.Stale | engine.Fast, ACL: engine.Administrative, Run: h.lastSave,
			Summary: "Returns when the last snapshot was finished."},
		{Name: "shutdown", Arity: -1, Flags: always | engine.NoMulti, Run: h.shutdownCommand,
			Syntax: "[NOSAVE | SAVE] [NOW] [FORCE]", Summary: "Flushes the AOF, saves if that is configured or asked for, and stops the node."},
	}
}

// CONFIG GET pattern [pattern ...]
func (h *serverCommands) configGet(s *engine.Session, args [][]byte) error {
	pairs := h.config.GetAt(h.status.Role().Sharded, texts(args[2:]))
	pairs = slices.DeleteFunc(pairs, func(pair [2]string) bool { return h.access.Withholds(clients.Of(s), pair[0], pair[1]) })
	s.Reply.Map(len(pairs))
	for _, pair := range pairs {
		s.Reply.String(pair[0])
		s.Reply.String(pair[1])
	}
	return nil
}

// CONFIG SET name value [name value ...]
func (h *serverCommands) configSet(s *engine.Session, args [][]byte) error {
	if len(args)%2 != 0 {
		return engine.ErrSyntax
	}
	var pairs [][2]string
	for i := 2; i < len(args); i += 2 {
		pairs = append(pairs, [2]string{string(args[i]), string(args[i+1])})
	}
	inTransaction := !s.MayBlock()
	set := func() error {
		err := h.control.SetOptions(pairs, inTransaction)
		if err == nil {
			s.Reply.OK()
		}
		return err
	}
	if !h.access.Shared() || !slices.ContainsFunc(pairs, func(pair [2]string) bool { return strings.EqualFold(pair[0], "requirepass") }) {
		return set()
	}
	changed, err := h.control.CheckOptions(pairs)
	if err != nil {
		return err
	}
	plan := func(users *acl.Users, _ bool) (acl.Change, error) { return users.PlanPassword(changed.RequirePass) }
	return h.users.edit(s, args, plan, func(_ acl.Change, err error) error {
		if err != nil {
			return engine.Errorf("ERR CONFIG SET failed (possibly related to argument 'requirepass') - %v", err)
		}
		return set()
	})
}

// CONFIG REWRITE
func (h *serverCommands) configRewrite(s *engine.Session, _ [][]byte) error {
	if h.config.File == "" {
		return engine.Error("ERR The server is running without a config file")
	}
	own := h.control.OwnConfig()
	if err := own.Rewrite(h.access.UsersToFile()); err != nil {
		return engine.Errorf("ERR Rewriting config file: %v", err)
	}
	s.Reply.OK()
	return nil
}

func (h *serverCommands) resetStats(s *engine.Session, _ [][]byte) error {
	h.status.Reset()
	s.Reply.OK()
	return nil
}

func (h *serverCommands) save(s *engine.Session, _ [][]byte) error {
	if h.status.Collect().Files.Saving {
		return errSaving
	}
	c := clients.Of(s)
	c.Suspend()
	h.files.Save(func(err error) {
		if err == nil {
			s.Reply.OK()
		} else {
			s.Reply.Error("ERR " + err.Error())
		}
		c.Resume()
	})
	return nil
}

// BGSAVE [SCHEDULE]
func (h *serverCommands) bgsave(s *engine.Session, args [][]byte) error {
	switch {
	case len(args) > 2 || len(args) == 2 && !engine.Is(args[1], "schedule"):
		return engine.ErrSyntax
	case h.status.Collect().Files.Saving:
		return errSaving
	}
	h.files.Save(func(error) {})
	waits := h.status.Collect().Files.SaveSince.IsZero()
	s.Reply.Status("Background saving " + choose(waits, "scheduled", "started"))
	return nil
}

func (h *serverCommands) bgrewriteaof(s *engine.Session, _ [][]byte) error {
	switch files := h.status.Collect().Files; {
	case !files.Logs:
		return engine.Error("ERR there is no AOF to rewrite while appendonly is no")
	case files.Rewriting():
		return engine.Error("ERR Background append only file rewriting already in progress")
	}
	h.files.Rewrite()
	waits := h.status.Collect().Files.RewriteSince.IsZero()
	s.Reply.Status("Background append only file rewriting " + choose(waits, "scheduled", "started"))
	return nil
}

func (h *serverCommands) lastSave(s *engine.Session, _ [][]byte) error {
	s.Reply.Int(h.status.Collect().Files.LastSave.Unix())
	return nil
}

// SHUTDOWN [NOSAVE | SAVE] [NOW] [FORCE]
func (h *serverCommands) shutdownCommand(s *engine.Session, args [][]byte) error {
	var how Shutdown
	for _, arg := range args[1:] {
		switch {
		case engine.Is(arg, "save") && !how.NoSave:
			how.Save = true
		case engine.Is(arg, "nosave") && !how.Save:
			how.NoSave = true
		case engine.Is(arg, "force"):
			how.Force = true
		case engine.Is(arg, "now"):
			how.Now = true
		default:
			return engine.ErrSyntax
		}
	}
	c := clients.Of(s)
	c.Suspend()
	h.control.Shutdown(c, how, func() {
		s.Reply.Error("ERR Errors trying to SHUTDOWN. Check logs.")
		c.Resume()
	})
	return nil
}
