package replication

import (
	"slices"
	"strings"
	"testing"
)

func TestPositionsAreOrderedByEpochFirst(t *testing.T) {
	ascending := []Position{{}, {0, 1 << 40}, {1, 0}, {1, 1}, {2, 0}}
	for i, p := range ascending {
		for k, q := range ascending {
			if got, want := p.Compare(q), min(max(i-k, -1), 1); got != want {
				t.Errorf("%v against %v is %d", p, q, got)
			}
		}
	}
}

func TestABranchIncludesItsPredecessorUpToTheFork(t *testing.T) {
	first := History{}.Branch(1, 0)
	second := first.Branch(2, 100)
	third := second.Branch(3, 200)
	for i, test := range []struct {
		history History
		id      string
		end     Offset
		want    bool
	}{
		{first, "", 0, false},
		{second, second.ID, 150, true},
		{second, first.ID, 100, true},
		{second, first.ID, 101, false},
		{second, NewID(), 0, false},
		{third, second.ID, 200, true},
		{third, first.ID, 50, false},
	} {
		if got := test.history.Includes(test.id, test.end); got != test.want {
			t.Errorf("case %d gives %v", i, got)
		}
	}
}

func TestAReplicaBehindTheForkClaimsOnlyTheOldHistory(t *testing.T) {
	first := History{}.Branch(1, 0)
	second := first.Branch(2, 100)
	behind, level := Stamp{History: second, Offset: 99}, Stamp{History: second, Offset: 100}
	if got := []Position{behind.Position(), level.Position()}; !slices.Equal(got, []Position{{1, 99}, {2, 100}}) {
		t.Errorf("the positions are %v", got)
	}
	if promoted := second.Branch(3, 99); promoted.PrevID != first.ID || promoted.PrevEpoch != 1 || promoted.Includes(second.ID, 99) {
		t.Errorf("promoted there, it has %+v", promoted)
	}
}

func TestIDs(t *testing.T) {
	id := NewID()
	if !IsID(id) || id == NewID() || IsID(id[2:]) || IsID(id+"00") || IsID("g"+id[1:]) {
		t.Errorf("%q, or a damaged form of it, is misjudged", id)
	}
}

func TestStampsAsText(t *testing.T) {
	a, b := strings.Repeat("a", 40), strings.Repeat("b", 40)
	full := "id=" + a + " epoch=7 prev=" + b + " prev-epoch=5 fork=100 offset=120 db=3"
	for text, want := range map[string]Stamp{
		full: {History{a, 7, b, 5, 100}, 120, 3},
		"id=- epoch=0 prev=- prev-epoch=0 fork=0 offset=0 db=0": {},
	} {
		if got, err := ParseStamp(text); got != want || err != nil || want.String() != text {
			t.Errorf("%q reads as %+v, %v", text, got, err)
		}
	}
	for _, damage := range [][2]string{
		{full, ""}, {" db=3", ""}, {a, "abc"}, {b, "x"}, {"epoch=7", "epoch=-7"}, {"fork=100", "fork=-1"},
		{"offset=120", "offset=-1"}, {"offset=120", "offset=9223372036854775807"}, {"db=3", "db=-1"}, {"db=3", "db=3x"},
	} {
		if got, err := ParseStamp(strings.Replace(full, damage[0], damage[1], 1)); err == nil || got != (Stamp{}) {
			t.Errorf("with %q for %q it reads as %+v, %v", damage[1], damage[0], got, err)
		}
	}
}
