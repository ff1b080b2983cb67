package sentinel

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	// A survey lasts at least shortestSurvey, in which a node that is being refused dials again, and then until the
	// nodes that have a link have answered.
	shortestSurvey = 500 * time.Millisecond
	longestSurvey  = 1500 * time.Millisecond
	surveyPoll     = 20 * time.Millisecond

	maxCopies = 32 // different ones in a survey; the nodes that hold further ones count as missing
)

// surveys collect what the nodes hold. Those that run at the same time share the answers.
type surveys struct {
	mu       sync.Mutex
	running  int
	number   uint64 // of the latest
	holdings map[topology.NodeID]topology.Holding
	copies   map[topology.CopyID]*topology.Copy // nil while it is on its way
}

func (v *surveys) begin() (number uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.running == 0 {
		v.holdings = map[topology.NodeID]topology.Holding{}
		v.copies = map[topology.CopyID]*topology.Copy{}
	}
	v.running++
	v.number++
	return v.number
}

func (v *surveys) end() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.running--
	if v.running == 0 {
		v.holdings, v.copies = nil, nil
	}
}

// question returns the message for the nodes, or nil unless a survey is running.
func (v *surveys) question() []byte {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.running == 0 {
		return nil
	}
	return frame(topology.MsgSurvey, v.number)
}

func (v *surveys) record(h topology.Holding) (reply topology.HoldingReply) {
	v.mu.Lock()
	defer v.mu.Unlock()
	held, asked := v.copies[h.Holds]
	_, known := v.holdings[h.ID]
	if v.running == 0 || !asked && len(v.copies) >= maxCopies || !known && len(v.holdings) >= maxPeers {
		return reply
	}
	if held == nil {
		v.copies[h.Holds] = h.Copy
	}
	reply.WantsCopy = !asked && h.Copy == nil
	h.Copy = nil
	v.holdings[h.ID] = h
	return reply
}

// answers returns those given since a survey began, with each copy once, and whether some nodes are all among them.
func (v *surveys) answers(number uint64, awaited []topology.NodeID) (all []topology.Holding, complete bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	complete = !slices.ContainsFunc(awaited, func(id topology.NodeID) bool { return v.holdings[id].Survey < number })
	unsent := maps.Clone(v.copies)
	for _, h := range v.holdings {
		if h.Survey >= number {
			complete = complete && v.copies[h.Holds] != nil
			h.Copy = unsent[h.Holds]
			delete(unsent, h.Holds)
			all = append(all, h)
		}
	}
	return all, complete
}

// takeHolding answers topology.CmdHolding.
func (s *sentinel) takeHolding(argument []byte) (any, error) {
	var h topology.Holding
	if err := readRequest(argument, &h); err != nil {
		return nil, err
	}
	if err := planner.CheckHolding(h); err != nil {
		return nil, err
	}
	return s.nodes.surveys.record(h), nil
}

// survey returns what this sentinel holds, and the nodes that reach it.
func (s *sentinel) survey() planner.Survey {
	began := time.Now()
	number := s.nodes.surveys.begin()
	defer s.nodes.surveys.end()
	var result planner.Survey
	linked := s.nodes.askAll()
	time.Sleep(shortestSurvey)
	for complete := false; ; time.Sleep(surveyPoll) {
		result.Nodes, complete = s.nodes.surveys.answers(number, linked)
		if complete || time.Since(began) >= longestSurvey {
			break
		}
	}
	result.Sentinels = []planner.SentinelHolding{s.holding()}
	return result
}

func (s *sentinel) holding() planner.SentinelHolding {
	group := s.store.Group()
	h := planner.SentinelHolding{ID: s.id, Addr: s.gossip.Addr(), Cluster: group.Cluster, Recovery: group.Recovery, Electing: s.electing()}
	leading := s.raft.Leading() && s.raft.HasMajority()
	m := s.raft.Map()
	if leading && m != nil && !s.isOutdated(m) {
		h.Term = s.term()
	}
	for _, held := range []*topology.Map{m, s.mapAtStart} {
		if held != nil {
			h.Copies = append(h.Copies, topology.Copy{Map: held, Settings: held.Settings()})
		}
	}
	return h
}
