package planner

import (
	"bytes"
	"hash/fnv"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	verdictBits     = 2
	verdictsPerByte = 8 / verdictBits
)

// An Opinion is a sentinel's verdicts on all nodes, in the order of its map.
type Opinion struct {
	Roster   uint64 `json:"roster"` // a hash of the nodes' ids; only opinions of the same roster can be joined
	Verdicts []byte `json:"verdicts"`
}

// Opinion judges every node of a map.
func (d *Detector) Opinion(now Instant, m *topology.Map) Opinion {
	roster, verdicts := fnv.New64a(), make([]byte, (len(m.Nodes)+verdictsPerByte-1)/verdictsPerByte)
	for i := range m.Nodes {
		id := m.Nodes[i].ID
		roster.Write(append([]byte(id), ' '))
		verdicts[i/verdictsPerByte] |= byte(d.Judge(now, id)) << (i % verdictsPerByte * verdictBits)
	}
	return Opinion{roster.Sum64(), verdicts}
}

// Equal reports whether two opinions are the same.
func (o Opinion) Equal(other Opinion) bool {
	return o.Roster == other.Roster && bytes.Equal(o.Verdicts, other.Verdicts)
}

func (o Opinion) verdict(i int) Verdict {
	if i/verdictsPerByte >= len(o.Verdicts) {
		return Unknown
	}
	return Verdict(o.Verdicts[i/verdictsPerByte]>>(i%verdictsPerByte*verdictBits)) & (1<<verdictBits - 1)
}

// Hears returns the number of nodes that are up in this opinion.
func (o Opinion) Hears() (count int) {
	for i := range len(o.Verdicts) * verdictsPerByte {
		if o.verdict(i) == Up {
			count++
		}
	}
	return count
}

// Join tallies a voter's own opinion of a map with those of the other voters that it hears.
func (o Opinion) Join(m *topology.Map, others []Opinion, voters int) map[topology.NodeID]Verdict {
	joint := make(map[topology.NodeID]Verdict, len(m.Nodes))
	var verdicts []Verdict
	for i := range m.Nodes {
		verdicts = append(verdicts[:0], o.verdict(i))
		for _, other := range others {
			if other.Roster == o.Roster {
				verdicts = append(verdicts, other.verdict(i))
			}
		}
		joint[m.Nodes[i].ID] = Tally(verdicts, voters)
	}
	return joint
}
