package store

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/slotkv/slotkv/internal/aof"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/cuts"
	"github.com/slotkv/slotkv/internal/history"
	"github.com/slotkv/slotkv/internal/rdb"
	"github.com/slotkv/slotkv/pkg/engine"
)

// Hooks are called on the loop around the loading of data.
type Hooks struct {
	// Before may refuse, and otherwise must stop whatever uses the present data.
	Before func() error
	// After gets the position of the data that the engine now holds, before the AOF goes on from there.
	After func(history.Stamp)
}

// loading is one replacement of the engine's data, as its goroutine sees it.
type loading struct {
	*Store
	hooks  Hooks
	cfg    config.Config
	log    *aof.Log
	loader *cuts.Loader
	since  time.Time
}

func (s *Store) beginLoading(hooks Hooks) (*loading, error) {
	l := &loading{Store: s, hooks: hooks, since: time.Now()}
	var stopped <-chan struct{}
	err := s.env.Mailbox.Call(func() error {
		if err := hooks.Before(); err != nil {
			return err
		}
		s.Loading, stopped = true, s.cancel()
		s.env.Engine.Clear()
		l.cfg, l.log = *s.env.Config, s.aof
		l.loader = cuts.NewLoader(s.env.Mailbox, s.env.Engine.NewReplayer(engine.FromFile, nil))
		return nil
	})
	if err != nil {
		return nil, err
	}
	<-stopped
	return l, nil
}

func (l *loading) end(at history.Stamp, open func() error) error {
	return l.env.Mailbox.Call(func() error {
		if at.DB >= l.cfg.Databases {
			return fmt.Errorf("the log has selected database %d, and there are only %d", at.DB, l.cfg.Databases)
		}
		usage := l.env.Engine.Usage()
		l.env.Log.Info("data loaded", "keys", usage.Keys, "took", time.Since(l.since).Round(time.Millisecond))
		if err := open(); err != nil {
			return err
		}
		l.Loading, l.savedAt = false, usage.Changes
		l.Poll()
		l.hooks.After(at)
		return nil
	})
}

// Load replaces the engine's data with what is on disk: the AOF if it is on and exists, else the dump.
// It is for a goroutine, and the node cannot go on after an error.
func (s *Store) Load(hooks Hooks) error {
	l, err := s.beginLoading(hooks)
	if err != nil {
		return err
	}
	if l.log != nil {
		if err := s.env.Mailbox.Call(s.StopAOF); err != nil {
			return err
		}
	}
	var at history.Stamp
	var found bool
	if l.cfg.AppendOnly {
		at, found, err = aof.Load(s.options(&l.cfg), l.loader.Emit, func(text string) { s.env.Log.Warn(text) })
		if err = cmp.Or(err, l.loader.Finish()); err != nil {
			return fmt.Errorf("loading the AOF: %w", err)
		}
	}
	if !found {
		path := dumpPath(&l.cfg)
		if at, err = l.decodeFile(path); err == nil && l.cfg.AppendOnly {
			found, err = true, l.seedAOF(path, at)
		} else if errors.Is(err, fs.ErrNotExist) {
			err = nil
		}
		if err != nil {
			return fmt.Errorf("loading %s: %w", path, err)
		}
	}
	return l.end(at, func() (err error) {
		if found {
			s.aof, err = aof.Open(s.options(&l.cfg), at)
		} else if l.cfg.AppendOnly {
			err = s.StartAOF(at)
		}
		return err
	})
}

// seedAOF makes a copy of the dump the base of a new AOF, so that the first write already survives a crash.
func (l *loading) seedAOF(path string, at history.Stamp) error {
	dump, err := os.Open(path)
	if err != nil {
		return err
	}
	defer dump.Close()
	log, err := aof.Create(l.options(&l.cfg), at, false)
	if err != nil {
		return err
	}
	base := log.BeginRewrite(at)
	defer base.Abort()
	if _, err = io.Copy(base, dump); err == nil {
		err = base.Commit()
	}
	return errors.Join(err, log.Close())
}

func (l *loading) decodeFile(path string) (history.Stamp, error) {
	file, err := os.Open(path)
	if err != nil {
		return history.Stamp{}, err
	}
	defer func() { _ = file.Close() }()
	at, err := rdb.Decode(file, l.loader.Emit)
	return at, cmp.Or(err, l.loader.Finish())
}

// ErrEmptied says that Replace has failed after it had discarded the engine's data. Reload must follow.
var ErrEmptied = errors.New("the new data could not be loaded")

// reloadPause is the time between tries of Reload.
const reloadPause = 100 * time.Millisecond

// Reload is Load for a node that is running. It outlasts the fault of the disk that may have made it necessary.
func (s *Store) Reload(hooks Hooks) error {
	for first := true; ; first = false {
		err := s.Load(hooks)
		if _, ofDisk := errors.AsType[syscall.Errno](err); !ofDisk {
			return err
		}
		if first {
			s.env.Log.Error("the data cannot be loaded again; trying until it can", "error", err)
		}
		time.Sleep(reloadPause)
	}
}

// Replace makes a cut, which stands at the given position, the node's data in memory and on disk. The old
// data stays until the cut has arrived whole in dir. It is for a goroutine.
func (s *Store) Replace(dir string, cut io.Reader, at history.Stamp, hooks Hooks) error {
	temp, err := s.env.Disk.CreateTemp(dir)
	if err != nil {
		return err
	}
	defer temp.Discard()
	tee := io.TeeReader(cut, temp)
	own, err := rdb.Verify(tee)
	if err != nil {
		return err
	}
	if own.ID == "" { // Redis says only in the file which database its log has selected.
		at.DB = own.DB
	}
	if _, err := io.Copy(io.Discard, tee); err != nil {
		return err
	}
	if err := temp.Sync(); err != nil {
		return err
	}
	l, err := s.beginLoading(hooks)
	if err != nil {
		return err
	}
	if _, err = l.decodeFile(temp.Name()); err == nil && at.DB < l.cfg.Databases {
		if l.log != nil {
			err = l.log.Install(temp.Name(), at)
		} else if err := temp.Commit(dumpPath(&l.cfg)); err != nil { // The old dump is only older than it would be anyway.
			s.env.Log.Warn("the primary's data cannot be kept as the dump", "error", err)
		}
	}
	if err == nil {
		err = l.end(at, func() error {
			s.Incomplete, s.RewriteWanted = false, false
			return nil
		})
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrEmptied, err)
	}
	return nil
}
