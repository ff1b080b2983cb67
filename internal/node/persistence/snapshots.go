package persistence

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/node/persistence/spool"
	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// A snapshot for a file waits with aheadOfDisk unwritten, which a spool keeps in memory. So does one for a peer,
	// since spilling what only waits for the compressor would be waste. But once a write to the peer has taken
	// slowWrite, it waits only while its spool is congested.
	aheadOfDisk = 2 << 20
	slowWrite   = 5 * time.Millisecond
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

// A SnapshotJob asks for a snapshot.
type SnapshotJob struct {
	Slots slots.Set
	// ForPeer lets the snapshot run ahead of its reader, by spilling to disk.
	ForPeer bool
	// Begin is called at the moment of the snapshot, when the log so far has been passed on.
	Begin func(replication.Stamp)

	out     *spool.Spool
	indexer *rdb.Indexer // nil unless the file is to be compressed
	sink    watchedWriter
}

// A watchedWriter lets the loop see how long a goroutine's write has taken so far.
type watchedWriter struct {
	io.Writer
	since atomic.Pointer[time.Time]
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.since.Store(new(time.Now()))
	defer w.since.Store(nil)
	return w.Writer.Write(p)
}

func (w *watchedWriter) isSlow() bool {
	since := w.since.Load()
	return since != nil && time.Since(*since) > slowWrite
}

// isAhead reports whether the snapshot should wait for its reader. One for a peer spills if it is in a hurry.
func (j *SnapshotJob) isAhead(hurried bool) bool {
	congested, _ := j.out.Congested()
	spills := j.ForPeer && (hurried || j.sink.isSlow())
	return congested || !spills && j.out.Len() > aheadOfDisk
}

// Seal writes the snapshot as a whole RDB file, and returns when it is complete. It is for a goroutine.
func (j *SnapshotJob) Seal(w io.Writer) error {
	j.sink.Writer = w
	sealer := rdb.NewSealer(&j.sink)
	var err error
	if j.indexer != nil {
		err = rdb.Compress(sealer, j.out.Next)
	} else {
		err = Drain(sealer, j.out)
	}
	if err != nil {
		return err
	}
	return sealer.Close()
}

func (j *SnapshotJob) add(chunk []byte, long []rdb.Span) {
	if j.indexer != nil {
		j.indexer.Add(chunk, long, j.write)
	} else {
		j.write(chunk)
	}
}

func (j *SnapshotJob) write(p []byte) {
	for piece := range slices.Chunk(p, bulk.Large) { // p is written over, so the spool must copy.
		j.out.Write(piece)
	}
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

// A Snapshotter runs jobs in order. Only the loop may use it.
type Snapshotter struct {
	engine  *engine.Engine
	config  *config.Config
	logger  *slog.Logger
	shipper *Shipper

	queue    []*SnapshotJob
	running  *SnapshotJob // nil once cancelled
	snapshot *keyspace.Snapshot
	steps    int64
	stall    spool.Stall
	sprawl   sprawl
}

// Add queues a job, which must be cancelled if its reader gives up.
func (s *Snapshotter) Add(j *SnapshotJob) {
	j.out = spool.New(s.config.Dir, s.config.SpoolLimit)
	if s.config.RDBCompression {
		j.indexer = new(rdb.Indexer)
	}
	s.queue = append(s.queue, j)
}

// Congested reports whether the running snapshot costs so much memory that writes must wait for it.
func (s *Snapshotter) Congested() bool {
	limit := s.config.MaxMemory
	if s.snapshot == nil || limit == 0 {
		return false
	}
	usage := s.engine.Usage()
	return s.sprawl.owed > 0 || usage.Memory > max(limit, usage.Memory-usage.SnapshotMemory)+overdraft(limit)
}

func overdraft(limit int64) int64 { return max(overBytes, limit/overShare) }

// Cancel ends a job in whatever state it is.
func (s *Snapshotter) Cancel(j *SnapshotJob) { s.abort(j, ErrCancelled) }

func (s *Snapshotter) abort(j *SnapshotJob, why error) {
	j.out.Abort(why)
	s.queue = slices.DeleteFunc(s.queue, func(other *SnapshotJob) bool { return other == j })
	if s.running == j {
		s.running = nil
		s.snapshot.Abandon()
	}
}

// Step does a slice of work, and returns how long the next may wait.
func (s *Snapshotter) Step(now time.Time) time.Duration {
	if s.snapshot == nil {
		if len(s.queue) == 0 {
			return time.Hour
		}
		j, of := s.queue[0], s.shipper.Ship().History
		s.queue = slices.Delete(s.queue, 0, 1)
		s.running, s.snapshot = j, s.engine.Snapshot(j.Slots, of)
		if j.indexer != nil {
			s.snapshot.NoteLong()
		}
		s.sprawl = sprawl{data: s.engine.Usage().Memory, peak: s.engine.Footprint()}
		j.Begin(s.engine.Log.Stamp(of))
	}
	s.sprawl.reach(s.engine.Footprint(), s.config.MaxMemory)
	if s.stall.TooLong(now, s.running != nil && s.Congested(), s.steps) {
		s.logger.Warn("gave up a snapshot, since the disk stands still and its copies of changed data fill the memory")
		s.abort(s.running, fmt.Errorf("%w, since the disk stood still", ErrCancelled))
	}
	steps, u := 1, s.engine.Usage()
	hurried := s.sprawl.owed > 0 || u.SnapshotMemory > max(hurryBytes, u.Memory/hurryShare)
	if hurried {
		steps = hurriedSteps
	}
	for ; steps > 0 && s.snapshot != nil; steps-- {
		if j := s.running; j != nil && j.isAhead(hurried) {
			return time.Millisecond
		}
		s.advance()
	}
	return 0
}

func (s *Snapshotter) advance() {
	s.steps++
	chunk, more := s.snapshot.Step()
	s.sprawl.pay(len(chunk))
	if s.running != nil {
		s.running.add(chunk, s.snapshot.Long())
		if !more {
			s.running.out.CloseWrite()
		}
	}
	if !more {
		s.running, s.snapshot = nil, nil
	}
}

// Close ends the running snapshot, so that the engine can be closed.
func (s *Snapshotter) Close() {
	if s.snapshot != nil {
		s.snapshot.Close()
	}
}
