package planner

import (
	"testing"
	"time"
)

func TestMembershipPlannerKeepsTheGroupWhole(t *testing.T) {
	var (
		voter    = RaftServer{ID: "voter", InGroup: true, Voter: true, Live: true, CaughtUp: true}
		quiet    = RaftServer{ID: "quiet", InGroup: true, Voter: true, Silence: ReplaceAfter - 1}
		dead     = RaftServer{ID: "dead", InGroup: true, Voter: true, Silence: ReplaceAfter}
		blank    = RaftServer{ID: "blank", Live: true}
		learning = RaftServer{ID: "learning", InGroup: true, Live: true}
		nonvoter = RaftServer{ID: "spare", InGroup: true, Live: true, CaughtUp: true}
		gone     = RaftServer{ID: "gone", InGroup: true, CaughtUp: true, Silence: ReplaceAfter}
	)
	for story, c := range map[string]struct {
		others []RaftServer
		want   MembershipChange
	}{
		"a dead voter stays until there is another":            {[]RaftServer{voter, dead}, MembershipChange{}},
		"a blank sentinel first gets the log":                  {[]RaftServer{voter, dead, blank}, MembershipChange{AddNonvoter, "blank"}},
		"it replaces nobody before it has the map":             {[]RaftServer{voter, dead, learning}, MembershipChange{}},
		"then the dead voter goes":                             {[]RaftServer{voter, dead, nonvoter}, MembershipChange{RemoveServer, "dead"}},
		"and the spare gets its vote":                          {[]RaftServer{voter, nonvoter}, MembershipChange{AddVoter, "spare"}},
		"no voter goes unless most of the rest are heard":      {[]RaftServer{dead, quiet, nonvoter}, MembershipChange{}},
		"a short silence removes nobody":                       {[]RaftServer{voter, quiet, nonvoter}, MembershipChange{}},
		"a dead spare goes, and does not replace a dead voter": {[]RaftServer{voter, dead, gone}, MembershipChange{RemoveServer, "gone"}},
	} {
		var membership MembershipPlanner
		if got := membership.Step(0, RaftServer{ID: "leader"}, c.others, 3); got == (MembershipChange{RemoveServer, "dead"}) {
			t.Errorf("%s: a voter went as soon as there was a spare", story)
		}
		if got := membership.Step(nonvoterWait, RaftServer{ID: "leader"}, c.others, 3); got != c.want {
			t.Errorf("%s: got %v, want %v", story, got, c.want)
		}
	}
}

func TestLeaderThatHearsFewerNodesHandsOver(t *testing.T) {
	var membership MembershipPlanner
	for _, step := range []struct {
		at    time.Duration
		hears int
		want  MembershipChange
	}{
		{0, 5, MembershipChange{}},
		{transferAfter / 2, 6, MembershipChange{}},
		{transferAfter, 5, MembershipChange{}},
		{2*transferAfter - 1, 5, MembershipChange{}},
		{2 * transferAfter, 5, MembershipChange{TransferLeadership, "other"}},
	} {
		others := []RaftServer{{ID: "other", InGroup: true, Voter: true, Live: true, CaughtUp: true, Hears: 6}}
		if got := membership.Step(step.at, RaftServer{ID: "leader", Hears: step.hears}, others, 2); got != step.want {
			t.Errorf("at %v: got %v, want %v", step.at, got, step.want)
		}
	}
}
