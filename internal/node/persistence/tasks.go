package persistence

import (
	"cmp"
	"errors"
	"time"

	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// retryAfter is how long the rules wait after a save or rewrite has failed.
const retryAfter = 5 * time.Second

// A task writes a snapshot to a file. One runs at a time.
type task struct {
	job     SnapshotJob
	stopped chan struct{} // closed once it will not touch the disk again
	begun   bool
	end     func(error)
}

// start queues a task. At the moment of its snapshot, begin returns what its goroutine must do.
func (s *Store) start(begin func(*SnapshotJob, replication.Stamp) func() error, end func(error)) {
	t := &task{stopped: make(chan struct{}), end: end}
	t.job = SnapshotJob{Slots: slots.Full(), Begin: func(at replication.Stamp) {
		t.begun = true
		write := begin(&t.job, at)
		go func() {
			err := write()
			close(t.stopped)
			s.mailbox.Post(func() { s.finish(t, err) })
		}()
	}}
	s.task = t
	s.snapshots.Add(&t.job)
}

func (s *Store) finish(t *task, err error) {
	if s.task != t {
		return
	}
	s.task = nil
	s.snapshots.Cancel(&t.job)
	if err != nil && !errors.Is(err, ErrCancelled) {
		s.lastFailed = time.Now()
	}
	t.end(err)
}

// cancel ends the task, if there is one. The channel is closed once it has left the disk alone.
func (s *Store) cancel() <-chan struct{} {
	t := cmp.Or(s.task, &task{stopped: make(chan struct{})})
	if !t.begun {
		close(t.stopped)
	}
	s.finish(t, ErrCancelled)
	return t.stopped
}

// Save writes the dump as soon as no other task runs, and then calls done.
func (s *Store) Save(done func(error)) {
	s.saveWanted = append(s.saveWanted, done)
	s.next()
}

// Rewrite rewrites the AOF, which must be on, as soon as no other task runs.
func (s *Store) Rewrite() {
	s.RewriteWanted = true
	s.next()
}

// compactionPause is the most that an automatic snapshot waits after the last, for a compaction that has stood still meanwhile.
const compactionPause = 5 * time.Second

// Tick applies the rules that start saves and rewrites.
func (s *Store) Tick(now time.Time) {
	if s.task != nil || s.Loading {
		s.busyAt = now
		return
	}
	yields := now.Sub(s.busyAt) < compactionPause && s.engine.CompactionIsBehind()
	if cfg := s.config; now.Sub(s.lastFailed) > retryAfter && !yields {
		for _, rule := range cfg.Save {
			if s.saveWanted == nil && now.Sub(s.LastSave) > rule.After && s.Unsaved() >= rule.Changes {
				s.saveWanted = []func(error){func(error) {}}
			}
		}
		size, base := s.Progress.Size, max(s.Progress.BaseSize, 1)
		grown := cfg.AOFRewritePercent > 0 && size > cfg.AOFRewriteMinSize && (size-base)*100/base >= int64(cfg.AOFRewritePercent)
		s.RewriteWanted = s.RewriteWanted || s.aof != nil && (grown || s.Incomplete)
	}
	s.next()
}

func (s *Store) next() {
	switch {
	case s.task != nil || s.Loading:
	case s.RewriteWanted:
		s.startRewrite()
	case s.saveWanted != nil:
		s.startSave()
	}
}

func (s *Store) startSave() {
	dir, path, waiting := s.config.Dir, dumpPath(s.config), s.saveWanted
	var changes int64
	var offset replication.Offset
	s.SaveSince = time.Now()
	s.saveWanted = nil
	s.start(func(job *SnapshotJob, at replication.Stamp) func() error {
		changes, offset = s.engine.Usage().Changes, at.Offset
		return func() error {
			temp, err := s.disk.CreateTemp(dir)
			if err != nil {
				return err
			}
			defer temp.Discard()
			if err := job.Seal(temp); err != nil {
				return err
			}
			return temp.Commit(path)
		}
	}, func(err error) {
		if s.report("save", err, &s.SaveSince, &s.SaveTook, &s.SaveErr) {
			s.savedAt, s.savedTo, s.LastSave = changes, offset, time.Now()
			s.Saves++
		}
		for _, done := range waiting {
			done(err)
		}
	})
}

func (s *Store) startRewrite() {
	s.RewriteSince = time.Now()
	s.RewriteWanted = false
	s.start(func(job *SnapshotJob, at replication.Stamp) func() error {
		rewrite := s.aof.BeginRewrite(at)
		return func() error {
			if err := job.Seal(rewrite); err != nil {
				rewrite.Abort()
				return err
			}
			return rewrite.Commit()
		}
	}, func(err error) {
		if s.report("AOF rewrite", err, &s.RewriteSince, &s.RewriteTook, &s.RewriteErr) {
			s.Incomplete = false
			s.Rewrites++
			s.FailedRewrites = 0
			s.Poll()
		} else if !errors.Is(err, ErrCancelled) {
			s.FailedRewrites++
		}
	})
}

// report records how a task has ended, and reports whether well.
func (s *Store) report(what string, err error, since *time.Time, took *time.Duration, outcome *error) bool {
	elapsed := time.Since(*since)
	*since = time.Time{}
	if errors.Is(err, ErrCancelled) {
		return false
	}
	*took, *outcome = elapsed, err
	if err != nil {
		s.logger.Error(what+" failed", "error", err)
	} else {
		s.logger.Info(what+" done", "took", elapsed.Round(time.Millisecond))
	}
	return err == nil
}
