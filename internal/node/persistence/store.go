package persistence

import (
	"log/slog"
	"math"
	"path/filepath"
	"runtime"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/aof"
	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	// maxQueued is how many bytes may wait for the AOF's writer before writes do.
	maxQueued = 16 << 20
	// maxStaged is the most that the loop writes itself. Copying more would take longer than waking the writer.
	maxStaged = 128 << 10
)

// A Store is a node's dump and AOF. Only the loop may use it, but for the methods that say otherwise.
type Store struct {
	Status
	// Progress is the AOF's, as of the last Poll.
	Progress aof.Progress

	engine    *engine.Engine
	config    *config.Config
	mailbox   *netpoll.Mailbox
	disk      datadir.Disk
	logger    *slog.Logger
	snapshots *Snapshotter
	shipper   *Shipper
	aof       *aof.Log // nil while appendonly is off
	woken     bool     // its writer was idle at an Append since the last Expedite
	staging   bool     // Append is within Stage

	syncsAlways bool

	task       *task
	savedAt    int64 // the engine's count of changes at the last save
	savedTo    replication.Offset
	lastFailed time.Time
	busyAt     time.Time // the last Tick that found a task running
	saveWanted []func(error)
}

// A Status is what INFO tells of a Store.
type Status struct {
	Loading                   bool
	LastSave                  time.Time
	Saves, Rewrites           int64
	FailedRewrites            int64 // since the last that succeeded
	LoadedKeys                int64 // by the last load
	SaveErr, RewriteErr       error // of the last try
	SaveTook, RewriteTook     time.Duration
	SaveSince, RewriteSince   time.Time // zero unless one is running
	RewriteWanted, Incomplete bool      // an incomplete AOF lacks its first rewrite
}

// StoreOptions are what a Store works with.
type StoreOptions struct {
	Engine  *engine.Engine
	Config  *config.Config // read whenever an option is needed
	Shipper *Shipper
	Mailbox *netpoll.Mailbox
	Disk    datadir.Disk
	Logger  *slog.Logger
}

// NewStore returns a Store that has loaded nothing, and makes it a sink of the log.
func NewStore(o StoreOptions) *Store {
	s := &Store{
		Status: Status{Loading: true, LastSave: time.Now(), SaveTook: -time.Second, RewriteTook: -time.Second},
		engine: o.Engine, config: o.Config, shipper: o.Shipper, snapshots: o.Shipper.Snapshots, mailbox: o.Mailbox, disk: o.Disk, logger: o.Logger,
	}
	o.Shipper.AddSink(s)
	return s
}

func dumpPath(cfg *config.Config) string { return filepath.Join(cfg.Dir, cfg.DBFilename) }

func (s *Store) options(cfg *config.Config) aof.Options {
	return aof.Options{
		Dir: filepath.Join(cfg.Dir, cfg.AppendDirname), Name: cfg.AppendFilename,
		Fsync: policy(cfg), Disk: s.disk, Notify: s.mailbox.Wake,
	}
}

func policy(cfg *config.Config) aof.Policy {
	return map[config.AppendFsync]aof.Policy{config.FsyncEverysec: aof.Everysec, config.FsyncAlways: aof.Always, config.FsyncNo: aof.No}[cfg.AppendFsync]
}

// Logs reports whether the AOF is on.
func (s *Store) Logs() bool { return s.aof != nil }

// Append adds records, which end at the given offset, to the AOF.
func (s *Store) Append(records []byte, end replication.Offset) {
	switch {
	case s.aof == nil:
	case s.staging:
		s.aof.Stage(records, end)
	default:
		s.aof.Append(records, end)
		s.woken = s.woken || s.Safe() == end-replication.Offset(len(records))
	}
}

// Stageable reports whether the new log needs only one small write to the AOF, whose writer is idle.
func (s *Store) Stageable() bool {
	if s.aof == nil || s.waitsForSync() || s.Progress.Queued > 0 || s.Progress.Err != nil {
		return false
	}
	size := s.engine.Log.End() - s.engine.Log.Taken()
	return size > 0 && size <= maxStaged
}

