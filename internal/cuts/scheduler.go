// Package cuts takes cuts out of the engine, one at a time and a slice per turn, and puts loaded ones in.
package cuts

import (
	"errors"
	"io"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/history"
	"github.com/slotkv/slotkv/internal/loop"
	"github.com/slotkv/slotkv/internal/rdb"
	"github.com/slotkv/slotkv/internal/spool"
	"github.com/slotkv/slotkv/pkg/engine"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	aheadOfDisk = 2 << 20  // a cut for a file waits with this much unwritten, which a spool keeps in memory
	aheadOfPeer = 32 << 20 // one for a peer waits only if this much has been neither sent nor spilt

	// A cut whose copies exceed both of these gets hurriedSteps of each turn.
	hurryBytes   = 1 << 20
	hurryShare   = 32 // of the node's memory
	hurriedSteps = 8
)

// ErrCancelled ends a cut that is no longer wanted.
var ErrCancelled = errors.New("the cut was cancelled")

// A Job asks for a cut.
type Job struct {
	Slots slots.Set
	// ForPeer lets the cut run ahead of its reader, by spilling to disk.
	ForPeer bool
	// Begin is called at the moment of the cut, when the log so far has been passed on.
	Begin func(history.Stamp)

	out *spool.Spool
}

// Seal writes the cut as a whole RDB file, and returns when it is complete. It is for a goroutine.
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
	env     *loop.Env
	ship    func() history.History
	queue   []*Job
	running *Job // nil once cancelled
	cut     *engine.Cut
}

// NewScheduler returns a Scheduler that calls ship before each cut, to pass the log on and learn its history.
func NewScheduler(env *loop.Env, ship func() history.History) *Scheduler {
	return &Scheduler{env: env, ship: ship}
}

// Add queues a job, which must be cancelled if its reader gives up.
func (s *Scheduler) Add(j *Job) {
	j.out = spool.New(s.env.Config.Dir, s.env.Config.SpoolLimit)
	s.queue = append(s.queue, j)
}

// Cancel ends a job in whatever state it is.
func (s *Scheduler) Cancel(j *Job) {
	j.out.Abort(ErrCancelled)
	s.queue = slices.DeleteFunc(s.queue, func(other *Job) bool { return other == j })
	if s.running == j {
		s.running = nil
		s.cut.Abandon()
	}
}

// Step does a slice of work, and returns how long the next may wait.
func (s *Scheduler) Step() time.Duration {
	if s.cut == nil {
		if len(s.queue) == 0 {
			return time.Hour
		}
		j, of := s.queue[0], s.ship()
		s.queue = slices.Delete(s.queue, 0, 1)
		s.running, s.cut = j, s.env.Engine.Cut(j.Slots, of)
		j.Begin(s.env.Engine.Log.Stamp(of))
	}
	steps := 1
	if u := s.env.Engine.Usage(); u.CutMemory > max(hurryBytes, u.Memory/hurryShare) {
		steps = hurriedSteps
	}
	for ; steps > 0 && s.cut != nil; steps-- {
		if j := s.running; j != nil && (j.out.Unspilled() > aheadOfPeer || !j.ForPeer && j.out.Len() > aheadOfDisk) {
			return time.Millisecond
		}
		s.advance()
	}
	return 0
}

func (s *Scheduler) advance() {
	chunk, more := s.cut.Step()
	if s.running != nil {
		if s.running.out.Write(chunk); !more {
			s.running.out.CloseWrite()
		}
	}
	if !more {
		s.running, s.cut = nil, nil
	}
}

// Close ends the running cut, so that the engine can be closed.
func (s *Scheduler) Close() {
	if s.cut != nil {
		s.cut.Close()
	}
}
