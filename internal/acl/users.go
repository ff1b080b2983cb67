package acl

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	// DefaultName is the user of a connection that has named none. It cannot be removed.
	DefaultName = "default"
	// maxUsers bounds the users. One more is refused.
	maxUsers = 100_000

	errName     ruleError = "Usernames can't contain spaces or null characters"
	errNoName   ruleError = "Usernames can't be empty"
	errTooMany  ruleError = "There may be up to 100000 users"
	errNotALine ruleError = "a line must be: user NAME RULE ..."
)

// Users are all users of a node.
type Users struct {
	Catalog Catalog
	// AllChannels lets new users and selectors use any channel.
	AllChannels bool
	Default     *User
	// Check may refuse a user as a change would leave it. The change is then not made.
	Check func(*User) error

	byName map[string]*User
}

// New returns the default user alone, who may do anything without a password.
func New(catalog Catalog) *Users {
	root := selector{allKeys: true, allChannels: true, fromAll: true, allowed: slices.Repeat([]bool{true}, len(catalog))}
	first := &User{Name: DefaultName, Enabled: true, NoPass: true, selectors: []selector{root}}
	return &Users{Catalog: catalog, Default: first, Check: func(*User) error { return nil }, byName: map[string]*User{DefaultName: first}}
}

// Get returns a user, or nil.
func (us *Users) Get(name string) *User { return us.byName[name] }

// All returns the users, by name.
func (us *Users) All() []*User {
	return slices.SortedFunc(maps.Values(us.byName), func(a, b *User) int { return strings.Compare(a.Name, b.Name) })
}

// Authenticate returns the user if it is enabled and has this password, and otherwise nil.
func (us *Users) Authenticate(name, password string) *User {
	u := us.byName[name]
	if u == nil {
		u = new(User) // so that an unknown name takes as long
	}
	if !u.accepts(password) {
		return nil
	}
	return u
}

// Open reports whether a connection is the default user without having to authenticate.
func (us *Users) Open() bool { return us.Default.Enabled && us.Default.NoPass }

// RequirePassword gives the default user one password, or if that is empty needs none of it.
func (us *Users) RequirePassword(password string) {
	*us.Default = *us.WithPassword(password)
}

// WithPassword returns the default user as RequirePassword would leave it.
func (us *Users) WithPassword(password string) *User {
	u := us.Default.clone()
	u.NoPass = password == ""
	u.Hashes = nil
	if password != "" {
		u.Hashes = []string{hash(password)}
	}
	return u
}

// A Change is a change of users that has been checked and not yet made.
type Change struct {
	Put    []*User
	Delete []string
}

// Apply makes a change. A user that stays is the same object afterwards.
func (us *Users) Apply(c Change) {
	for _, name := range c.Delete {
		delete(us.byName, name)
	}
	for _, u := range c.Put {
		if old := us.byName[u.Name]; old != nil {
			*old = *u
		} else {
			us.byName[u.Name] = u
		}
	}
}

// PlanSet returns the change that creates or alters a user, by all rules. If they are a repeat, they may remove a
// password that is gone, and add no selector that is there.
func (us *Users) PlanSet(name string, rules []string, repeat bool) (Change, error) {
	u := us.newUser(name)
	if old := us.byName[name]; old != nil {
		u = old.clone()
	} else if err := checkNewName(name, len(us.byName)); err != nil {
		return Change{}, err
	}
	if err := us.applyAll(u, rules, repeat); err != nil {
		return Change{}, err
	}
	return Change{Put: []*User{u}}, us.Check(u)
}

// PlanPassword returns the change that RequirePassword makes.
func (us *Users) PlanPassword(password string) (Change, error) {
	u := us.WithPassword(password)
	return Change{Put: []*User{u}}, us.Check(u)
}

// Parse reads back what User.String has returned, here or at another node, and does not Check it. If it fails, the
// user that it returns has the name and may do nothing.
func (us *Users) Parse(line string) (*User, error) {
	fields := words(line)
	if len(fields) < 2 {
		return nil, errNotALine
	}
	u := us.newUser(fields[1])
	if err := us.applyAll(u, fields[2:], false); err != nil {
		return us.newUser(u.Name), err
	}
	return u, nil
}

func checkNewName(name string, users int) error {
	switch {
	case name == "":
		return errNoName
	case strings.ContainsAny(name, blanks):
		return errName
	case users >= maxUsers:
		return errTooMany
	}
	return nil
}

// PlanDelete returns the change that removes those of some users that exist, but for the default one.
func (us *Users) PlanDelete(names []string) Change {
	return Change{Delete: slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool {
		return us.byName[name] == nil || name == DefaultName
	})}
}

// A Definition is a user's name and all its rules.
type Definition struct {
	Where string // for messages, such as "users.acl:3"
	Words []string
}

// PlanReplace returns the change that makes the definitions the only users. The default user stays as it is
// unless they define it: leaving it out must not open the node.
func (us *Users) PlanReplace(definitions []Definition) (c Change, err error) {
	defined := map[string]bool{}
	for _, d := range definitions {
		if len(d.Words) == 0 {
			return Change{}, fmt.Errorf("%s: %w", d.Where, errNotALine)
		}
		u := us.newUser(d.Words[0])
		err := checkNewName(u.Name, len(defined))
		if defined[u.Name] {
			err = errors.New("this user is defined twice")
		}
		if err == nil {
			err = us.applyAll(u, d.Words[1:], false)
		}
		if err == nil {
			err = us.Check(u)
		}
		if err != nil {
			return Change{}, fmt.Errorf("%s: %w", d.Where, err)
		}
		defined[u.Name] = true
		c.Put = append(c.Put, u)
	}
	c.Delete = us.PlanDelete(slices.DeleteFunc(slices.Collect(maps.Keys(us.byName)), func(name string) bool { return defined[name] })).Delete
	return c, nil
}
