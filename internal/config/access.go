package config

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

// Access are the options that say who may use a node, and who the node is to others.
type Access struct {
	RequirePass              string
	ClusterSecret            trust.Keyring
	PrimaryUser, PrimaryAuth string
	Users                    []acl.Definition
	ACLFile                  string
	ACLAllChannels           bool
	ACLLogLength             int
	Renames                  []Rename
}

// A Rename is one rename-command. An empty To removes the command.
type Rename struct {
	Where    string // for messages
	From, To string
}

func (c *Access) accessOptions() table {
	return table{
		{"requirepass", "", perNode, secret(&c.RequirePass),
			"The password of the user `default`; empty for none. Also from `SLOTKV_REQUIREPASS`. At a member, `CONFIG SET` changes it for the cluster."},
		{"requirepass-file", "", atStart, secretFile(&c.RequirePass), "A file that holds `requirepass`."},
		{"cluster-secret", "", atStart, oneSecret(&c.ClusterSecret),
			"What nodes, sentinels and clusterctl prove to each other; a node with `join` and a password needs it. Also from `SLOTKV_CLUSTER_SECRET`. `CONFIG GET` leaves it out."},
		{"cluster-secret-file", "", atStart, keyringFile(&c.ClusterSecret),
			"A file that holds `cluster-secret`. Further lines are accepted too, and changes are noticed."},
		{"masterauth primaryauth", "", perNode, secret(&c.PrimaryAuth),
			"The password that a standalone replica gives its primary. Also from `SLOTKV_MASTERAUTH`."},
		{"masterauth-file", "", atStart, secretFile(&c.PrimaryAuth), "A file that holds `masterauth`."},
		{"masteruser primaryuser", "", perNode, text(&c.PrimaryUser, "a name", nil), "The user that goes with it; empty for `default`."},
		{"user", "", atStart, value{accepts: "a name and rules", list: true}, "Defines a user, as a line of `aclfile` does. May be repeated."},
		{"rename-command", "", atStart, value{accepts: "a command and its new name", list: true},
			"Gives a command another name for clients, or with `\"\"` removes it. May be repeated."},
		{"aclfile", "", atStart, text(&c.ACLFile, "a path", nil), "The file of users, relative to `dir`. Not with `user`."},
		{"acl-pubsub-default", "resetchannels", anyTime, named(&c.ACLAllChannels, []bool{true, false}, "allchannels", "resetchannels"),
			"The channels that a new user may use."},
		{"acllog-max-len", "128", anyTime, integer(&c.ACLLogLength, 0, math.MaxInt32), "How many denials `ACL LOG` keeps."},
	}
}

// secretNames are the options whose values must appear in no message. The first name of each pair of
// aliases, in capitals after "SLOTKV_", is also a variable of the environment.
var secretNames = [][]string{{"requirepass"}, {"cluster-secret"}, {"masterauth", "primaryauth"}}

// IsSecret reports whether the option with this lower-case name holds a secret.
func IsSecret(name string) bool { return slices.Contains(slices.Concat(secretNames...), name) }

// readEnvironment comes first, so that a file or the command line wins.
func (l *loader) readEnvironment() error {
	for _, names := range secretNames {
		variable := "SLOTKV_" + strings.ToUpper(strings.ReplaceAll(names[0], "-", "_"))
		if err := l.options.find(names[0]).set(os.Getenv(variable)); err != nil {
			return fmt.Errorf("%s: %w", variable, err)
		}
	}
	return nil
}

func secret(field *string) value { return text(field, "a password", trust.CheckSecret) }

// oneSecret has no get, which keeps it from CONFIG GET and CONFIG REWRITE.
func oneSecret(field *trust.Keyring) value {
	return value{accepts: "a password", set: func(text string) error {
		*field = trust.Secret(text)
		return trust.CheckSecret(text)
	}}
}

func keyringFile(field *trust.Keyring) value {
	return value{accepts: "a path", set: func(path string) error {
		file, err := trust.OpenSecretFile(path)
		if err == nil { // Watch warns of stray spaces.
			*field = file
		}
		return err
	}}
}

// A caution is a warning at the start, about a value that is taken all the same.
type caution string

func (c caution) Error() string { return string(c) }

func secretFile(field *string) value {
	return value{accepts: "a path", set: func(path string) (err error) {
		*field, err = trust.ReadSecret(path)
		if warning := trust.StraySpace(path, trust.Secret(*field)); warning != "" {
			return caution(warning)
		}
		return err
	}}
}

// addUser keeps a definition for when the commands that its rules name are known.
func (l *loader) addUser(where string, words []string) {
	if strings.HasPrefix(where, "--") && len(words) == 1 { // a shell needs the rules in quotes
		words = strings.Fields(words[0])
	}
	l.config.Users = append(l.config.Users, acl.Definition{Where: where + "user", Words: words})
}

// addRename keeps a rename-command for when the commands are known.
func (l *loader) addRename(where string, words []string) error {
	if strings.HasPrefix(where, "--") && len(words) == 1 {
		words, _ = splitWords(words[0])
	}
	if len(words) != 2 {
		return errors.New(`give a command and its new name, or "" to remove it`)
	}
	l.config.Renames = append(l.config.Renames, Rename{where + "rename-command", words[0], words[1]})
	return nil
}

func (c *Access) finishAccess(dir string) error {
	if c.ACLFile != "" && len(c.Users) > 0 {
		return errors.New("user cannot be used with aclfile: define all users in one of the two")
	}
	if c.ACLFile != "" && !filepath.IsAbs(c.ACLFile) {
		c.ACLFile = filepath.Join(dir, c.ACLFile)
	}
	return nil
}