// Stage ships a log that is Stageable, without waking the AOF's writer. The caller must call the result's WriteStaged.
func (s *Store) Stage() *aof.Log {
	s.staging = true
	s.shipper.Ship()
	s.staging = false
	return s.aof
}

// Congested reports whether so much waits for the AOF that nothing should be added.
func (s *Store) Congested() bool { return s.Progress.Queued > maxQueued }

// Expedite lends the loop's thread to the AOF's writer, if Append has just woken that. Go would take 100 µs
// to find it another, ten times as long as a write. If the disk is slow, it is the loop that moves on to another.
func (s *Store) Expedite() {
	if s.woken {
		s.woken = false
		runtime.Gosched()
	}
}

// SetHistory says that the log goes on in another history.
func (s *Store) SetHistory(at replication.Stamp) {
	if s.aof != nil {
		s.aof.SetHistory(at)
	}
}

// RequestSync has what was appended synced now, whatever appendfsync says.
func (s *Store) RequestSync() {
	if s.aof != nil {
		s.aof.RequestSync()
	}
}

// Poll refreshes Progress.
func (s *Store) Poll() {
	if s.aof == nil {
		s.Progress = aof.Progress{Written: math.MaxInt64, Synced: math.MaxInt64}
		return
	}
	was := s.Progress.Err
	s.Progress = s.aof.Progress()
	if s.Progress.Err != nil && was == nil {
		s.logger.Error("the AOF cannot be written; writes are refused until it can", "error", s.Progress.Err)
	} else if s.Progress.Err == nil && was != nil {
		s.logger.Info("the AOF can be written again")
	}
}

// Safe returns how much of the log is as far on its way to the disk as a reply requires.
func (s *Store) Safe() replication.Offset {
	if s.waitsForSync() {
		return s.Progress.Synced
	}
	return s.Progress.Written
}

func (s *Store) waitsForSync() bool {
	return s.syncsAlways || s.config.AppendFsync == config.FsyncAlways
}

// Unsaved returns the number of changes since the last save.
func (s *Store) Unsaved() int64 { return s.engine.Usage().Changes - s.savedAt }

// Saving reports whether a save runs or waits for its turn.
func (s *Store) Saving() bool { return !s.SaveSince.IsZero() || s.saveWanted != nil }

// Configure passes on a change of appendfsync.
func (s *Store) Configure() {
	switch {
	case s.aof == nil:
	case s.syncsAlways:
		s.aof.SetFsync(aof.Always)
	default:
		s.aof.SetFsync(policy(s.config))
	}
}

// StartAOF starts a new AOF. The log must have been passed on up to at.
func (s *Store) StartAOF(at replication.Stamp) (err error) {
	defer s.Poll()
	usage := s.engine.Usage()
	empty := usage.Keys == 0 && usage.Libraries == 0
	s.aof, err = aof.Create(s.options(s.config), at, empty)
	if err == nil && !empty {
		s.RewriteWanted, s.Incomplete = true, true
	}
	return err
}

// StopAOF flushes and closes the AOF, if it is on.
func (s *Store) StopAOF() error {
	defer s.Poll()
	if s.aof == nil {
		return nil
	}
	if !s.RewriteSince.IsZero() {
		<-s.cancel()
	}
	log := s.aof
	s.aof = nil
	s.RewriteWanted = false
	s.Incomplete = false
	return log.Close()
}

// Close gives up a running save or rewrite, and flushes the AOF.
func (s *Store) Close() error {
	<-s.cancel()
	return s.StopAOF()
}

// Saved returns the offset of the last snapshot of the present data that this run has written, or 0.
func (s *Store) Saved() replication.Offset { return s.savedTo }

// Persist has the log so far put on the disk for good: it syncs the AOF or, without one, saves.
func (s *Store) Persist() {
	if s.Logs() {
		s.RequestSync()
	} else {
		s.Save(func(error) {})
	}
}

// KeepsFiles reports whether a restart would find any of the data.
func (s *Store) KeepsFiles() bool { return s.Logs() || len(s.config.Save) > 0 || s.Saves > 0 }

// SyncAlways makes the AOF sync each write whatever appendfsync says, or with false heed that again.
func (s *Store) SyncAlways(on bool) {
	if on != s.syncsAlways {
		s.syncsAlways = on
		s.Configure()
	}
}
