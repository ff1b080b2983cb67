package shard

import "github.com/slotkv/slotkv/pkg/slots"

// A record tracks what the map in the node's folder has yet to say about its shard's slots.
//
// If the sentinels are lost, the cluster is recovered from those maps. Roles can be found again by an election,
// but a flip cannot: it is taken for an abort unless some folder has it. So a primary neither serves the slots
// that it has gained nor deletes those that it has lost before its folder has the change.
type record struct {
	changedAt uint64     // the version of the last map that changed the slots
	gained    *slots.Set // since the folder was last that new; nil if there are none. It is replaced, never changed.

	defersImport bool // the map has an attempt that has yet to be begun
}

func (r *record) observe(version uint64, before, after slots.Set) {
	if before == after {
		return
	}
	r.changedAt = version
	gained := after.Without(before)
	if r.gained != nil {
		gained = gained.Union(*r.gained)
	}
	r.gained = &gained
}

func (r *record) stored(c *Conditions) bool { return c.StoredMap >= r.changedAt }

// unrecorded returns the slots that must wait for the folder, or nil. Writes that would not outlast a crash need not.
func (m *Machine) unrecorded(c *Conditions) *slots.Set {
	if m.record.stored(c) {
		m.record.gained = nil
	}
	if !c.Logs || m.current.Cache || !m.current.Sharded() {
		return nil
	}
	return m.record.gained
}
