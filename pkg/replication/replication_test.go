package replication

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestBacklogKeepsTheTailOfTheLog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b Backlog
		var log []byte
		kept, size := 0, 0
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				records := rapid.SliceOfN(rapid.Byte(), 0, 40).Draw(t, "records")
				b.Append(records)
				log, kept = append(log, records...), min(kept+len(records), size)
			},
			"resize": func(t *rapid.T) {
				size = rapid.IntRange(0, 32).Draw(t, "size")
				b.Resize(size)
				kept = min(kept, size)
			},
			"": func(t *rapid.T) {
				for from := -1; from <= len(log)+1; from++ {
					first, second, ok := b.Since(Offset(from))
					if want := from >= len(log)-kept && from <= len(log); ok != want {
						t.Fatalf("Since(%d) of %d bytes, %d kept: %v", from, len(log), kept, ok)
					}
					if ok && !bytes.Equal(slices.Concat(first, second), log[from:]) {
						t.Fatalf("Since(%d) has other bytes", from)
					}
				}
			},
		})
	})
}

const lease = 500 * time.Millisecond

var primary, a, b = Member{ID: "p", Run: "1"}, Member{ID: "a", Run: "1"}, Member{ID: "b", Run: "1"}

func alone() *Quorum[Member] {
	q := NewQuorum(primary, lease, 10*time.Second)
	q.Observe(1, []Member{primary})
	return q
}

func attach(q *Quorum[Member], member Member, now Instant, acked Offset) {
	q.Linked(member)
	q.Answered(member, now)
	q.Acked(member, acked)
}

func expectRequest(t *testing.T, got InSyncRequest[Member], version uint64, members ...Member) {
	t.Helper()
	if got.Version != version || !slices.Equal(got.InSync, members) {
		t.Fatalf("request %v, want %v at version %d", got, members, version)
	}
}

func TestAReplicaIsCountedBeforeItIsAskedFor(t *testing.T) {
	q := alone()
	attach(q, a, time.Second, 90)
	expectRequest(t, q.Step(time.Second, 100), 0)
	if committed, _ := q.Gate(120); committed != 90 {
		t.Fatalf("committed %d while the replica has 90", committed)
	}
	q.Acked(a, 100)
	expectRequest(t, q.Step(time.Second, 120), 1, primary, a)
	q.Observe(2, []Member{primary, a})
	expectRequest(t, q.Step(time.Second, 120), 0)
}

func TestAReplicaFarBehindDoesNotHoldUpWrites(t *testing.T) {
	q := alone()
	attach(q, a, time.Second, 0)
	q.Step(time.Second, 2*joinLag)
	if q.Counts(a) {
		t.Fatal("it is counted")
	}
}

func TestARequestThatMayYetBeGrantedIsWithdrawnBeforeCountingStops(t *testing.T) {
	q := alone()
	attach(q, a, time.Second, 100)
	expectRequest(t, q.Step(time.Second, 100), 1, primary, a)
	q.Unlinked(a)
	expectRequest(t, q.Step(time.Second, 100), 1, primary)

	q.Observe(2, []Member{primary, a}) // the first request won
	expectRequest(t, q.Step(time.Second, 100), 2, primary)
	if !q.Counts(a) {
		t.Fatal("a member of the set is not counted")
	}
	q.Observe(3, []Member{primary})
	expectRequest(t, q.Step(time.Second, 100), 0)
	if q.Counts(a) {
		t.Fatal("it is still counted")
	}
}

func TestAStallOfThePrimaryIsNotHeldAgainstAReplica(t *testing.T) {
	q := alone()
	q.Observe(2, []Member{primary, a})
	attach(q, a, time.Second, 100)
	expectRequest(t, q.Step(time.Second, 100), 0)
	expectRequest(t, q.Step(time.Minute, 100), 0)
	if _, leaseEnd := q.Gate(100); leaseEnd > time.Second+lease {
		t.Fatalf("the lease runs until %v", leaseEnd)
	}
	expectRequest(t, q.Step(time.Minute+lease, 100), 2, primary)
}

func TestAReplicaThatAnswersButAcknowledgesNothingIsDropped(t *testing.T) {
	q := alone()
	q.Observe(2, []Member{primary, a})
	attach(q, a, time.Second, 100)
	expectRequest(t, q.Step(time.Second, 200), 0)
	q.Answered(a, 12*time.Second)
	expectRequest(t, q.Step(12*time.Second, 200), 2, primary)
}

// Requests are granted late, out of order or never, and the primary learns of that late.
func TestEveryMemberOfTheSetHoldsWhatWasCommitted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		q, now := alone(), time.Second
		record := InSyncRequest[Member]{Version: 1, InSync: []Member{primary}}
		var requests []InSyncRequest[Member]
		var end, committed Offset
		holds := map[Member]Offset{}
		anyReplica := rapid.SampledFrom([]Member{a, b})
		t.Repeat(map[string]func(*rapid.T){
			"write": func(*rapid.T) { end += 10 },
			"wait":  func(*rapid.T) { now += lease / 3 },
			"step":  func(*rapid.T) { requests = append(requests, q.Step(now, end)) },
			"learn": func(*rapid.T) { q.Observe(record.Version, record.InSync) },
			"follow": func(t *rapid.T) {
				m := anyReplica.Draw(t, "replica")
				holds[m] = Offset(rapid.Int64Range(int64(holds[m]), int64(end)).Draw(t, "acked"))
				attach(q, m, now, holds[m])
			},
			"break": func(t *rapid.T) {
				m := anyReplica.Draw(t, "replica")
				q.Unlinked(m)
				if !q.Counts(m) {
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
				offset, _ := q.Gate(end)
				committed = max(committed, offset)
				for _, m := range record.InSync[1:] {
					if holds[m] < committed || !q.Counts(m) {
						t.Fatalf("%v is in the set with %d of %d; counted: %v", m, holds[m], committed, q.Counts(m))
					}
				}
			},
		})
	})
}

func TestAReplicaStandsOnlyAfterItsLastAnswerHasRunOut(t *testing.T) {
	p := NewPromise(time.Second)
	if ends := p.Ends(lease); ends != time.Second+lease {
		t.Fatalf("a fresh process may stand at %v", ends)
	}
	term := p.Withdraw()
	if !p.Renew(term, 2*time.Second) {
		t.Fatal("it does not answer its primary")
	}
	p.Withdraw()
	if p.Renew(term, 3*time.Second) {
		t.Fatal("it answers a former primary")
	}
	if ends := p.Ends(lease); ends != 2*time.Second+lease || ends <= LeaseEnd(2*time.Second, lease) {
		t.Fatalf("it may stand at %v", ends)
	}
}

type Member struct{ ID, Run string }
