package archive

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

var low, high, both = slots.Span(0, 99), slots.Span(100, 199), slots.Span(0, 199)

func second(n int) time.Time { return time.Unix(int64(n), 0) }

// In these chains an offset is the second at which the log reached it.
func chain(shard topology.ShardID, from, until int, claims ...Claim) *Chain {
	return &Chain{
		Shard: shard, Bases: []Base{{Offset: replication.Offset(from), Time: second(from)}}, Claims: claims,
		Start: replication.Offset(from), End: replication.Offset(until), Until: second(until),
	}
}

func claim(at int, version uint64, owned slots.Set) Claim {
	return Claim{Claim: topology.Claim{Version: version, Slots: owned}, Offset: replication.Offset(at), Time: second(at)}
}

// giver has all slots, begins to copy the high ones to shard 2 at 20, and learns at a time that they have flipped.
func giver(learns int) *Chain {
	leaving := claim(20, 2, both)
	leaving.Leaving = high
	leaving.To = 2
	return chain(1, 0, 100, claim(0, 1, both), leaving, claim(learns, 3, low))
}

func describe(c *Catalog, moment time.Time) string {
	parts, missing := c.At(moment, both)
	var words []string
	for _, p := range parts {
		words = append(words, fmt.Sprintf("%s from %d up to %d", p.Slots, p.Chain.Shard, p.Limit))
	}
	if missing.Len() > 0 {
		words = append(words, "missing "+missing.String())
	}
	return strings.Join(words, "; ")
}

func TestWhichLogSpeaksForASlot(t *testing.T) {
	taker := func(learns int) *Chain { return chain(2, 10, 100, claim(10, 1, slots.Set{}), claim(learns, 3, high)) }
	unbased := chain(1, 60, 100, claim(60, 1, both))
	unbased.Bases = nil
	for _, c := range []struct {
		story  string
		chains []*Chain
		moment time.Time
		want   string
	}{
		{"before the archive", []*Chain{giver(30)}, second(-1), "missing 0-199"},
		{"before the move", []*Chain{giver(30)}, second(5), "0-199 from 1 up to 20"},
		{"while it copies", []*Chain{giver(30), taker(30)}, second(25), "0-199 from 1 up to 30"},
		{"the source has yet to learn", []*Chain{giver(40), taker(30)}, second(35), "100-199 from 2 up to 100; 0-99 from 1 up to 40"},
		{"the target has yet to learn", []*Chain{giver(30), taker(40)}, second(35), "0-99 from 1 up to 100; 100-199 from 1 up to 30"},
		{"the target may have them already", []*Chain{giver(40)}, second(35), "0-99 from 1 up to 40; missing 100-199"},
		{"the target is not archived", []*Chain{giver(30)}, second(50), "0-99 from 1 up to 100; missing 100-199"},
		{"the target has passed them on in a gap", []*Chain{giver(30), chain(2, 45, 100, claim(45, 9, slots.Set{}))}, second(50), "0-99 from 1 up to 100; missing 100-199"},
		{"after the archive", []*Chain{giver(30), taker(30)}, second(101), "missing 0-199"},
		{"at its end", []*Chain{giver(30), taker(30)}, End, "100-199 from 2 up to 100; 0-99 from 1 up to 100"},
		{"a new chain has no snapshot yet", []*Chain{chain(1, 0, 50, claim(0, 1, both)), unbased}, second(70), "missing 0-199"},
		{"the end is then the old chain's", []*Chain{chain(1, 0, 50, claim(0, 1, both)), unbased}, End, "0-199 from 1 up to 50"},
	} {
		if got := describe(&Catalog{Chains: c.chains}, c.moment); got != c.want {
			t.Errorf("%s: got %q, want %q", c.story, got, c.want)
		}
	}
}

func TestSpansNameTheGaps(t *testing.T) {
	late := chain(2, 45, 90, claim(45, 3, high))
	late.Cause = "it came late"
	var got []string
	for _, s := range (&Catalog{Chains: []*Chain{giver(30), late}}).Spans(both) {
		got = append(got, fmt.Sprint(s.From.Unix(), "-", s.To.Unix(), " ", s.Missing, " ", s.Cause))
	}
	if want := "0-19  |19-45 100-199 it came late|45-90  "; strings.Join(got, "|") != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPruningKeepsWhatTheHorizonNeeds(t *testing.T) {
	busy := giver(30)
	busy.Bases = append(busy.Bases, Base{Offset: 40, Time: second(40)}, Base{Offset: 70, Time: second(70)})
	superseded, down, removed := chain(2, 0, 10), chain(2, 20, 35, claim(30, 3, high)), chain(3, 0, 10)
	c := &Catalog{Chains: []*Chain{busy, superseded, down, removed}}
	m := &topology.Map{Shards: []topology.Shard{{ID: 1}, {ID: 2}}}
	before := describe(c, End)
	if !c.prune(second(60), m) || c.prune(second(60), m) {
		t.Error("it has not pruned once")
	}
	if len(c.Chains) != 2 || c.Chains[1] != down || busy.Start != 40 || len(busy.Bases) != 2 || len(busy.Claims) != 1 || describe(c, End) != before {
		t.Errorf("got %d chains, and %+v", len(c.Chains), busy.Bases)
	}
}
