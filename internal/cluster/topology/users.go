package topology

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"slices"
)

// OpenDefault is the default user of a node that was given no password and no users.
const OpenDefault = "user default on nopass ~* &* +@all"

// A User is a line of ACL LIST: user NAME on|off [nopass] [#HASH ...] RULE .... It need not be UTF-8.
type User []byte

// Users are in the order of their names.
type Users []User

// A Credential stands for one way to log in as one user, or for there being none, and does not give it away.
type Credential string

// Name returns the user's name.
func (u User) Name() []byte {
	name, _, _ := bytes.Cut(bytes.TrimPrefix(u, []byte("user ")), []byte(" "))
	return name
}

// IsSound reports whether the line has the form that the other methods rely on.
func (u User) IsSound() bool {
	words := bytes.SplitN(u, []byte(" "), 4)
	return len(words) == 4 && string(words[0]) == "user" && len(words[1]) > 0 &&
		(string(words[2]) == "on" || string(words[2]) == "off") && !bytes.ContainsAny(u, "\x00\r\n")
}

// logins returns the words that say who may be the user: off, nopass, and each password's hash.
func (u User) logins() (logins []string) {
	rules := u[min(len("user ")+len(u.Name())+1, len(u)):]
	for word := range bytes.SplitSeq(rules, []byte(" ")) {
		switch text := string(word); {
		case text == "on":
		case text == "off", text == "nopass", bytes.HasPrefix(word, []byte("#")):
			logins = append(logins, text)
		default:
			return logins
		}
	}
	return logins
}

// Find returns where the user with a name is, or belongs.
func (us Users) Find(name []byte) (i int, found bool) {
	return slices.BinarySearchFunc(us, name, func(u User, name []byte) int { return bytes.Compare(u.Name(), name) })
}

// Has reports whether a user is there with exactly this line.
func (us Users) Has(u User) bool {
	i, found := us.Find(u.Name())
	return found && bytes.Equal(us[i], u)
}

// Restricted reports whether something is kept from those who have no credentials.
func (us Users) Restricted() bool { return len(us) > 0 && !us.Has(User(OpenDefault)) }

// Accepts reports whether a user is on and has a password. One with nopass has none.
func (us Users) Accepts(name, password string) bool {
	i, found := us.Find([]byte(name))
	if !found {
		return false
	}
	given, logins := fmt.Appendf(nil, "#%x", sha256.Sum256([]byte(password))), us[i].logins()
	return !slices.Contains(logins, "off") && slices.ContainsFunc(logins, func(login string) bool {
		return subtle.ConstantTimeCompare(given, []byte(login)) == 1
	})
}

// Credentials returns at least one for each user but the open default one.
func (us Users) Credentials() (all []Credential) {
	for _, u := range us {
		logins := u.logins()
		if len(logins) == 0 {
			logins = []string{"none"}
		}
		for _, login := range logins {
			if string(u) != OpenDefault {
				all = append(all, Credential(fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%s %s", u.Name(), login)))))
			}
		}
	}
	return all
}
