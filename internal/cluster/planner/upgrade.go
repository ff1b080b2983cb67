package planner

import (
	"fmt"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Upgrade makes the cluster take up a later protocol.
type Upgrade struct {
	To topology.Protocol `json:"to"`
}

func (u *Upgrade) check(m *topology.Map) error {
	if u.To <= m.Protocol || u.To > nodesSpeak(m, u.To) {
		return errOutdated
	}
	return nil
}

func (u *Upgrade) apply(m *topology.Map) {
	if m.Protocol < 2 {
		migrateFromProtocol1(m)
	}
	m.Protocol = u.To
}

func (u *Upgrade) describe(*topology.Map) string {
	return fmt.Sprintf("the cluster now uses protocol %d", u.To)
}

// migrateFromProtocol1 sets the fields that protocol 1 lacked, whatever the replay of its log has left in
// them. It kept no record of flips and aborts, so any slot that a shard does not own may have been in one.
func migrateFromProtocol1(m *topology.Map) {
	for i := range m.Shards {
		shard := &m.Shards[i]
		shard.PrimaryEpoch = 0
		shard.EarlierEpochs = nil
		shard.Shed = slots.Full().Without(shard.Slots)
		if move := m.ActiveMove(shard.ID); move != nil {
			shard.Shed = shard.Shed.Without(move.Attempt.Slots)
		}
	}
}

// nodesSpeak returns the newest protocol, up to most, that no node of a map would be shut out by. Nodes that
// are down count too. Those of a protocol that is no longer spoken are shut out already.
func nodesSpeak(m *topology.Map, most topology.Protocol) topology.Protocol {
	for i := range m.Nodes {
		if speaks := m.Nodes[i].Speaks; speaks != 0 {
			most = min(most, speaks)
		} else {
			most = min(most, 2)
		}
	}
	return most
}

func (s *step) upgrade() {
	if to := max(nodesSpeak(s.Map, s.SentinelsSpeak), s.Map.InUse()); to > s.Map.Protocol {
		s.propose(Change{Upgrade: &Upgrade{to}})
	}
}
