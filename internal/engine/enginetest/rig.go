package enginetest

import (
	"bytes"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	commandsPerStep = 64        // of a running snapshot, of freeing and of compaction
	skew            = time.Hour // of the clocks that replay, so that a relative time in the log shows
)

// A Rig runs commands on a primary, and checks that every way of copying its data gives the same.
//
//	Primary ── log ───────────────────────► replica
//	        ├─ a snapshot ─────────────────────► restarted
//	        └─ a snapshot, then the log ───────► restarted
//	source ─── a snapshot, then the export ────► target ── log ──► targetReplica
//
// The source is sharded. It gets the same commands as the primary, and refuses those that cross slots.
// It offers as many databases as the primary. Its target offers one, and must take them all.
// The copies keep the default limits, whatever the commands set.
type Rig struct {
	Primary *Server

	t                             testing.TB
	replica, restarted            *Server
	source, target, targetReplica *Server
	clients                       map[string][2]*Client
	commands                      int

	log            []byte // since the last check
	snapshot, move *Snapshot
	snapshotAt     int // in log
	moving         slots.Set
}

// NewRig returns a rig of empty servers.
func NewRig(t testing.TB) *Rig {
	r := &Rig{
		t: t, Primary: Standalone(t), replica: Standalone(t), restarted: Standalone(t),
		source: Sharded(t), target: Sharded(t), targetReplica: Sharded(t), clients: map[string][2]*Client{},
	}
	r.source.SetShardedDatabases(r.Primary.Databases())
	for _, s := range []*Server{r.replica, r.restarted, r.target, r.targetReplica} {
		s.SetTime(s.Now().Add(skew))
	}
	return r
}

// Client returns the primary's client of a name.
func (r *Rig) Client(name string) *Client {
	if _, known := r.clients[name]; !known {
		r.clients[name] = [2]*Client{r.Primary.Client(), r.source.Client()}
	}
	return r.clients[name][0]
}

// Send runs a command for the client of a name.
func (r *Rig) Send(name string, args ...string) {
	r.Client(name).Send(args...)
	twin := r.clients[name][1]
	r.source.Unblock(twin.Session, nil)
	twin.Send(args...)
	twin.Reply.Rewind(0)
	r.commands++
	if r.commands%commandsPerStep != 0 {
		return
	}
	r.Primary.Compact()
	r.Primary.Reclaim()
	r.source.Reclaim()
	if r.snapshot != nil {
		r.snapshot.Step()
		r.move.Step()
	}
}

// Wait is Server.Wait.
func (r *Rig) Wait(d time.Duration) {
	r.Primary.Wait(d)
	r.source.Wait(d)
}

// BeginSnapshots begins the snapshots that the next Check loads, unless it already has.
func (r *Rig) BeginSnapshots() {
	if r.snapshot == nil {
		r.log = append(r.log, r.Primary.Log.Take()...)
		r.snapshot = r.Primary.BeginSnapshot(slots.Full())
		r.snapshotAt = len(r.log)
		r.beginMove()
	}
}

func (r *Rig) beginMove() {
	const staying = slots.Count / 4
	r.moving = slots.Span(staying, slots.Count-1)
	r.source.Log.Export(r.moving)
	r.move = r.source.BeginSnapshot(r.moving)
}

// Check brings the copies up to date, compares them, and returns the primary's data.
func (r *Rig) Check() Data {
	r.t.Helper()
	r.BeginSnapshots()
	r.log = append(r.log, r.Primary.Log.Take()...)
	file := r.snapshot.Finish()
	latest := r.Primary.BeginSnapshot(slots.Full()).Finish()
	want, sum := ReadData(r.t, latest), r.Primary.Sum(slots.Full())

	r.replica.follow(r.log)
	r.compare("a replica", r.replica, want, sum)

	r.restarted.Clear()
	stamp := r.restarted.Load(engine.FromFile, file)
	r.restarted.Log.Restart(stamp.Offset, stamp.DB)
	r.restarted.follow(r.log[r.snapshotAt:])
	if r.restarted.Log.End() != r.Primary.Log.End() {
		r.t.Fatalf("the log after a snapshot ends at %d, not %d", r.restarted.Log.End(), r.Primary.Log.End())
	}
	r.compare("a snapshot and the log after it", r.restarted, want, sum)

	r.restarted.Clear()
	r.restarted.Load(engine.FromFile, latest)
	r.compare("a snapshot", r.restarted, want, sum)

	r.checkMove()
	r.snapshot, r.log = nil, r.log[:0]
	return want
}

func (r *Rig) checkMove() {
	r.t.Helper()
	file := r.move.Finish()
	r.source.Log.Take()
	r.target.Drop(r.moving)
	r.target.Client().Want("FUNCTION FLUSH", "OK")
	r.target.SetSlots(slots.Full(), slots.Full()) // it is a new shard, and so takes the function libraries
	replayer := r.target.NewReplayer(engine.FromShard, nil)
	r.target.LoadWith(replayer, file)
	r.target.Replay(replayer, r.source.Log.TakeExport())
	r.target.SetSlots(slots.Full(), slots.Set{})
	r.targetReplica.follow(r.target.Log.Take())

	want, sum := r.source.Data(r.moving), r.source.Sum(r.moving)
	r.compare("the target of a move", r.target, want, sum)
	r.compare("the replica of a move's target", r.targetReplica, want, sum)
}

// follow applies a primary's log, which must become this server's own.
func (s *Server) follow(log []byte) {
	s.t.Helper()
	s.Replay(s.NewReplayer(engine.FromPrimary, nil), log)
	if own := s.Log.Take(); !bytes.Equal(own, log) {
		s.t.Fatalf("a replica logged %.300q for %.300q", own, log)
	}
}

func (r *Rig) compare(what string, s *Server, want Data, sum uint64) {
	r.t.Helper()
	s.ReclaimAll()
	if diff := s.Data(slots.Full()).Diff(want, 0); diff != "" {
		r.t.Fatalf("in %s %s", what, diff)
	}
	if s.Sum(slots.Full()) != sum {
		r.t.Fatalf("%s has the same data and another digest", what)
	}
}
