package commands_test

import (
	"testing"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
)

func TestShardedSortReadsOnlyItsOwnSlot(t *testing.T) {
	const denied = " option of SORT denied in Cluster mode when keys formed by the pattern may be in different slots."
	c := enginetest.Sharded(t).Client()
	c.Want("RPUSH {a}l 1 2", "(integer) 2")
	c.Want("MSET {a}w1 9 {a}w2 8", "OK")
	c.Want("SORT {a}l BY {a}w* GET # GET {a}w*", `["2", "8", "1", "9"]`)
	c.Want("SORT {a}l BY {b}nosort DESC", `["2", "1"]`)
	for _, pattern := range []string{"w*", "{b}w*", "*{a}", "{a*}", "{}{a}*", "?{a}*", "[{a}*", `\{a}*`} {
		c.Want("SORT {a}l BY "+pattern, "(error) ERR BY"+denied)
		c.Want("SORT_RO {a}l GET "+pattern, "(error) ERR GET"+denied)
	}
	c.Want("SORT {a}l GET w", "(error) ERR GET"+denied)
	c.Want("SORT {a}l STORE {a}out STORE out", "(error) CROSSSLOT Keys in request don't hash to the same slot")
	c.Want("SORT {a}l STORE out STORE {a}out", "(integer) 2")
}

func TestSortOfASetStoresTheSameOnEveryCopy(t *testing.T) {
	r := enginetest.NewRig(t)
	r.Send("", withNumbers(0, 1000, "SADD", "{a}s")...)
	r.BeginSnapshots()
	r.Send("", "SORT", "{a}s", "BY", "nosort", "LIMIT", "0", "10", "STORE", "{a}unsorted")
	r.Send("", "SORT", "{a}s", "BY", "{a}missing*", "ALPHA", "LIMIT", "0", "10", "STORE", "{a}tied")
	r.Client("").Expect("(integer) 1000", "(integer) 10", "(integer) 10")
	r.Check()
}

func TestSortWaitsForTheWritesThatItsPatternsRead(t *testing.T) {
	s := enginetest.Standalone(t)
	reader, writer := s.Client(), s.Client()
	writer.Want("RPUSH l 1", "(integer) 1")
	writer.Want("SET w1 unacknowledged", "OK")
	reader.Want("SORT_RO l GET w*", `["unacknowledged"]`)
	if reader.Needs != s.Log.End() {
		t.Errorf("the reply waits for offset %d of %d", reader.Needs, s.Log.End())
	}
}
