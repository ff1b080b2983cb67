package admin

import (
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

func TestASentinelThatIsDueAVoteIsAWarning(t *testing.T) {
	status := &topology.Status{Map: new(topology.Map), Expected: 3, Sentinels: []topology.SentinelStatus{
		{Addr: "a:1", Up: true, Voter: true, Leader: true}, {Addr: "b:1", Up: true, Voter: true}, {Addr: "c:1", Up: true},
	}}
	if got := voteWarnings(status); len(got) != 1 || got[0].Addr != "c:1" {
		t.Errorf("got %v", got)
	}
	status.Sentinels = append(status.Sentinels, topology.SentinelStatus{Addr: "d:1", Up: true, Voter: true})
	if got := voteWarnings(status); len(got) != 0 {
		t.Errorf("a spare sentinel gets %v", got)
	}
}
