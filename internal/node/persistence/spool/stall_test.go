package spool

import (
	"testing"
	"time"
)

// untilTooLong looks each millisecond at a consumer that gets nowhere, and returns when it is given up.
func untilTooLong(s *Stall, from time.Time, progress int64) (waited time.Duration) {
	for waited < time.Minute && !s.TooLong(from.Add(waited), true, progress) {
		waited += time.Millisecond
	}
	return waited
}

func TestAConsumerIsGivenUpAfterASecondWithoutProgress(t *testing.T) {
	began := time.Now()
	for name, c := range map[string]struct {
		holdsUp  bool
		progress int64
	}{"it got on": {true, 1}, "writes did not wait": {false, 0}} {
		var s Stall
		for ms := range 900 {
			s.TooLong(began.Add(time.Duration(ms)*time.Millisecond), true, 0)
		}
		last := began.Add(900 * time.Millisecond)
		s.TooLong(last, c.holdsUp, c.progress)
		if waited := untilTooLong(&s, last, c.progress); waited != patience+time.Millisecond {
			t.Errorf("%s, and was given up %v later", name, waited)
		}
	}
}

// The loop's time is that of its turn's start, which is seconds ago when a large write has just been spooled.
func TestASlowTurnIsNotHeldAgainstAConsumer(t *testing.T) {
	var s Stall
	began := time.Now()
	s.TooLong(began, true, 0)
	if waited := untilTooLong(&s, began.Add(5*time.Second), 0); waited < patience-longestLook || waited > patience {
		t.Errorf("it had %v after that turn", waited)
	}
}
