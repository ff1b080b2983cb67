package sentinel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// nodes is what this sentinel hears from the data nodes, and what it has to tell them.
type nodes struct {
	onNews  func()
	started time.Time
	surveys surveys

	mu        sync.Mutex
	clock     planner.Clock
	detector  planner.Detector
	links     map[*nodeLink]bool            // a node that knows this sentinel by two names has two
	latest    map[topology.NodeID]*nodeLink // the one that brought its last report, while that is open
	current   *topology.Map
	mapUpdate *mapUpdate // of current
	offsetsAt time.Time
	offsetsOf int // the index of the node whose offset was sent last
}

func newNodes(downAfter time.Duration, onNews func()) *nodes {
	return &nodes{
		onNews: onNews, started: time.Now(), detector: planner.Detector{DownAfter: downAfter},
		links: make(map[*nodeLink]bool), latest: make(map[topology.NodeID]*nodeLink),
	}
}

func (n *nodes) now() planner.Instant { return n.clock.Read(time.Since(n.started)) }

func frame(name string, value any) []byte {
	text, _ := json.Marshal(value) // The messages have no field that can fail.
	var w resp.Writer
	w.Bulks([]byte(name), text)
	return w.Buf
}

// recordReport stores a report, or says why its link must close.
func (n *nodes) recordReport(l *nodeLink, report *topology.Report) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := n.now()
	last, heard := n.detector.Latest(now, report.ID)
	if heard && last.Run != report.Run {
		// Either one of the runs is about to fall silent, or a folder has been copied.
		return fmt.Errorf("the node at %s has the same id; a new node needs a --dir of its own", last.Addr)
	}
	if !n.links[l] {
		n.links[l] = true
		l.member = report.Member
		l.mapUpdate.Store(n.mapUpdate)
		l.survey.Store(new(n.surveys.question()))
		l.posted.raise()
	}
	n.latest[report.ID] = l
	n.detector.Hear(now, report)
	if !heard || planner.IsNews(last, report) {
		n.onNews()
	}
	return nil
}

func (n *nodes) closed(l *nodeLink) {
	n.mu.Lock()
	defer n.mu.Unlock()
	id := l.member.ID
	delete(n.links, l)
	if n.latest[id] != l {
		return
	}
	for other := range n.links {
		if other.member == l.member {
			n.latest[id] = other
			return
		}
	}
	delete(n.latest, id)
	if n.current != nil && n.current.Node(id) != nil {
		n.detector.Closed(n.now(), id)
		n.onNews()
	} else {
		n.detector.Forget(id)
	}
}

// refresh sends the nodes what is new or due, and returns this sentinel's opinion of them. m may be nil.
func (n *nodes) refresh(m *topology.Map, leading bool, addrs func() topology.SentinelAddrs) planner.Opinion {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := n.now()
	if m != nil && (n.current == nil || m.Version != n.current.Version) {
		n.mapUpdate = newMapUpdate(n.current, m)
		n.current = m
		n.detector.DownAfter = m.DownAfter
		for l := range n.links {
			l.mapUpdate.Store(n.mapUpdate)
			l.posted.raise()
		}
	}
	if time.Since(n.offsetsAt) >= topology.OffsetsEvery {
		n.offsetsAt = time.Now()
		sentinels := addrs()
		sentinels.Decides = leading && m != nil && n.detector.Ahead(m) == nil
		n.sendOffsets(now, sentinels)
	}
	if m == nil {
		return planner.Opinion{}
	}
	return n.detector.Opinion(now, m)
}

func (n *nodes) sendOffsets(now planner.Instant, addrs topology.SentinelAddrs) {
	offsets := topology.Offsets{}
	all := cmp.Or(n.current, &topology.Map{}).Nodes
	for range min(len(all), topology.OffsetsAtOnce) {
		n.offsetsOf = (n.offsetsOf + 1) % len(all)
		if report, heard := n.detector.Latest(now, all[n.offsetsOf].ID); heard {
			offsets[report.ID] = report.Position.Offset
		}
	}
	message := append(frame(topology.MsgOffsets, offsets), frame(topology.MsgSentinels, addrs)...)
	for l := range n.links {
		l.offsets.Store(&message)
		l.posted.raise()
	}
}

// observe returns the running time, the reports of the nodes that are heard, and an opinion of a map.
func (n *nodes) observe(m *topology.Map) (planner.Instant, map[topology.NodeID]*topology.Report, planner.Opinion) {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := n.now()
	reports := make(map[topology.NodeID]*topology.Report, len(n.latest))
	for id := range n.latest {
		if report, heard := n.detector.Latest(now, id); heard {
			reports[id] = report
		}
	}
	return now, reports, n.detector.Opinion(now, m)
}

// askAll puts the question of the running survey to the nodes that have a link, and returns those that are heard.
func (n *nodes) askAll() (heard []topology.NodeID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	now, question := n.now(), n.surveys.question()
	for id, l := range n.latest {
		l.survey.Store(&question)
		l.posted.raise()
		if _, is := n.detector.Latest(now, id); is {
			heard = append(heard, id)
		}
	}
	return heard
}

// hasFollower reports whether a node that has a link has taken up the map of a recovery.
func (n *nodes) hasFollower(recovery topology.MapID) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := n.now()
	for id := range n.latest {
		if report, _ := n.detector.Latest(now, id); report != nil && report.Recovered == recovery.Version {
			return true
		}
	}
	return false
}

// recordSuperseded stores a report that was refused with planner.ErrSuperseded.
func (n *nodes) recordSuperseded(report *topology.Report) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.detector.HearSuperseded(report)
}

// conflicts returns the reports that are at odds with a map, as planner.View has them.
func (n *nodes) conflicts(m *topology.Map) (ahead *topology.Report, superseded []*topology.Report) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.detector.Ahead(m), n.detector.Superseded(m)
}

// health returns this sentinel's own view of a map's nodes.
func (n *nodes) health(m *topology.Map) map[topology.NodeID]topology.Health {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := n.now()
	all := make(map[topology.NodeID]topology.Health, len(m.Nodes))
	for _, node := range m.Nodes {
		var health topology.Health
		if report, heard := n.detector.Latest(now, node.ID); report != nil {
			health = topology.Health{Up: heard && !report.Stuck, Report: *report}
		}
		all[node.ID] = health
	}
	return all
}
