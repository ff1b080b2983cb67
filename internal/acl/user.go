package acl

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// maxUserSize bounds a user's passwords, patterns, databases, command rules and selectors together. More are refused.
const maxUserSize = 10_000

const (
	errHash       ruleError = "The password hash must be exactly 64 characters and contain only lowercase hexadecimal characters"
	errNoPassword ruleError = "The password you are trying to remove from the user does not exist"
	errUserSize   ruleError = "A user may have up to 10000 passwords, patterns and rules"
)

// A User is a name with its passwords and permissions. It stays the same object while its rules change.
type User struct {
	Name            string
	Enabled, NoPass bool
	Hashes          []string // SHA-256 of each password, in hexadecimal

	selectors []selector // the first is the root
}

func (u *User) clone() *User {
	c := *u
	c.Hashes, c.selectors = slices.Clone(u.Hashes), slices.Clone(u.selectors)
	c.selectors[0] = c.selectors[0].clone() // the others never change
	return &c
}

func hash(password string) string {
	sum := sha256.Sum256([]byte(password))
	return hex.EncodeToString(sum[:])
}

func (u *User) accepts(password string) bool {
	given, matches := []byte(hash(password)), 0
	for _, known := range u.Hashes {
		matches |= subtle.ConstantTimeCompare(given, []byte(known))
	}
	return u.Enabled && (u.NoPass || matches == 1)
}

// HasPassword reports whether a password is one of the user's, enabled or not.
func (u *User) HasPassword(password string) bool { return slices.Contains(u.Hashes, hash(password)) }

// Public reports whether anyone may be the user, and then do anything.
func (u *User) Public() bool { return u.Enabled && u.NoPass && u.Unrestricted() }

func (us *Users) newSelector() selector {
	return selector{allChannels: us.AllChannels, allowed: make([]bool, len(us.Catalog))}
}

func (us *Users) newUser(name string) *User {
	return &User{Name: name, selectors: []selector{us.newSelector()}}
}

func (us *Users) apply(u *User, rule string) error {
	switch lower := lowerASCII(rule); {
	case rule == "" || lower == "sanitize-payload" || lower == "skip-sanitize-payload": // payloads are always checked
	case lower == "on" || lower == "off":
		u.Enabled = lower == "on"
	case lower == "nopass" || lower == "resetpass":
		u.NoPass = lower == "nopass"
		u.Hashes = nil
	case lower == "reset":
		*u = *us.newUser(u.Name)
	case lower == "clearselectors":
		u.selectors = u.selectors[:1]
	case strings.IndexByte("><#!", rule[0]) >= 0:
		return u.changePassword(rule[0], rule[1:])
	case rule[0] == '(' && strings.HasSuffix(rule, ")"):
		s := us.newSelector()
		for _, word := range words(rule[1 : len(rule)-1]) {
			if strings.HasSuffix(word, ")") || s.size() > maxUserSize { // the former would end the selector when it is read back
				return errSyntax
			}
			if err := s.apply(us.Catalog, word); err != nil {
				return err
			}
		}
		u.selectors = append(u.selectors, s)
	default:
		return u.selectors[0].apply(us.Catalog, rule)
	}
	return nil
}

func (u *User) changePassword(how byte, text string) error {
	if how == '>' || how == '<' {
		text = hash(text)
	} else if len(text) != 2*sha256.Size || strings.Trim(text, "0123456789abcdef") != "" {
		return errHash
	}
	switch i, adds := slices.Index(u.Hashes, text), how == '>' || how == '#'; {
	case adds && i < 0:
		u.Hashes = append(u.Hashes, text)
		u.NoPass = false
	case !adds && i < 0:
		return errNoPassword
	case !adds:
		u.Hashes = slices.Delete(u.Hashes, i, i+1)
	}
	return nil
}

func (u *User) size() int {
	size := len(u.Hashes)
	for i := range u.selectors {
		size += u.selectors[i].size()
	}
	return size
}

// A BadRule is a rule that was refused. Its text leaves out a rule that may be or hold a password.
type BadRule struct {
	Rule   string
	Place  int // among the rules, from 1
	Reason error
}

// ErrUnmatched is the Reason for a selector that does not end.
const ErrUnmatched ruleError = "Unmatched parenthesis in acl selector"

func (b *BadRule) Error() string {
	if strings.IndexByte("+-~%&", b.Rule[0]) >= 0 && !strings.ContainsAny(b.Rule, "<>") {
		return fmt.Sprintf("rule %d, %.80q: %v", b.Place, b.Rule, b.Reason)
	}
	return fmt.Sprintf("rule %d: %v", b.Place, b.Reason)
}

// applyAll takes rules in which a selector may be spread over several. See PlanSet for repeat.
func (us *Users) applyAll(u *User, rules []string, repeat bool) error {
	var whole []BadRule // each of which may yet turn out bad
	for i := 0; i < len(rules); i++ {
		last := 0
		if strings.HasPrefix(rules[i], "(") {
			last = slices.IndexFunc(rules[i:], func(r string) bool { return strings.HasSuffix(r, ")") })
		}
		if last < 0 {
			return &BadRule{rules[i], i + 1, ErrUnmatched}
		}
		whole = append(whole, BadRule{Rule: strings.Join(rules[i:i+last+1], " "), Place: i + 1})
		i += last
	}
	for _, r := range whole {
		r.Reason = us.apply(u, r.Rule)
		if repeat && errors.Is(r.Reason, errNoPassword) {
			r.Reason = nil
		}
		if repeat && strings.HasPrefix(r.Rule, "(") {
			u.dropRepeatedSelector()
		}
		if r.Reason == nil && u.size() > maxUserSize {
			r.Reason = errUserSize
		}
		if r.Reason != nil {
			return &r
		}
	}
	return nil
}

func (u *User) dropRepeatedSelector() {
	last := len(u.selectors) - 1
	if last > 1 && slices.ContainsFunc(u.selectors[1:last], func(s selector) bool { return s.String() == u.selectors[last].String() }) {
		u.selectors = u.selectors[:last]
	}
}

// Flags returns "on" or "off", and perhaps "nopass".
func (u *User) Flags() []string {
	flags := []string{"off"}
	if u.Enabled {
		flags[0] = "on"
	}
	if u.NoPass {
		flags = append(flags, "nopass")
	}
	return flags
}

// Permissions describes the user's selectors, the root first.
func (u *User) Permissions() (all []Permissions) {
	for i := range u.selectors {
		all = append(all, u.selectors[i].describe())
	}
	return all
}

// String returns the user's line in an ACL file.
func (u *User) String() string {
	parts := append([]string{"user", u.Name}, u.Flags()...)
	for _, h := range u.Hashes {
		parts = append(parts, "#"+h)
	}
	parts = append(parts, u.selectors[0].String())
	for i := range u.selectors[1:] {
		parts = append(parts, "("+u.selectors[1+i].String()+")")
	}
	return strings.Join(parts, " ")
}
