package commands

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/platform/datadir"
)

const (
	maxPasswordBits = 4096

	errNoACLFile engine.Error = "ERR This instance is not configured to use an ACL file. Start it with --aclfile PATH, or use CONFIG REWRITE."
)

type aclCommands struct {
	engine  *engine.Engine
	config  *config.Config
	clients *clients.Server
	access  *clients.Access
	users   userEditor
}

func (h *aclCommands) table() []engine.HostCommand {
	const admin = anytime | engine.Admin
	return []engine.HostCommand{{Name: "acl", Arity: -2, Summary: "Shows and changes users and their permissions.", Subcommands: []engine.HostCommand{
		{Name: "whoami", Arity: 2, Flags: anytime, Run: aclWhoAmI, Summary: "Returns the connection's user."},
		{Name: "cat", Arity: -2, Flags: anytime, Run: h.aclCat, Syntax: "[category]", Summary: "Lists the categories, or the commands of one."},
		{Name: "genpass", Arity: -2, Flags: anytime, Run: aclGenPass, Syntax: "[bits]", Summary: "Returns a random password."},
		{Name: "users", Arity: 2, Flags: admin, Run: h.aclEach(func(u *acl.User) string { return u.Name }), Summary: "Lists the users' names."},
		{Name: "list", Arity: 2, Flags: admin, Run: h.aclEach((*acl.User).String), Summary: "Lists the users with their rules."},
		{Name: "getuser", Arity: 3, Flags: admin, Run: h.aclGetUser, Syntax: "username", Summary: "Describes a user."},
		{Name: "setuser", Arity: -3, Flags: admin, Tips: engine.AllNodes | engine.AllSucceeded, Run: h.aclSetUser,
			Syntax:  "username [rule [rule ...]]",
			Summary: "Creates or changes a user, at a member for the whole cluster: by all of the rules, or by none."},
		{Name: "deluser", Arity: -3, Flags: admin, Tips: engine.AllNodes | engine.AllSucceeded, Run: h.aclDelUser,
			Syntax:  "username [username ...]",
			Summary: "Removes users, and closes their connections."},
		{Name: "dryrun", Arity: -4, Flags: admin, Run: h.aclDryRun, Syntax: "username command [arg [arg ...]]",
			Summary: "Says whether a user may run a command."},
		{Name: "log", Arity: -2, Flags: admin, Run: h.aclLog, Syntax: "[count | RESET]", Summary: "Returns the latest denials."},
		{Name: "load", Arity: 2, Flags: admin, Run: h.aclLoad, Summary: "Replaces the users by those of aclfile."},
		{Name: "save", Arity: 2, Flags: admin, Tips: engine.AllNodes | engine.AllSucceeded, Run: h.aclSave,
			Summary: "Writes the users to aclfile."},
	}}}
}

func aclWhoAmI(s *engine.Session, _ [][]byte) error {
	s.Reply.String(clients.Of(s).UserName())
	return nil
}

func (h *aclCommands) aclCat(s *engine.Session, args [][]byte) error {
	switch category := strings.ToLower(string(args[len(args)-1])); {
	case len(args) > 3:
		return errSubcommandSyntax(args)
	case len(args) == 2:
		s.Reply.Strings(h.access.Users.Catalog.Categories()...)
	case h.access.Users.Catalog.HasCategory(category):
		s.Reply.Strings(h.access.Users.Catalog.In(category)...)
	default:
		return engine.Errorf("ERR Unknown category '%.128s'", args[2])
	}
	return nil
}

func aclGenPass(s *engine.Session, args [][]byte) error {
	bits, ok := int64(256), true
	if len(args) == 3 {
		bits, ok = resp.ParseInt(args[2])
	}
	switch {
	case len(args) > 3:
		return errSubcommandSyntax(args)
	case !ok:
		return engine.ErrNotInteger
	case bits < 1 || bits > maxPasswordBits:
		return engine.Errorf("ERR ACL GENPASS argument must be the number of bits for the output password, a positive number up to %d", maxPasswordBits)
	}
	random := make([]byte, (bits+7)/8)
	rand.Read(random)
	s.Reply.String(hex.EncodeToString(random)[:(bits+3)/4])
	return nil
}

func (h *aclCommands) aclEach(describe func(*acl.User) string) func(*engine.Session, [][]byte) error {
	return func(s *engine.Session, _ [][]byte) error {
		users := h.access.Users.All()
		s.Reply.Array(len(users))
		for _, u := range users {
			s.Reply.String(describe(u))
		}
		return nil
	}
}

