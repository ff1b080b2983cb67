package planner

import (
	"cmp"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// newest returns the map to recover from. Where the history has not forked, that is the one with the highest version.
// Old copies of the sentinels fork it if they run before they hear a node that is ahead, and old copies of nodes follow
// them. So what counts first is how few nodes know of something that a map lacks, and only then how many have had its past.
func newest(sources []source, holders []holder) source {
	type votes struct{ against, followers int }
	tally := map[*topology.Map]votes{}
	members := slices.DeleteFunc(slices.Clone(holders), func(h holder) bool { return !h.hasRole() })
	for _, candidate := range sources {
		m := candidate.Map
		followed := slices.ContainsFunc(members, func(h holder) bool { return h.Map.Recovery == m.Recovery })
		var v votes
		for i := range members {
			switch h := &members[i]; {
			case m.Includes(h.Holds.Seen), followed && h.wasLeftBehindBy(m):
				v.followers++
			case h.knowsOfWritesBeyond(m), !sharesSettings(m, h.Copy):
				v.against++
			}
		}
		tally[m] = v
	}
	return slices.MaxFunc(sources, func(x, y source) int {
		a, b := x.Map, y.Map
		return cmp.Or(cmp.Compare(tally[b].against, tally[a].against), cmp.Compare(tally[a].followers, tally[b].followers),
			cmp.Compare(a.LastAttempt, b.LastAttempt), cmp.Compare(a.SettingsVersion, b.SettingsVersion), cmp.Compare(a.Epoch, b.Epoch), cmp.Compare(a.Version, b.Version))
	})
}

// wasLeftBehindBy reports whether a map's recovery did without this node, which has had no other since.
func (h *holder) wasLeftBehindBy(m *topology.Map) bool {
	return m.Replaces(h.Holds.Seen, h.ID) && m.Includes(h.Map.Recovery.First)
}

// knowsOfWritesBeyond reports whether the node's shard has had a primary, writes or slots that have no place in a map
// of another history. The node must have a role.
func (h *holder) knowsOfWritesBeyond(m *topology.Map) bool {
	own := h.shard()
	other := m.Shard(own.ID)
	switch {
	case other == nil:
		return own.ID > m.LastShard || h.Map.LastAttempt > m.LastAttempt
	case own.PrimaryEpoch > other.PrimaryEpoch, own.Slots != other.Slots && h.Map.LastAttempt >= m.LastAttempt:
		return true
	case own.PrimaryEpoch == other.PrimaryEpoch: // which both histories may have handed out
		return own.LastPrimary != other.LastPrimary || own.Inherited != other.Inherited || !own.Fenced() && !other.Fenced() && own.Primary != other.Primary
	}
	kept := inheritedFrom(other, own.HighWater.Epoch)
	return kept != nil && kept.Offset < own.HighWater.Offset
}

// newestSettings returns the latest that belong to a map's history or follow it. They may be empty.
func newestSettings(m *topology.Map, sources []source) *topology.Settings {
	best := new(topology.Settings)
	for _, held := range sources {
		if s := held.Settings; s != nil && s.Version > best.Version && sharesSettings(m, held.Copy) {
			best = s
		}
	}
	return best
}

// sharesSettings reports whether the settings of a copy are from before its history forked from a map's, if it has.
func sharesSettings(m *topology.Map, held topology.Copy) bool {
	return held.Settings == nil || m.Includes(held.Map.IDAt(min(held.Settings.Version, held.Map.Version)))
}
