package replication

import (
	"testing"
	"time"
)

func TestAReplicaStandsOnlyAfterItsLastAnswerHasRunOut(t *testing.T) {
	p := NewPromise(time.Second)
	if ends := p.Ends(timing); ends != time.Second+timing.LongestLease() {
		t.Fatalf("a fresh process may stand at %v", ends)
	}
	term := p.Withdraw()
	pulse := NewQuorum(primary, timing, 0).NewPulse(a)
	beat := pulse.Send(2 * time.Second)
	if !p.Renew(term, 2*time.Second, beat) {
		t.Fatal("it does not answer its primary")
	}
	p.Renew(term, 2*time.Second+1, Heartbeat{}) // which takes nothing back
	p.Withdraw()
	if p.Renew(term, 3*time.Second, beat) {
		t.Fatal("it answers a former primary")
	}
	if ends := p.Ends(timing); ends != 2*time.Second+timing.Lease || ends <= pulse.Answered(2*time.Second).LeaseEnd {
		t.Fatalf("it may stand at %v", ends)
	}
}

func TestNoHeartbeatKeepsAReplicaFromStandingForLong(t *testing.T) {
	p := NewPromise(0)
	p.Renew(p.Withdraw(), time.Second, Heartbeat{Lease: time.Hour})
	if ends := p.Ends(timing); ends != time.Second+timing.LongestLease() {
		t.Fatalf("it may stand at %v", ends)
	}
}

func TestASlowNetworkGetsALongerLease(t *testing.T) {
	const ms = time.Millisecond
	for trip, want := range map[time.Duration]time.Duration{ms: timing.Lease, 100 * ms: 400 * ms, 200 * ms: timing.LongestLease()} {
		pulse := NewQuorum(primary, timing, 0).NewPulse(a)
		pulse.Send(0)
		pulse.Answered(trip)
		beat := pulse.Send(trip)
		if answer := pulse.Answered(2 * trip); beat.Lease != want || answer.LeaseEnd < 3*trip {
			t.Errorf("with a round trip of %v it asks for %v, and may serve until %v", trip, beat.Lease, answer.LeaseEnd)
		}
	}
}

func TestAQuietPrimaryAsksForNoLeaseUntilItNeedsOne(t *testing.T) {
	s := newShard(a)
	pulse := s.NewPulse(a)
	s.WantsLease = false
	s.step()
	beat := pulse.Send(s.now)
	if answer := pulse.Answered(s.now); beat != (Heartbeat{End: s.End}) || answer.LeaseEnd > s.now || pulse.Pause(s.now) != timing.DownAfter/4 {
		t.Fatalf("it sent %+v, got %+v, and pauses for %v", beat, answer, pulse.Pause(s.now))
	}
	s.WantsLease = true
	s.step()
	if pause := pulse.Pause(s.now); pause > 0 {
		t.Fatalf("a command waits for %v", pause)
	}
	pulse.Send(s.now)
	if answer := pulse.Answered(s.now); !answer.Urgent || answer.LeaseEnd <= s.now {
		t.Fatalf("it got %+v", answer)
	}
}

func TestALateRequestForHeartbeatsLeavesTheLiveConnectionWorking(t *testing.T) {
	s := newShard(a)
	live := s.NewPulse(a)
	s.WantsLease = false
	s.step()
	s.NewPulse(a)
	s.WantsLease = true
	s.End++
	s.step()
	if beat := live.Send(s.now); beat != (Heartbeat{Lease: timing.Lease, End: s.End}) {
		t.Errorf("it sends %+v", beat)
	}
}

func TestAReplicaOutsideTheSetIsToldThatItsAcknowledgementIsMissing(t *testing.T) {
	s := newShard(a)
	s.frozen = []Member{b}
	pulse := s.NewPulse(a)
	s.dropA(t)
	s.step()
	if beat := pulse.Send(s.now); beat.End != Unconfirmed {
		t.Errorf("it sends %+v", beat)
	}
	s.Acked(a, Ack{Applied: s.End})
	s.step()
	if beat := pulse.Send(s.now); beat.End != s.End {
		t.Errorf("then it sends %+v", beat)
	}
}
