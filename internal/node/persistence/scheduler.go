// Package persistence takes snapshots out of the engine, one at a time and a slice per turn, and puts loaded ones in.
package persistence

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/loop"
	"github.com/slotkv/slotkv/internal/node/persistence/spool"
	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// A snapshot for a file waits with aheadOfDisk unwritten, which a spool keeps in memory. One for a peer waits
	// only while its spool is congested.
	aheadOfDisk = 2 << 20
	// Writes wait while a snapshot's copies take the node past maxmemory by more than both of these.
	overBytes = 16 << 20
	overShare = 8

	// A snapshot whose copies exceed both of these gets hurriedSteps of each turn.
	hurryBytes   = 1 << 20
	hurryShare   = 32 // of the node's memory
	hurriedSteps = 8
)

// ErrCancelled ends a snapshot that is no longer wanted.
var ErrCancelled = errors.New("the snapshot was cancelled")

// A Job asks for a snapshot.
type Job struct {
	Slots slots.Set
	// ForPeer lets the snapshot run ahead of its reader, by spilling to disk.
	ForPeer bool
	// Begin is called at the moment of the snapshot, when the log so far has been passed on.
	Begin func(replication.Stamp)

	out *spool.Spool
}

func (j *Job) isAhead() bool {
	congested, _ := j.out.Congested()
	return congested || !j.ForPeer && j.out.Len() > aheadOfDisk
}

// Seal writes the snapshot as a whole RDB file, and returns when it is complete. It is for a goroutine.
func (j *Job) Seal(w io.Writer) error {
	sealer := rdb.NewSealer(w)
	if err := Drain(sealer, j.out); err != nil {
		return err
	}
	return sealer.Close()
}

// Drain copies a spool to its end.
func Drain(w io.Writer, from *spool.Spool) error {
	for {
		chunk, err := from.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			_, err = w.Write(chunk)
		}
		if err != nil {
			return err
		}
	}
}

// A Scheduler runs jobs in order. Only the loop may use it.
type Scheduler struct {
	env      *loop.Env
	ship     func() replication.History
	queue    []*Job
	running  *Job // nil once cancelled
	snapshot *keyspace.Snapshot
	steps    int64
	stall    spool.Stall
}

// NewScheduler returns a Scheduler that calls ship before each snapshot, to pass the log on and learn its history.
func NewScheduler(env *loop.Env, ship func() replication.History) *Scheduler {
	return &Scheduler{env: env, ship: ship}
}

// Add queues a job, which must be cancelled if its reader gives up.
func (s *Scheduler) Add(j *Job) {
	j.out = spool.New(s.env.Config.Dir, s.env.Config.SpoolLimit)
	s.queue = append(s.queue, j)
}

// Congested reports whether the running snapshot keeps so many copies that writes must wait for it.
func (s *Scheduler) Congested() bool {
	limit := s.env.Config.MaxMemory
	if s.snapshot == nil || limit == 0 {
		return false
	}
	usage := s.env.Engine.Usage()
	return usage.Memory > max(limit, usage.Memory-usage.SnapshotMemory)+max(overBytes, limit/overShare)
}

// Cancel ends a job in whatever state it is.
func (s *Scheduler) Cancel(j *Job) { s.abort(j, ErrCancelled) }

func (s *Scheduler) abort(j *Job, why error) {
	j.out.Abort(why)
	s.queue = slices.DeleteFunc(s.queue, func(other *Job) bool { return other == j })
	if s.running == j {
		s.running = nil
		s.snapshot.Abandon()
	}
}

// Step does a slice of work, and returns how long the next may wait.
func (s *Scheduler) Step() time.Duration {
	if s.snapshot == nil {
		if len(s.queue) == 0 {
			return time.Hour
		}
		j, of := s.queue[0], s.ship()
		s.queue = slices.Delete(s.queue, 0, 1)
		s.running, s.snapshot = j, s.env.Engine.Snapshot(j.Slots, of)
		j.Begin(s.env.Engine.Log.Stamp(of))
	}
	if s.stall.TooLong(s.env.Front.Now, s.running != nil && s.Congested(), s.steps) {
		s.env.Log.Warn("gave up a snapshot, since the disk stands still and its copies of changed data fill the memory")
		s.abort(s.running, fmt.Errorf("%w, since the disk stood still", ErrCancelled))
	}
	steps := 1
	if u := s.env.Engine.Usage(); u.SnapshotMemory > max(hurryBytes, u.Memory/hurryShare) {
		steps = hurriedSteps
	}
	for ; steps > 0 && s.snapshot != nil; steps-- {
		if j := s.running; j != nil && j.isAhead() {
			return time.Millisecond
		}
		s.advance()
	}
	return 0
}

func (s *Scheduler) advance() {
	s.steps++
	chunk, more := s.snapshot.Step()
	if s.running != nil {
		for piece := range slices.Chunk(chunk, bulk.Large) { // The chunk is written over, so the spool must copy.
			s.running.out.Write(piece)
		}
		if !more {
			s.running.out.CloseWrite()
		}
	}
	if !more {
		s.running, s.snapshot = nil, nil
	}
}

// Close ends the running snapshot, so that the engine can be closed.
func (s *Scheduler) Close() {
	if s.snapshot != nil {
		s.snapshot.Close()
	}
}
