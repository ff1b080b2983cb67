package replication

import (
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type Member struct{ ID, Run string }

var (
	timing        = Timing{Lease: 150 * time.Millisecond, DownAfter: time.Second}
	primary, a, b = Member{ID: "p", Run: "1"}, Member{ID: "a", Run: "1"}, Member{ID: "b", Run: "1"}
)

// A shard is a primary whose replicas answer every heartbeat at once, unless they are frozen.
type shard struct {
	*Quorum[Member]
	Primary
	now    Instant
	frozen []Member
	trip   time.Duration
}

func newShard(inSync ...Member) *shard {
	s := &shard{Quorum: NewQuorum(primary, timing, 100), now: time.Second}
	s.Primary = Primary{End: 100, WantsLease: true, StallAfter: 10 * time.Second}
	s.grant(1, inSync...)
	for _, member := range inSync {
		s.attach(member, 100)
	}
	return s
}

func (s *shard) grant(version uint64, replicas ...Member) {
	s.Observe(Record[Member]{Version: version, InSync: append([]Member{primary}, replicas...), Replicas: []Member{a, b}})
}

func (s *shard) attach(member Member, acked Offset) {
	s.Link(member, true)
	s.Acked(member, Ack{Applied: acked})
}

func (s *shard) step() InSyncRequest[Member] {
	for _, member := range []Member{a, b} {
		if !slices.Contains(s.frozen, member) {
			s.Answered(member, Answer{At: s.now, LeaseEnd: s.now + timing.Lease, Trip: s.trip})
		}
	}
	request, _ := s.Step(s.now, s.Primary)
	return request
}

// untilRequest lets time pass, and returns how long it took until the primary asked for another set.
func (s *shard) untilRequest(t *testing.T, want ...Member) time.Duration {
	t.Helper()
	for began := s.now; s.now < began+time.Minute; s.now += time.Millisecond {
		if request := s.step(); request.Version != 0 {
			expectRequest(t, request, s.record.Version, want...)
			return s.now - began
		}
	}
	t.Fatal("it asks for nothing")
	return 0
}

func (s *shard) counts(member Member) bool { return s.find(member).counted }

func expectRequest(t *testing.T, got InSyncRequest[Member], version uint64, members ...Member) {
	t.Helper()
	if got.Version != version || !slices.Equal(got.InSync, members) {
		t.Fatalf("request %v, want %v at version %d", got, members, version)
	}
}

func expectAbout(t *testing.T, got, want time.Duration) {
	t.Helper()
	if (got - want).Abs() > 3*time.Millisecond {
		t.Errorf("it took %v, want %v", got, want)
	}
}

func TestAReplicaIsCountedBeforeItIsAskedFor(t *testing.T) {
	s := newShard()
	s.attach(a, 90)
	expectRequest(t, s.step(), 0)
	if committed, _ := s.Committed(120); committed != 90 {
		t.Fatalf("committed %d while the replica has 90", committed)
	}
	s.Acked(a, Ack{Applied: 100})
	s.End = 120
	expectRequest(t, s.step(), 1, primary, a)
	s.grant(2, a)
	expectRequest(t, s.step(), 0)
}

func TestAReplicaFarBehindDoesNotHoldUpWrites(t *testing.T) {
	s := newShard()
	s.attach(a, 0)
	s.End = 2 * joinLag
	s.step()
	if s.counts(a) {
		t.Fatal("it is counted")
	}
}

func TestARequestThatMayYetBeGrantedIsWithdrawnBeforeCountingStops(t *testing.T) {
	s := newShard()
	s.attach(a, 100)
	expectRequest(t, s.step(), 1, primary, a)
	s.Unlinked(a)
	expectRequest(t, s.step(), 1, primary)

	s.grant(2, a) // the first request won
	expectRequest(t, s.step(), 2, primary)
	if !s.counts(a) {
		t.Fatal("a member of the set is not counted")
	}
	s.grant(3)
	expectRequest(t, s.step(), 0)
	if s.counts(a) {
		t.Fatal("it is still counted")
	}
}

func TestHowLongAReplicaMayOweAWrite(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		spare   bool
		prepare func(*shard)
		want    time.Duration
	}{
		"the last one":            {want: 250 * ms},
		"while another has it":    {spare: true, want: 50 * ms},
		"on a slow network":       {spare: true, prepare: func(s *shard) { s.trip = 40 * ms }, want: 210 * ms},
		"a large write":           {prepare: func(s *shard) { s.End += 64 << 20 }, want: 2250 * ms},
		"a slow command":          {prepare: func(s *shard) { s.Worked = time.Second }, want: 2250 * ms},
		"one that is required":    {spare: true, prepare: func(s *shard) { s.MinReplicas = 2 }, want: 10 * time.Second},
		"if no reply waits":       {spare: true, prepare: func(s *shard) { s.Async = true }, want: 10 * time.Second},
		"however large the write": {prepare: func(s *shard) { s.End += 1 << 40 }, want: 10250 * ms},
	} {
		t.Run(name, func(t *testing.T) {
			s, rest := newShard(a), []Member{primary}
			if c.spare {
				s, rest = newShard(a, b), []Member{primary, b}
				s.Acked(b, Ack{Applied: 200})
			}
			s.End = 200
			if c.prepare != nil {
				c.prepare(s)
			}
			expectAbout(t, s.untilRequest(t, rest...), c.want)
		})
	}
}

