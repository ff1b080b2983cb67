package sim

import (
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A sender is a primary's side of a lease connection, which needs the loop of neither node once it is open.
type sender struct {
	*end
	primary  *node
	follower shard.Follower
	pulse    *replication.Pulse
	beat     replication.Heartbeat // the last that was sent

	underWay bool
	due      replication.Instant // of the next

	answer, answered, timer func() // made once, since a run has very many heartbeats
}

func (n *node) answerHeartbeats(a shard.Follow) {
	promise := n.machine.Promise()
	n.heartbeats = n.call(func() *end {
		e := n.greet(a.Primary.ID, func(primary *node, e *end) {
			follower, err := primary.machine.Follower(n.self, a.Epoch)
			if err != nil {
				e.close()
				return
			}
			s := &sender{end: e, primary: primary, follower: follower, pulse: follower.NewPulse()}
			s.answer = func() {
				if promise.Renew(a.Term, n.clock(), s.beat) {
					e.peer.send(s.answered)
				} else {
					e.peer.close()
				}
			}
			s.start()
		})
		e.expect(n.downAfter)
		return e
	})
	n.heartbeats.broke = func() {
		promise.Lose(a.Term)
		n.after(0, func() { n.inLoop(nil) })
	}
}

func (s *sender) start() {
	n := s.primary
	n.senders = append(slices.DeleteFunc(n.senders, func(other *sender) bool { return other.closed }), s)
	s.answered = func() {
		answer := s.pulse.Answered(n.clock())
		s.underWay = false
		s.pause()
		n.left = append(n.left, func() { s.follower.Answered(answer) })
		if answer.Urgent {
			n.inLoop(nil)
		}
	}
	s.timer = func() {
		if n.clock() >= s.due {
			s.pause()
		}
	}
	s.sendBeat()
	s.expect(n.downAfter)
}

func (s *sender) sendBeat() {
	s.beat = s.pulse.Send(s.primary.clock())
	s.underWay = true
	s.send(s.answer)
}

// pause sends the next heartbeat when the pulse says so.
func (s *sender) pause() {
	if s.underWay || s.closed {
		return
	}
	now := s.primary.clock()
	pause := s.pulse.Pause(now)
	if pause <= 0 {
		s.sendBeat()
		return
	}
	s.due = now + pause - 1 // which allows for the rounding of the clock
	s.primary.after(pause, s.timer)
}
