package commands_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
)

func withPending(t *testing.T, entries int) (*enginetest.Server, *enginetest.Client) {
	s := enginetest.Standalone(t)
	c := s.Client()
	c.Want("XGROUP CREATE q g 0 MKSTREAM", "OK")
	for i := range entries {
		c.Do("XADD", "q", fmt.Sprint(i+1), "f", "v")
	}
	c.Do("XREADGROUP", "GROUP", "g", "first", "STREAMS", "q", ">")
	return s, c
}

func TestAClaimLooksAtFewOfManyPendingEntriesAndFindsEachInTheEnd(t *testing.T) {
	s, c := withPending(t, 10_000)
	c.Do("XCLAIM", "q", "g", "first", "0", "9000", "IDLE", "70000", "JUSTID")
	claim := []string{"XREADGROUP", "GROUP", "g", "second", "CLAIM", "60000", "STREAMS", "q", ">"}
	calls := 1
	for ; c.Do(claim...).Null && calls < 100; calls++ {
	}
	if calls != 5 {
		t.Errorf("the 9,000th entry was found by call %d", calls)
	}
	s.Wait(time.Minute)
	if got := len(c.Do(claim...).Items[0].Items[1].Items); got != 10_000 {
		t.Errorf("%d of the idle entries were claimed", got)
	}
}

func TestABlockedClaimSleepsOnceItHasSeenThatItsPendingEntriesAreGone(t *testing.T) {
	s, c := withPending(t, 10_000)
	c.Want("XTRIM q MAXLEN 0", "(integer) 10000")
	s.Wait(time.Hour)
	c.Send("XREADGROUP", "GROUP", "g", "second", "BLOCK", "0", "CLAIM", "60000", "STREAMS", "q", ">")
	for range 10 {
		s.Wait(101 * time.Millisecond)
	}
	if left := s.TimeOut(); left < 50*time.Second {
		t.Errorf("it looks again in %v", left)
	}
}

func TestATrimGetsPastEntriesThatStay(t *testing.T) {
	_, c := withPending(t, 5000)
	c.Want("XACK q g 500 4000", "(integer) 2")
	c.Want("XTRIM q MAXLEN ~ 10 ACKED", "(integer) 2")
}

func TestACappedStreamStaysBoundedBehindADeadConsumer(t *testing.T) {
	_, c := withPending(t, 3000)
	for i := 3001; i <= 5000; i++ {
		c.Do("XADD", "q", "ACKED", "MAXLEN", "~", "200", fmt.Sprint(i), "f", "v")
		c.Do("XREADGROUP", "GROUP", "g", "second", "NOACK", "STREAMS", "q", ">")
	}
	if left := len(c.Do("XRANGE", "q", "-", "+").Items); left > 3400 {
		t.Errorf("%d entries are left", left)
	}
	if pending := len(c.Do("XRANGE", "q", "-", "3000").Items); pending != 3000 {
		t.Errorf("%d pending entries are left", pending)
	}
}

func TestATrimThatGoesOnKeepsTheNewestEntries(t *testing.T) {
	_, c := withPending(t, 3000)
	c.Do("XADD", "q", "ACKED", "MAXLEN", "~", "500", "3001", "f", "v")
	c.Want("XGROUP DESTROY q g", "(integer) 1")
	for _, id := range []string{"3002", "3003"} {
		c.Do("XADD", "q", "ACKED", "MAXLEN", "~", "500", id, "f", "v")
	}
	c.Want("XLEN q", "(integer) 503")
	if first := c.Do("XRANGE", "q", "-", "+").Items[0].Items[0].Text; first != "2501-0" {
		t.Errorf("it begins with %s", first)
	}
}