func TestASilentReplicaIsDroppedSoonOnlyIfTheLeaseIsWanted(t *testing.T) {
	for wanted, want := range map[bool]time.Duration{true: timing.Lease + timing.last(), false: timing.DownAfter * 3 / 4} {
		s := newShard(a)
		s.WantsLease = wanted
		s.step()
		s.frozen = []Member{a}
		expectAbout(t, s.untilRequest(t, primary), want)
	}
}

func TestAStallOfThePrimaryIsNotHeldAgainstAReplica(t *testing.T) {
	s := newShard(a)
	s.End = 200
	s.step()
	s.frozen = []Member{a} // Its answers have yet to be read.
	s.now += time.Minute
	expectRequest(t, s.step(), 0)
	if _, leaseEnd := s.Committed(s.End); leaseEnd > s.now {
		t.Fatalf("the lease runs until %v", leaseEnd)
	}
	expectAbout(t, s.untilRequest(t, primary), timing.last()/2)
}

// dropA has a fall behind until it is out of the set, in which the others stay.
func (s *shard) dropA(t *testing.T, others ...Member) {
	t.Helper()
	s.End += 100
	s.Acked(b, Ack{Applied: s.End})
	s.untilRequest(t, append([]Member{primary}, others...)...)
	if !slices.Equal(s.Dropped(), []Member{a}) {
		t.Errorf("it says that it has dropped %v", s.Dropped())
	}
	s.grant(s.record.Version+1, others...)
	s.step()
}

func TestAReplicaThatIsLateAgainWaitsLongerEachTime(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		others []Member
		waits  []time.Duration
	}{
		"one of two":   {[]Member{b}, []time.Duration{250 * ms, 500 * ms, 1000 * ms, 2000 * ms, 4000 * ms, 4000 * ms}},
		"the last one": {nil, []time.Duration{250 * ms, 500 * ms, 1000 * ms, 1000 * ms}},
	} {
		t.Run(name, func(t *testing.T) {
			all := append([]Member{a}, c.others...)
			s := newShard(all...)
			if c.others == nil {
				s.frozen = []Member{b}
			}
			for _, wait := range c.waits {
				s.dropA(t, c.others...)
				s.Acked(a, Ack{Applied: s.End})
				expectAbout(t, s.untilRequest(t, append([]Member{primary}, all...)...), wait)
				s.grant(s.record.Version+1, all...)
			}
		})
	}
}

func TestLatenessWhileOutOfTheSetDoesNotRestartTheBackOff(t *testing.T) {
	s := newShard(a, b)
	s.find(a).probation.backOff = maxBackOff
	s.dropA(t, b)
	for until := s.now + 2*maxBackOff; s.now < until; s.now += time.Millisecond {
		expectRequest(t, s.step(), 0) // It is close enough, and answers heartbeats, but still owes the write.
	}
	s.Acked(a, Ack{Applied: s.End})
	expectAbout(t, s.untilRequest(t, primary, a, b), minBackOff)
}

func TestAShardThatNeedsAReplicaTakesItBackAtOnce(t *testing.T) {
	for name, need := range map[string]func(*shard){
		"min-replicas-to-write": func(s *shard) { s.MinReplicas = 1 },
		"a successor":           func(s *shard) { s.Stopping = true },
	} {
		t.Run(name, func(t *testing.T) {
			s := newShard(a)
			s.frozen = []Member{b}
			s.dropA(t)
			need(s)
			s.Acked(a, Ack{Applied: s.End})
			expectAbout(t, s.untilRequest(t, primary, a), 0)
		})
	}
}