func (h *aclCommands) aclGetUser(s *engine.Session, args [][]byte) error {
	u, w := h.access.Users.Get(string(args[2])), &s.Reply
	if u == nil {
		w.Null()
		return nil
	}
	write := func(p acl.Permissions) {
		writeTexts(w, "commands", p.Commands, "keys", p.Keys, "channels", p.Channels, "databases", p.Databases)
	}
	permissions := u.Permissions()
	w.Map(7)
	writeSet(w, "flags", u.Flags())
	w.String("passwords")
	w.Strings(u.Hashes...)
	write(permissions[0])
	w.String("selectors")
	w.Array(len(permissions) - 1)
	for _, p := range permissions[1:] {
		w.Map(4)
		write(p)
	}
	return nil
}

func (h *aclCommands) aclSetUser(s *engine.Session, args [][]byte) error {
	name, rules := string(args[2]), texts(args[3:])
	plan := func(users *acl.Users, repeat bool) (acl.Change, error) { return users.PlanSet(name, rules, repeat) }
	return h.users.edit(s, args, plan, func(_ acl.Change, err error) error {
		switch bad, isRule := errors.AsType[*acl.BadRule](err); {
		case isRule && errors.Is(bad.Reason, acl.ErrUnmatched):
			return engine.Errorf("ERR %v starting at '%.128s'.", bad.Reason, bad.Rule)
		case isRule:
			return engine.Errorf("ERR Error in ACL SETUSER modifier '%.128s': %v", bad.Rule, bad.Reason)
		case err != nil:
			return engine.Errorf("ERR %v", err)
		}
		s.Reply.OK()
		return nil
	})
}

func (h *aclCommands) aclDelUser(s *engine.Session, args [][]byte) error {
	names := texts(args[2:])
	if slices.Contains(names, acl.DefaultName) {
		return engine.Error("ERR The 'default' user cannot be removed")
	}
	plan := func(users *acl.Users, _ bool) (acl.Change, error) { return users.PlanDelete(names), nil }
	return h.users.edit(s, args, plan, func(change acl.Change, err error) error {
		if err != nil {
			return engine.Errorf("ERR %v", err)
		}
		s.Reply.Count(len(change.Delete))
		return nil
	})
}

func (h *aclCommands) aclDryRun(s *engine.Session, args [][]byte) error {
	u := h.access.Users.Get(string(args[2]))
	if u == nil {
		return engine.Errorf("ERR User '%.128s' not found", args[2])
	}
	request, err := h.engine.Access(s.State().DB, args[3:])
	if err != nil {
		return err
	}
	if verdict := u.Check(request); verdict.Reason != acl.Allowed {
		s.Reply.String(verdict.Explain(u, true))
	} else {
		s.Reply.OK()
	}
	return nil
}

func (h *aclCommands) aclLog(s *engine.Session, args [][]byte) error {
	log, w := &h.access.Denials, &s.Reply
	count, ok := int64(10), true
	if len(args) == 3 {
		count, ok = resp.ParseInt(args[2])
	}
	switch {
	case len(args) > 3:
		return errSubcommandSyntax(args)
	case !ok && engine.Is(args[2], "reset"):
		log.Entries = nil
		w.OK()
		return nil
	case !ok:
		return engine.ErrNotInteger
	}
	entries := latest(log.Entries, max(count, 0))
	w.Array(len(entries))
	for _, e := range slices.Backward(entries) {
		w.Map(10)
		writeNumber(w, "count", e.Count)
		writeTexts(w, "reason", e.Reason.String(), "context", string(e.Context), "object", e.Object, "username", e.Username, "age-seconds")
		w.Float(float64(h.clients.Now.Sub(e.Updated).Milliseconds()) / 1000)
		writeTexts(w, "client-info", e.Client)
		writeNumber(w, "entry-id", e.ID)
		writeNumber(w, "timestamp-created", e.Created.UnixMilli())
		writeNumber(w, "timestamp-last-updated", e.Updated.UnixMilli())
	}
	return nil
}

func (h *aclCommands) aclLoad(s *engine.Session, args [][]byte) error {
	if h.config.ACLFile == "" {
		return errNoACLFile
	}
	definitions, err := acl.ReadFile(h.config.ACLFile)
	plan := func(users *acl.Users, _ bool) (change acl.Change, _ error) {
		if err == nil {
			change, err = users.PlanReplace(definitions)
		}
		return change, err
	}
	return h.users.edit(s, args, plan, func(_ acl.Change, failure error) error {
		switch {
		case err != nil:
			return engine.Errorf("ERR %v. The users have not been changed.", err)
		case failure != nil:
			return engine.Errorf("ERR %v", failure)
		}
		s.Reply.OK()
		return nil
	})
}

// aclSave writes on the loop: the file is small, and no later change may overtake it.
func (h *aclCommands) aclSave(s *engine.Session, _ [][]byte) error {
	if h.config.ACLFile == "" {
		return errNoACLFile
	}
	if err := datadir.WriteFile(h.config.ACLFile, []byte(h.access.Users.File())); err != nil {
		return engine.Errorf("ERR There was an error trying to save the ACLs: %v", err)
	}
	s.Reply.OK()
	return nil
}
