package planner

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	maxUserBytes = 8 << 20 // of all users' lines, so that the settings fit in one message; more is refused
	maxFormer    = 1024    // credentials; earlier ones are forgotten
	maxRequests  = 64      // likewise
	maxNamed     = 8       // users in one event
)

// ErrUsersChanged is why SetUsers is not made: the node must apply its rules to the present users.
var ErrUsersChanged = errors.New("the users have changed meanwhile")

// nextSettings returns a copy of a map's settings, for the map's next version. It shares their maps and slices.
func nextSettings(m *topology.Map) *topology.Settings {
	next := *m.Settings()
	next.Version = m.Version + 1
	return &next
}

// SetOption sets or unsets one of the cluster's options. The sentinel has checked its name and value.
type SetOption topology.SetOption

func (*SetOption) check(*topology.Map) error { return nil }

func (o *SetOption) apply(m *topology.Map) {
	next := nextSettings(m)
	options := map[string]topology.Option{}
	maps.Copy(options, next.Options)
	if o.Value == nil {
		delete(options, o.Name)
	} else {
		options[o.Name] = topology.Option{Value: *o.Value, Version: next.Version}
	}
	next.Options = options
	m.SetSettings(next)
}

func (o *SetOption) describe(*topology.Map) string {
	if o.Value == nil {
		return fmt.Sprintf("the option %s is each node's own", o.Name)
	}
	return fmt.Sprintf("the option %s is %q on all nodes", o.Name, *o.Value)
}

// SetUsers changes the cluster's users. If it names none, it only proves that they are the node's.
type SetUsers topology.SetUsers

func (u *SetUsers) empty() bool { return len(u.Put)+len(u.Delete) == 0 }

// result returns the users after the change, and those that it replaces or removes.
func (u *SetUsers) result(before topology.Users) (after, gone topology.Users) {
	if len(before) == 0 {
		before = topology.Users{topology.User(topology.OpenDefault)}
	}
	named := map[string]bool{}
	for _, name := range u.Delete {
		named[string(name)] = true
	}
	for _, user := range u.Put {
		if !named[string(user.Name())] {
			after = append(after, user)
		}
		named[string(user.Name())] = true
	}
	for _, user := range before {
		if named[string(user.Name())] {
			gone = append(gone, user)
		} else {
			after = append(after, user)
		}
	}
	slices.SortFunc(after, func(a, b topology.User) int { return bytes.Compare(a.Name(), b.Name()) })
	return after, gone
}

func (u *SetUsers) check(m *topology.Map) error {
	after, _ := u.result(m.Settings().Users)
	size := 0
	for _, user := range after {
		size += len(user)
	}
	switch _, hasDefault := after.Find([]byte("default")); {
	case u.Base != m.Settings().UsersVersion:
		return ErrUsersChanged
	case !hasDefault || len(u.Request) > maxID || slices.ContainsFunc(u.Put, func(user topology.User) bool { return !user.IsSound() }):
		return errors.New("the users are not as ACL LIST shows them")
	case size > maxUserBytes:
		return fmt.Errorf("a cluster's users may take up to %d MiB in ACL LIST", maxUserBytes>>20)
	case u.Seeder != "" && !maySeed(m, u.Seeder):
		return errors.New("the cluster is running without a password or users")
	}
	return nil
}

// maySeed keeps a stray spare from locking out a running cluster's clients. One that was last registered under
// protocol 1 is among the first nodes, in whatever order they start.
func maySeed(m *topology.Map, id topology.NodeID) bool {
	node := m.Node(id)
	return m.LastShard == 0 || node != nil && (node.Shard != 0 || node.Speaks == 0)
}

func (u *SetUsers) apply(m *topology.Map) {
	if u.empty() {
		return
	}
	next := nextSettings(m)
	after, gone := u.result(next.Users)
	next.Users = after
	next.UsersVersion = next.Version
	if u.Seeder != "" {
		next.Seed = after.Credentials()
	}
	kept := map[topology.Credential]bool{}
	for _, credential := range u.Put.Credentials() {
		kept[credential] = true
	}
	revoked := slices.DeleteFunc(gone.Credentials(), func(c topology.Credential) bool { return kept[c] })
	next.Former = latest(slices.Concat(next.Former, revoked), maxFormer)
	next.Requests = latest(append(slices.Clone(next.Requests), u.Request), maxRequests)
	m.SetSettings(next)
}

func latest[T any](items []T, most int) []T { return items[max(0, len(items)-most):] }

func (u *SetUsers) describe(*topology.Map) string {
	if u.Seeder != "" {
		return fmt.Sprintf("the cluster has taken its users from node %.8q", u.Seeder)
	}
	var parts []string
	for _, user := range u.Put {
		parts = append(parts, fmt.Sprintf("set %.64q", user.Name()))
	}
	for _, name := range u.Delete {
		parts = append(parts, fmt.Sprintf("removed %.64q", name))
	}
	if len(parts) > maxNamed {
		parts = append(parts[:maxNamed], fmt.Sprintf("and %d more", len(parts)-maxNamed))
	}
	return "users: " + strings.Join(parts, ", ")
}