func TestASlowReplicaGetsMoreTimeOnlyIfNoOtherIsFast(t *testing.T) {
	for _, otherIsFast := range []bool{false, true} {
		s := newShard(a, b)
		for range 200 {
			s.End += 100
			for ms := range 400 {
				if otherIsFast && ms == 1 {
					s.Acked(b, Ack{Applied: s.End})
				}
				if request := s.step(); request.Version != 0 {
					s.grant(request.Version+1, request.InSync[1:]...)
				}
				s.now += time.Millisecond
			}
			s.Acked(a, Ack{Applied: s.End})
			s.Acked(b, Ack{Applied: s.End})
		}
		if slices.Contains(s.record.InSync, a) == otherIsFast {
			t.Errorf("the other is fast: %v; the set is %v", otherIsFast, s.record.InSync)
		}
	}
}

func TestTheTimeForALargeWriteOutlastsItsAcknowledgement(t *testing.T) {
	s := newShard(a)
	s.End += 64 << 20
	s.step()
	s.now += 500 * time.Millisecond
	s.Acked(a, Ack{Applied: s.End})
	s.step()
	s.End++
	if took := s.untilRequest(t, primary); took < 1750*time.Millisecond || took > 2*time.Second {
		t.Errorf("the next write got %v", took)
	}
}

func TestANewPrimaryWaitsBrieflyForAReplicaOnceAnotherHasConnected(t *testing.T) {
	s := newShard(b)
	s.grant(2, a, b)
	s.frozen = []Member{a}
	expectAbout(t, s.untilRequest(t, primary, b), timing.last())
}

func TestAStepAllocatesNothing(t *testing.T) {
	s := newShard(a, b)
	if allocations := testing.AllocsPerRun(10, func() { s.step() }); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// Requests are granted late, out of order or never, and the primary learns of that late.
func TestEveryMemberOfTheSetHoldsWhatWasCommitted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := newShard()
		record := InSyncRequest[Member]{Version: 1, InSync: []Member{primary}}
		var requests []InSyncRequest[Member]
		var committed Offset
		holds := map[Member]Offset{}
		anyReplica := rapid.SampledFrom([]Member{a, b})
		t.Repeat(map[string]func(*rapid.T){
			"write": func(*rapid.T) { s.End += 10 },
			"wait":  func(*rapid.T) { s.now += timing.Lease },
			"step":  func(*rapid.T) { requests = append(requests, s.step()) },
			"learn": func(*rapid.T) { s.grant(record.Version, record.InSync[1:]...) },
			"follow": func(t *rapid.T) {
				m := anyReplica.Draw(t, "replica")
				holds[m] = Offset(rapid.Int64Range(int64(holds[m]), int64(s.End)).Draw(t, "acked"))
				s.attach(m, holds[m])
			},
			"break": func(t *rapid.T) {
				m := anyReplica.Draw(t, "replica")
				s.Unlinked(m)
				if s.Link(m, false) {
					holds[m] = 0 // a full resync
				}
			},
			"grant": func(t *rapid.T) {
				if len(requests) == 0 {
					t.Skip()
				}
				if request := rapid.SampledFrom(requests).Draw(t, "request"); request.Version == record.Version {
					record = InSyncRequest[Member]{Version: request.Version + 1, InSync: request.InSync}
				}
			},
			"": func(t *rapid.T) {
				offset, _ := s.Committed(s.End)
				committed = max(committed, offset)
				for _, m := range record.InSync[1:] {
					if holds[m] < committed || !s.counts(m) {
						t.Fatalf("%v is in the set with %d of %d; counted: %v", m, holds[m], committed, s.counts(m))
					}
				}
			},
		})
	})
}

func TestAWriteThatIsAcknowledgedGivesASilentReplicaNoMoreTime(t *testing.T) {
	s := newShard(a)
	s.End += 64 << 20
	s.Worked = 3 * time.Second
	s.step()
	s.Worked = 0
	s.Acked(a, Ack{Applied: s.End})
	s.step()
	s.End++
	s.frozen = []Member{a}
	expectAbout(t, s.untilRequest(t, primary), timing.Lease+timing.last())
}
