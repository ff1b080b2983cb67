package standby

import (
	"testing"
	"time"
)

func TestALoopThatIsStuckIsTakenOverAndRests(t *testing.T) {
	resumed := make(chan struct{})
	s := New(func() { close(resumed) })
	var stuckUntil time.Time
	stillTheLoop := s.Cover(func() {
		<-resumed
		stuckUntil = time.Now()
	})
	if stillTheLoop {
		t.Error("two goroutines are the loop")
	}
	if s.Ready(stuckUntil) || !s.Ready(time.Now().Add(longestRest)) {
		t.Error("the loop must rest after a slow call, and not for ever")
	}
}

// The calls last about as long as the watcher waits, so that takeovers race with returns.
func TestEachTurnIsFinishedOnce(t *testing.T) {
	const turns = 200
	begun, finished, ended := 0, 0, make(chan struct{})
	var s *Standby
	loop := func() {
		for begun < turns {
			begun++
			pause := time.Duration(begun%25) * lookEvery / 10
			if !s.Cover(func() { time.Sleep(pause) }) {
				return
			}
			finished++
		}
		close(ended)
	}
	s = New(func() {
		finished++
		loop()
	})
	loop()
	<-ended
	if finished != turns {
		t.Errorf("%d turns were finished, want %d", finished, turns)
	}
}
