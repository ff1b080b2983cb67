package peers

import (
	"context"
	"encoding/json"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// answerSurvey tells a sentinel which map and settings this node holds, and sends them if that wants them.
// It has connections of its own, since a sentinel of another cluster closes the link that it has asked on.
func (l *SentinelLinks) answerSurvey(ctx context.Context, addr string, survey uint64) {
	holding, held := l.holding()
	holding.Survey = survey
	tell := func() (reply topology.HoldingReply) {
		body, _ := json.Marshal(holding) // It has no field that can fail.
		answer, _ := call(ctx, addr, topology.CmdHolding, string(body))
		_ = json.Unmarshal([]byte(answer), &reply) // After a failure the node counts as missing, and is asked again.
		return reply
	}
	if tell().WantsCopy {
		holding.Copy = &held
		tell()
	}
}

func (l *SentinelLinks) holding() (topology.Holding, topology.Copy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	held := l.options.Held
	h := topology.Holding{Member: l.report.Member, Addr: l.addr(), Holds: topology.CopyID{Cluster: l.options.Identity.Cluster, Seen: l.seen()}}
	if held.Settings != nil {
		h.Holds.Settings = held.Settings.Version
	}
	for _, d := range l.dialers {
		if d.decides.Load() {
			h.LedBy = d.id
		}
	}
	return h, held
}
