package planner

import (
	"bytes"
	"cmp"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	// TickEvery is how often a Clock must be read for it to keep up.
	TickEvery = 50 * time.Millisecond
	// RedialGrace is how long a node whose connection has closed has to come back. A live one needs
	// about a round trip.
	RedialGrace = 150 * time.Millisecond

	maxStride = TickEvery * 3 / 2
	// firstContact is how many times down-after a node has to find a sentinel that is new to it.
	firstContact = 2
)

// A Clock counts only the time for which its process was running, so that a sentinel does not take
// its own stall for the silence of others.
type Clock struct{ last, awake Instant }

// Read returns the running time at the real time now.
func (c *Clock) Read(now Instant) Instant {
	c.awake += min(now-c.last, maxStride)
	c.last = now
	return c.awake
}

// A Verdict says whether a node is alive. It fits in two bits.
type Verdict uint8

// Unknown abstains: it leaves a node as the map has it. So does Closed, by which a node's connection has just
// closed, unless the node is a primary and a replica has lost it too.
const (
	Unknown Verdict = iota
	Up
	Down
	Closed
)

// Tally joins the verdicts of those of the voting sentinels that have given one.
func Tally(verdicts []Verdict, voters int) Verdict {
	result := Unknown
	against := 0
	for _, verdict := range verdicts {
		switch verdict {
		case Up:
			result = Up
		case Down:
			against++
		case Closed:
			result = cmp.Or(result, Closed)
		}
	}
	if against > voters/2 {
		return Down
	}
	return result
}

// A Detector forms one sentinel's verdicts. Its instants come from a Clock.
type Detector struct {
	DownAfter time.Duration
	contacts  map[topology.NodeID]*contact

	superseded map[topology.NodeID]*topology.Report
	ahead      *topology.Report
}

type contact struct {
	report   *topology.Report // nil if the node has never been heard
	heardAt  Instant          // or when it was first missed
	closed   bool
	closedAt Instant
}

func (d *Detector) contact(now Instant, id topology.NodeID) *contact {
	if d.contacts == nil {
		d.contacts = make(map[topology.NodeID]*contact)
	}
	if d.contacts[id] == nil {
		d.contacts[id] = &contact{heardAt: now}
	}
	return d.contacts[id]
}

// Hear records a report, which must not change afterwards.
func (d *Detector) Hear(now Instant, report *topology.Report) {
	*d.contact(now, report.ID) = contact{report: report, heardAt: now}
}

// HearSuperseded records a report that was refused with ErrSuperseded.
func (d *Detector) HearSuperseded(report *topology.Report) {
	if d.superseded == nil {
		d.superseded = make(map[topology.NodeID]*topology.Report)
	}
	d.superseded[report.ID] = report
}

// Superseded returns the latest of those reports for each node that a map has.
func (d *Detector) Superseded(m *topology.Map) (reports []*topology.Report) {
	maps.DeleteFunc(d.superseded, func(id topology.NodeID, _ *topology.Report) bool { return m.Node(id) == nil })
	for _, id := range slices.Sorted(maps.Keys(d.superseded)) {
		reports = append(reports, d.superseded[id])
	}
	return reports
}

// Ahead returns the report of a node that has had a map which m does not replace, or nil. It goes on
// returning that after the node has gone, since the map is no less out of date for it.
func (d *Detector) Ahead(m *topology.Map) *topology.Report {
	if d.ahead != nil && !m.Replaces(d.ahead.Seen, d.ahead.ID) {
		return d.ahead
	}
	d.ahead = nil
	for _, c := range d.contacts {
		if r := c.report; r != nil && r.Cluster == m.Cluster && !m.Replaces(r.Seen, r.ID) && (d.ahead == nil || r.ID < d.ahead.ID) {
			d.ahead = r
		}
	}
	return d.ahead
}

// Closed records that the connection which brought a node's latest report has closed.
func (d *Detector) Closed(now Instant, id topology.NodeID) {
	c := d.contact(now, id)
	c.closed = true
	c.closedAt = now
}

// Forget drops what is known of a node.
func (d *Detector) Forget(id topology.NodeID) { delete(d.contacts, id) }

// Latest returns a node's last report, or nil, and whether the node is still heard.
func (d *Detector) Latest(now Instant, id topology.NodeID) (report *topology.Report, heard bool) {
	c := d.contacts[id]
	if c == nil || c.report == nil {
		return nil, false
	}
	return c.report, !c.closed && now-c.heardAt < d.DownAfter
}

// Judge returns the verdict on a node. The silence of one that was never heard counts from the first call.
func (d *Detector) Judge(now Instant, id topology.NodeID) Verdict {
	switch c := d.contact(now, id); {
	case c.report == nil && now-c.heardAt < firstContact*d.DownAfter:
		return Unknown
	case now-c.heardAt >= d.DownAfter, c.report.Stuck, c.closed && now-c.closedAt >= RedialGrace:
		return Down
	case c.closed:
		return Closed
	}
	return Up
}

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
	roster := fnv.New64a()
	verdicts := make([]byte, (len(m.Nodes)+verdictsPerByte-1)/verdictsPerByte)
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
