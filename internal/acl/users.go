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

// Set creates or changes a user: by all rules, or by none.
func (us *Users) Set(name string, rules []string) error {
	u := us.newUser(name)
	if old := us.byName[name]; old != nil {
		u = old.clone()
	} else if err := checkNewName(name, len(us.byName)); err != nil {
		return err
	}
	if err := us.applyAll(u, rules); err != nil {
		return err
	}
	if err := us.Check(u); err != nil {
		return err
	}
	us.put(u)
	return nil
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

func (us *Users) put(u *User) {
	if old := us.byName[u.Name]; old != nil {
		*old = *u
	} else {
		us.byName[u.Name] = u
	}
}

// Delete removes a user other than the default one, and reports whether it existed.
func (us *Users) Delete(name string) bool {
	existed := us.byName[name] != nil && name != DefaultName
	if existed {
		delete(us.byName, name)
	}
	return existed
}

// A Definition is a user's name and all its rules.
type Definition struct {
	Where string // for messages, such as "users.acl:3"
	Words []string
}

// Replace makes the definitions the only users, or changes nothing. The default user stays as it is
// unless they define it: leaving it out must not open the node.
func (us *Users) Replace(definitions []Definition) error {
	defined := map[string]*User{}
	for _, d := range definitions {
		if len(d.Words) == 0 {
			return fmt.Errorf("%s: %w", d.Where, errNotALine)
		}
		u := us.newUser(d.Words[0])
		err := checkNewName(u.Name, len(defined))
		if defined[u.Name] != nil {
			err = errors.New("this user is defined twice")
		}
		if err == nil {
			err = us.applyAll(u, d.Words[1:])
		}
		if err == nil {
			err = us.Check(u)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", d.Where, err)
		}
		defined[u.Name] = u
	}
	maps.DeleteFunc(us.byName, func(name string, _ *User) bool { return defined[name] == nil && name != DefaultName })
	for _, u := range defined {
		us.put(u)
	}
	return nil
}
