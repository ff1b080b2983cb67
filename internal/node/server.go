package node

import (
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/replicas"
)

const errSaving engine.Error = "ERR Background save already in progress"

func (n *node) serverCommands() []engine.HostCommand {
	const admin, always = engine.Admin | engine.NoScript, anytime | engine.Admin
	return []engine.HostCommand{
		{Name: "info", Arity: -1, Flags: engine.Loading | engine.Stale, ACL: engine.Dangerous, Run: n.info,
			Syntax: "[section [section ...]]", Summary: "Describes the node."},
		{Name: "config", Arity: -2, Summary: "Shows and changes options.", Subcommands: []engine.HostCommand{
			{Name: "get", Arity: -3, Flags: always, Run: n.configGet, Syntax: "pattern [pattern ...]", Summary: "Returns options."},
			{Name: "set", Arity: -4, Flags: always, Run: n.configSet, Syntax: "name value [name value ...]",
				Summary: "Changes options: all of them, or none."},
			{Name: "rewrite", Arity: 2, Flags: always, Run: n.configRewrite, Summary: "Writes the present options to the node's configuration file."},
			{Name: "resetstat", Arity: 2, Flags: always, Run: n.resetStats, Summary: "Sets the counters of INFO to zero."},
		}},
		{Name: "save", Arity: 1, Flags: admin | engine.NoMulti, Run: n.save,
			Summary: "Writes a snapshot, and answers when it is on disk. Other clients go on meanwhile."},
		{Name: "bgsave", Arity: -1, Flags: admin, Run: n.bgsave, Syntax: "[SCHEDULE]", Summary: "Starts to write a snapshot."},
		{Name: "bgrewriteaof", Arity: 1, Flags: admin, Run: n.bgrewriteaof, Summary: "Starts to rewrite the AOF."},
		{Name: "lastsave", Arity: 1, Flags: engine.Loading | engine.Stale | engine.Fast, ACL: engine.Administrative, Run: n.lastSave,
			Summary: "Returns when the last snapshot was finished."},
		{Name: "shutdown", Arity: -1, Flags: always | engine.NoMulti, Run: n.shutdownCommand,
			Syntax: "[NOSAVE | SAVE] [NOW] [FORCE]", Summary: "Flushes the AOF, saves if that is configured or asked for, and stops the node."},
	}
}

// CONFIG GET pattern [pattern ...]
func (n *node) configGet(s *engine.Session, args [][]byte) error {
	pairs := n.Config.Get(texts(args[2:]))
	pairs = slices.DeleteFunc(pairs, func(pair [2]string) bool { return n.withholds(clients.Of(s), pair[0], pair[1]) })
	s.Reply.Map(len(pairs))
	for _, pair := range pairs {
		s.Reply.String(pair[0])
		s.Reply.String(pair[1])
	}
	return nil
}

// CONFIG SET name value [name value ...]
func (n *node) configSet(s *engine.Session, args [][]byte) error {
	if len(args)%2 != 0 {
		return engine.ErrSyntax
	}
	var pairs [][2]string
	for i := 2; i < len(args); i += 2 {
		pairs = append(pairs, [2]string{string(args[i]), string(args[i+1])})
	}
	old := *n.Config
	changed, err := old.With(pairs)
	if err == nil {
		err = n.checkAccess(&changed)
	}
	if err == nil {
		err = n.reloadTLS(&changed, pairs)
	}
	if err != nil {
		return err
	}
	*n.Config = changed
	if changed.AppendOnly != old.AppendOnly {
		if err := n.switchAOF(s); err != nil {
			*n.Config = old
			return engine.Errorf("ERR CONFIG SET failed (possibly related to argument 'appendonly') - %v", err)
		}
	}
	n.configure()
	n.Mailbox.Post(n.refresh)
	s.Reply.OK()
	return nil
}

func (n *node) switchAOF(s *engine.Session) error {
	switch {
	case n.hub.Store.Loading:
		return engine.Error("the node is loading its data")
	case !s.MayBlock():
		return engine.Error("it cannot be changed in a transaction")
	case n.Config.AppendOnly:
		n.keepLog()
		return n.hub.Store.StartAOF(n.hub.Ship())
	}
	n.hub.Ship()
	if err := n.hub.Store.StopAOF(); err != nil { // it is off all the same, which is the way out of a failed disk
		n.Log.Error("the AOF was left incomplete", "error", err)
	}
	return nil
}

func (n *node) resetStats(s *engine.Session, _ [][]byte) error {
	n.Engine.ResetStats()
	clear(n.access.log.Denied[:])
	n.Front.Stats, n.hub.Stats, n.rate = clients.Stats{}, replicas.Stats{}, rate{}
	s.Reply.OK()
	return nil
}

func (n *node) save(s *engine.Session, _ [][]byte) error {
	if n.hub.Store.Saving() {
		return errSaving
	}
	c := clients.Of(s)
	c.Suspend()
	n.hub.Store.Save(func(err error) {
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
func (n *node) bgsave(s *engine.Session, args [][]byte) error {
	files := n.hub.Store
	switch {
	case len(args) > 2 || len(args) == 2 && !engine.Is(args[1], "schedule"):
		return engine.ErrSyntax
	case files.Saving():
		return errSaving
	}
	files.Save(func(error) {})
	s.Reply.Status("Background saving " + choose(files.SaveSince.IsZero(), "scheduled", "started"))
	return nil
}

func (n *node) bgrewriteaof(s *engine.Session, _ [][]byte) error {
	files := n.hub.Store
	switch {
	case !files.Logs():
		return engine.Error("ERR there is no AOF to rewrite while appendonly is no")
	case !files.RewriteSince.IsZero():
		return engine.Error("ERR Background append only file rewriting already in progress")
	}
	files.Rewrite()
	s.Reply.Status("Background append only file rewriting " + choose(files.RewriteSince.IsZero(), "scheduled", "started"))
	return nil
}

func (n *node) lastSave(s *engine.Session, _ [][]byte) error {
	s.Reply.Int(n.hub.Store.LastSave.Unix())
	return nil
}

// SHUTDOWN [NOSAVE | SAVE] [NOW] [FORCE]
//
// A member of a cluster first hands over its role, except with NOW. FORCE stops it even if it cannot save.
func (n *node) shutdownCommand(s *engine.Session, args [][]byte) error {
	var save, noSave, force, now bool
	for _, arg := range args[1:] {
		switch {
		case engine.Is(arg, "save") && !noSave:
			save = true
		case engine.Is(arg, "nosave") && !save:
			noSave = true
		case engine.Is(arg, "force"):
			force = true
		case engine.Is(arg, "now"):
			now = true
		default:
			return engine.ErrSyntax
		}
	}
	c := clients.Of(s)
	c.Suspend()
	stop := func() {
		n.shutDown(save || !noSave && n.savesOnStop(), func() {
			n.stopped = force
			if !force {
				s.Reply.Error("ERR Errors trying to SHUTDOWN. Check logs.")
				c.Resume()
			}
		})
	}
	if now {
		stop()
	} else {
		n.depart(c, stop)
	}
	return nil
}
