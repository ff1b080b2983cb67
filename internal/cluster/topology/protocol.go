package topology

import "fmt"

// A Protocol numbers the rules by which the cluster's processes work together: their messages, the kinds
// of change to the map, and what each does to it. A cluster uses one at a time, which its map names, and
// takes up the next by a commit once every member speaks it.
type Protocol int

// Protocols are a range, with both ends included.
type Protocols struct {
	Oldest Protocol `json:"oldest"`
	Newest Protocol `json:"newest"`
}

// Spoken returns the protocols of this program. What sentinels have stored under an older one is still read.
func Spoken() Protocols { return Protocols{Oldest: 2, Newest: 2} }

// InUse returns the protocol of a map's cluster. The map may be nil. One that was stored under a protocol
// that is no longer spoken counts as having the oldest that is.
func (m *Map) InUse() Protocol {
	if m == nil {
		return Spoken().Oldest
	}
	return max(m.Protocol, Spoken().Oldest)
}

// Check says why a process that speaks these protocols cannot work with a cluster.
func (p Protocols) Check(inUse Protocol) error {
	switch {
	case p.Newest < inUse:
		return fmt.Errorf("the cluster uses protocol %d, and this program speaks at most %d; start a newer one on the same folder", inUse, max(p.Newest, 1))
	case p.Oldest > inUse:
		return fmt.Errorf("the cluster uses protocol %d, and this program speaks at least %d; upgrade one release at a time", inUse, p.Oldest)
	}
	return nil
}
