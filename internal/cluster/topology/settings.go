package topology

import "slices"

// Settings are the options and the users that all nodes of a cluster share. They are under Raft like the map, which
// only names their version, so they travel when they change and to nodes alone. Published Settings are never changed.
type Settings struct {
	Version uint64            `json:"version"` // of the first map that has them
	Options map[string]Option `json:"options,omitempty"`

	// UsersVersion is the Version at which Users last changed. While it is 0, there is only the open default user.
	UsersVersion uint64 `json:"users_version,omitempty"`
	Users        Users  `json:"users,omitempty"`
	// Seed are the credentials of the first users, and Former the latest that were taken away since.
	Seed   []Credential `json:"seed,omitempty"`
	Former []Credential `json:"former,omitempty"`
	// Requests are those of the latest changes to Users, by which a repeat is known.
	Requests []string `json:"requests,omitempty"`
}

// An Option is a value as CONFIG GET shows it, and the Version of the Settings at which it was last set.
type Option struct {
	Value   string `json:"value"`
	Version uint64 `json:"version"`
}

// Knows reports whether each of some credentials is one of the cluster's, or has been.
func (s *Settings) Knows(credentials []Credential) bool {
	known := slices.Concat(s.Seed, s.Former, s.Users.Credentials())
	slices.Sort(known)
	return !slices.ContainsFunc(credentials, func(c Credential) bool {
		_, found := slices.BinarySearch(known, c)
		return !found
	})
}

// Settings returns those that go with the map. They are empty if the map has come without them, as to clusterctl.
func (m *Map) Settings() *Settings {
	if m.settings == nil {
		return new(Settings)
	}
	return m.settings
}

// SetSettings is for a map that has not been published. settings may be nil.
func (m *Map) SetSettings(settings *Settings) {
	if settings != nil && settings.Version != 0 {
		m.settings = settings
		m.SettingsVersion = settings.Version
		m.Restricted = settings.Users.Restricted()
	}
}

// SetOption asks for an option to have a value on all nodes or, without one, to be each node's own again.
type SetOption struct {
	Name  string  `json:"name"`
	Value *string `json:"value,omitempty"`
}

// SetUsers asks for a change of the users. The node that sends it has applied the rules, since only nodes know the
// commands. So it is made only while the users are those that the node started from.
type SetUsers struct {
	Base    uint64   `json:"base"` // a UsersVersion
	Put     Users    `json:"put,omitempty"`
	Delete  [][]byte `json:"delete,omitempty"`  // names
	Request string   `json:"request,omitempty"` // a hash of the client's command
	// Seeder is set by a node that offers the users it was started with.
	Seeder NodeID `json:"seeder,omitempty"`
}

// A UsersOutcome answers SetUsers.
type UsersOutcome struct {
	UsersVersion uint64 `json:"users_version"`
	Outdated     bool   `json:"outdated,omitempty"` // Base was not that, and nothing has changed
}
