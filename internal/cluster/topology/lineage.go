package topology

// MaxTerms is how many terms a map remembers.
const MaxTerms = 64

// A Term is one sentinel's time as the leader. Its random id tells apart maps that have the same version
// and different pasts. Sentinels that were started from an old copy of their folders make such maps.
type Term struct {
	ID    string `json:"id"`
	Since uint64 `json:"since"` // the version of the first map that it made
}

// A MapID names one map. The zero MapID comes before all.
type MapID struct {
	Version uint64 `json:"version"`
	Term    string `json:"term,omitempty"`
}

// ID returns the map's name.
func (m *Map) ID() MapID { return m.IDAt(m.Version) }

// IDAt returns the name of the map of some version that this one descends from.
func (m *Map) IDAt(version uint64) MapID {
	term, _ := m.termAt(version)
	return MapID{version, term}
}

// Includes reports whether the map is the one named, or descends from it.
func (m *Map) Includes(id MapID) bool {
	term, known := m.termAt(id.Version)
	return id.Version <= m.Version && (!known || term == id.Term)
}

func (m *Map) termAt(version uint64) (id string, known bool) {
	for i := len(m.Terms) - 1; i >= 0; i-- {
		if m.Terms[i].Since <= version {
			return m.Terms[i].ID, true
		}
	}
	return "", len(m.Terms) < MaxTerms
}
