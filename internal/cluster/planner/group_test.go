package planner

import (
	"testing"
	"time"
)

func TestUsherKeepsTheGroupWhole(t *testing.T) {
	var (
		voter    = Seat{ID: "voter", Seated: true, Voter: true, Live: true, CaughtUp: true}
		quiet    = Seat{ID: "quiet", Seated: true, Voter: true, Silence: ReplaceAfter - 1}
		dead     = Seat{ID: "dead", Seated: true, Voter: true, Silence: ReplaceAfter}
		blank    = Seat{ID: "blank", Live: true}
		learning = Seat{ID: "learning", Seated: true, Live: true}
		spare    = Seat{ID: "spare", Seated: true, Live: true, CaughtUp: true}
		gone     = Seat{ID: "gone", Seated: true, CaughtUp: true, Silence: ReplaceAfter}
	)
	for story, c := range map[string]struct {
		others []Seat
		want   Reseat
	}{
		"a dead voter keeps its seat until there is another":   {[]Seat{voter, dead}, Reseat{}},
		"a blank sentinel first gets the log":                  {[]Seat{voter, dead, blank}, Reseat{AddSpare, "blank"}},
		"it replaces nobody before it has the map":             {[]Seat{voter, dead, learning}, Reseat{}},
		"then the dead voter goes":                             {[]Seat{voter, dead, spare}, Reseat{Remove, "dead"}},
		"and the spare gets its vote":                          {[]Seat{voter, spare}, Reseat{AddVoter, "spare"}},
		"no voter goes unless most of the rest are heard":      {[]Seat{dead, quiet, spare}, Reseat{}},
		"a short silence costs no seat":                        {[]Seat{voter, quiet, spare}, Reseat{}},
		"a dead spare goes, and does not replace a dead voter": {[]Seat{voter, dead, gone}, Reseat{Remove, "gone"}},
	} {
		var usher Usher
		if got := usher.Step(0, Seat{ID: "leader"}, c.others, 3); got == (Reseat{Remove, "dead"}) {
			t.Errorf("%s: a voter went as soon as there was a spare", story)
		}
		if got := usher.Step(spareWait, Seat{ID: "leader"}, c.others, 3); got != c.want {
			t.Errorf("%s: got %v, want %v", story, got, c.want)
		}
	}
}

func TestLeaderThatHearsFewerNodesHandsOver(t *testing.T) {
	var usher Usher
	for _, step := range []struct {
		at    time.Duration
		hears int
		want  Reseat
	}{
		{0, 5, Reseat{}},
		{handOverAfter / 2, 6, Reseat{}},
		{handOverAfter, 5, Reseat{}},
		{2*handOverAfter - 1, 5, Reseat{}},
		{2 * handOverAfter, 5, Reseat{HandOver, "other"}},
	} {
		others := []Seat{{ID: "other", Seated: true, Voter: true, Live: true, CaughtUp: true, Hears: 6}}
		if got := usher.Step(step.at, Seat{ID: "leader", Hears: step.hears}, others, 2); got != step.want {
			t.Errorf("at %v: got %v, want %v", step.at, got, step.want)
		}
	}
}
