package acl

import (
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/format/glob"
)

// A Reason is what a user was denied. Of several, the highest says most.
type Reason uint8

// The reasons.
const (
	Allowed Reason = iota
	DeniedDatabase
	DeniedCommand
	DeniedKey
	DeniedChannel
	DeniedAuth
	Reasons // how many there are
)

// String returns the reason in the words of ACL LOG.
func (r Reason) String() string {
	return [Reasons]string{"", "database", "command", "key", "channel", "auth"}[r]
}

// A Verdict says whether a request may run, and if not, which database, command, key or channel is in the way.
type Verdict struct {
	Reason Reason
	Object string

	place    int    // among the keys or channels, or for a database among the arguments
	argument string // at that place, for a database
}

// maxObject bounds how much of a key or channel a Verdict keeps.
const maxObject = 1024

// Explain says why a user was denied. Unless verbose, it names no key or channel.
func (v Verdict) Explain(u *User, verbose bool) string {
	switch {
	case v.Reason == DeniedCommand:
		return fmt.Sprintf("User %s has no permissions to run the '%s' command", u.Name, v.Object)
	case v.Reason == DeniedDatabase && verbose:
		return fmt.Sprintf("User %s has no permissions to access database %s", u.Name, v.argument)
	case v.Reason == DeniedDatabase:
		return "No permissions to access database"
	case verbose:
		return fmt.Sprintf("User %s has no permissions to access the '%s' %s", u.Name, v.Object, v.Reason)
	}
	return "No permissions to access a " + v.Reason.String()
}

// A Refusal is the reply to a request that a user may not make.
type Refusal struct {
	Verdict
	User    *User
	Context Context
}

func (r *Refusal) Error() string {
	if r.Context == Script {
		return "ERR ACL failure in script: " + r.Explain(r.User, false)
	}
	return "NOPERM " + r.Explain(r.User, false)
}

// InTransaction returns the reply to a request that was allowed when it was queued.
func (r *Refusal) InTransaction() string {
	return "NOPERM ACLs rules changed between the moment the transaction was accumulated and the EXEC call. " +
		"This command is no longer allowed for the following reason: no permission" + [Reasons]string{
		DeniedCommand: " to execute the command or subcommand", DeniedKey: " to touch the specified keys",
		DeniedChannel: " to access one of the channels used as arguments",
	}[r.Reason]
}

// Unrestricted reports whether Check would allow anything.
func (u *User) Unrestricted() bool {
	root := &u.selectors[0]
	return root.allKeys && root.allChannels && root.fromAll && len(root.rules) == 0 && !root.dbs.limited
}

// Check judges a request. If no selector allows it, the verdict is that of the one that got furthest.
func (u *User) Check(r *Request) (v Verdict) {
	for i := range u.selectors {
		reason, place := u.selectors[i].check(r)
		if reason == Allowed {
			return Verdict{}
		}
		if reason > v.Reason || reason == v.Reason && place > v.place {
			v.Reason, v.place = reason, place
		}
	}
	object := []byte(r.Command.Name)
	switch {
	case v.Reason == DeniedChannel:
		object = r.Channels[v.place]
	case v.Reason == DeniedKey && v.place < len(r.Keys):
		object = r.Keys[v.place].Name
	case v.Reason == DeniedDatabase && v.place > 0:
		object = r.Args[v.place]
	}
	v.Object = string(object[:min(len(object), maxObject)])
	if v.Reason == DeniedDatabase {
		v.argument = string(r.Args[v.place]) // a command's name or a number, and so short
	}
	return v
}

func (s *selector) check(r *Request) (_ Reason, place int) {
	if denied, place := s.dbs.denies(r); denied {
		return DeniedDatabase, place
	}
	id := r.Command.ID
	if !s.allowed[id] && !r.Command.NoAuth && (len(r.Args) < 2 || !s.allowsFirstArg(id, r.Args[1])) {
		return DeniedCommand, 0
	}
	if !s.allKeys {
		if i := slices.IndexFunc(r.Keys, s.deniesKey); i >= 0 {
			return DeniedKey, i
		}
		if r.AnyKey && !slices.Contains(s.keys, keyPattern{"*", Read}) {
			return DeniedKey, len(r.Keys)
		}
	}
	for i, channel := range r.Channels {
		if !s.allowsChannel(channel, r.Patterns) {
			return DeniedChannel, i
		}
	}
	return Allowed, 0
}

func (s *selector) allowsFirstArg(id int, arg []byte) bool {
	return slices.ContainsFunc(s.firstArgs[id], func(allowed string) bool {
		return len(allowed) == len(arg) && allowed == lowerASCII(string(arg))
	})
}

func (s *selector) deniesKey(key Key) bool {
	return !slices.ContainsFunc(s.keys, func(p keyPattern) bool { return key.Use&^p.use == 0 && glob.Match([]byte(p.glob), key.Name) })
}

// allowsChannel takes a pattern only if a rule has the very same: whether one includes another is hard to tell.
func (s *selector) allowsChannel(name []byte, isPattern bool) bool {
	return s.allChannels || slices.ContainsFunc(s.channels, func(p string) bool {
		return isPattern && p == string(name) || !isPattern && glob.Match([]byte(p), name)
	})
}

// MayListen reports whether the user may go on listening to a channel or pattern.
func (u *User) MayListen(name string, isPattern bool) bool {
	return slices.ContainsFunc(u.selectors, func(s selector) bool { return s.allowsChannel([]byte(name), isPattern) })
}

// MayRead reports whether the user has the right to read a key of a database, with whichever command. If only the
// start of its name is known, that takes the right to read every key.
func (u *User) MayRead(db int, name []byte, whole bool) bool {
	return slices.ContainsFunc(u.selectors, func(s selector) bool {
		allowed := s.allKeys || slices.Contains(s.keys, keyPattern{"*", Read}) || whole && !s.deniesKey(Key{Name: name, Use: Read})
		return allowed && (!s.dbs.limited || s.dbs.has(db))
	})
}
