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

func TestAnApproximateTrimGivesUpAmongEntriesThatStay(t *testing.T) {
	_, c := withPending(t, 5000)
	c.Want("XACK q g 500 4000", "(integer) 2")
	c.Want("XTRIM q MAXLEN ~ 10 ACKED", "(integer) 1")
	c.Want("XTRIM q MAXLEN 10 ACKED", "(integer) 1")
}
