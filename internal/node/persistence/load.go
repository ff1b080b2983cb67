package persistence

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/aof"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/pkg/replication"
)

// LoadHooks are called on the loop around the loading of data.
type LoadHooks struct {
	// Before may refuse, and otherwise must stop whatever uses the present data.
	Before func() error
	// After gets the position of the data that the engine now holds, before the AOF goes on from there.
	After func(replication.Stamp)
}

// loading is one replacement of the engine's data, as its goroutine sees it.
type loading struct {
	*Store
	hooks  LoadHooks
	cfg    config.Config
	log    *aof.Log
	loader *Loader
	since  time.Time
}

func (s *Store) beginLoading(hooks LoadHooks) (*loading, error) {
	l := &loading{Store: s, hooks: hooks, since: time.Now()}
	var stopped <-chan struct{}
	err := s.mailbox.Call(func() error {
		if err := hooks.Before(); err != nil {
			return err
		}
		s.Loading, stopped = true, s.cancel()
		s.engine.Clear()
		l.cfg, l.log = *s.config, s.aof
		l.loader = NewLoader(s.mailbox, s.engine.NewReplayer(engine.FromFile, nil))
		return nil
	})
	if err != nil {
		return nil, err
	}
	<-stopped
	return l, nil
}

func (l *loading) end(at replication.Stamp, open func() error) error {
	return l.mailbox.Call(func() error {
		if at.DB >= config.MaxDatabases {
			return fmt.Errorf("the log has selected database %d, and there are only %d", at.DB, config.MaxDatabases)
		}
		usage := l.engine.Usage()
		l.LoadedKeys = usage.Keys
		l.logger.Info("data loaded", "keys", usage.Keys, "took", time.Since(l.since).Round(time.Millisecond))
		if err := open(); err != nil {
			return err
		}
		l.Loading = false
		l.savedAt = usage.Changes
		l.savedTo = 0
		l.Poll()
		l.hooks.After(at)
		return nil
	})
}

// Load replaces the engine's data with what is on disk: the newer of the AOF and the dump.
// It is for a goroutine, and the node cannot go on after an error.
func (s *Store) Load(hooks LoadHooks) error {
	l, err := s.beginLoading(hooks)
	if err != nil {
		return err
	}
	if l.log != nil {
		if err := s.mailbox.Call(s.StopAOF); err != nil {
			return err
		}
	}
	at, logged, err := l.loadNewest()
	if err != nil {
		return err
	}
	return l.end(at, func() (err error) {
		switch {
		case l.cfg.AppendOnly && logged:
			s.aof, err = aof.Open(s.options(&l.cfg), at)
		case l.cfg.AppendOnly:
			err = s.StartAOF(at)
		}
		return err
	})
}

// loadNewest returns where the loaded data stands, and whether an AOF now holds it.
func (l *loading) loadNewest() (at replication.Stamp, logged bool, err error) {
	chosen, err := l.newest()
	if err != nil {
		return at, false, err
	}
	if chosen == useAOF {
		at, err = l.loadAOF()
		return at, true, err
	}
	path := dumpPath(&l.cfg)
	at, err = l.decodeFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return at, false, nil
	}
	if err == nil {
		err = l.retireAOF(chosen)
	}
	if err == nil && l.cfg.AppendOnly {
		err = l.seedAOF(path, at)
	}
	if err != nil {
		return at, false, fmt.Errorf("loading %s: %w", path, err)
	}
	return at, l.cfg.AppendOnly, nil
}

func (l *loading) loadAOF() (replication.Stamp, error) {
	if !l.cfg.AppendOnly {
		l.logger.Warn("appendonly is no, but the AOF has the newest data: loading it")
	}
	options := l.options(&l.cfg)
	options.Applied = l.loader.Finish
	options.InParts = true
	at, _, err := aof.Load(options, l.loader.Emit, func(text string) { l.logger.Warn(text) })
	if err = cmp.Or(err, l.loader.Finish()); err != nil {
		return at, fmt.Errorf("loading the AOF: %w", err)
	}
	return at, nil
}

// retireAOF takes away an AOF that is older than the dump, so that no later start has to compare them.
func (l *loading) retireAOF(chosen choice) error {
	if chosen == useDump {
		return aof.Remove(l.options(&l.cfg))
	}
	aside, err := aof.SetAside(l.options(&l.cfg))
	if err == nil {
		l.logger.Warn("the snapshot is newer than the AOF, and was loaded; the AOF is set aside until you delete it", "folder", aside)
	}
	return err
}

// seedAOF makes a copy of the dump the base of a new AOF, so that the first write already survives a crash.
func (l *loading) seedAOF(path string, at replication.Stamp) error {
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

func (l *loading) decodeFile(path string) (replication.Stamp, error) {
	file, err := os.Open(path)
	if err != nil {
		return replication.Stamp{}, err
	}
	defer func() { _ = file.Close() }()
	in := bufio.NewReaderSize(file, rdb.ReadSize)
	at, err := rdb.Load(in, l.loader.Emit)
	if next, _ := in.Peek(1); err == nil && (string(next) == "*" || string(next) == "#") {
		err = fmt.Errorf("commands follow the snapshot, so it is an AOF: name it %s", l.cfg.AppendFilename)
	}
	return at, cmp.Or(err, l.loader.Finish())
}

// ErrEmptied says that Replace has failed after it had discarded the engine's data. Reload must follow.
var ErrEmptied = errors.New("the new data could not be loaded")

// reloadPause is the time between tries of Reload.
const reloadPause = 100 * time.Millisecond

// Reload is Load for a node that is running. It outlasts the fault of the disk that may have made it necessary.
func (s *Store) Reload(hooks LoadHooks) error {
	for first := true; ; first = false {
		err := s.Load(hooks)
		if _, ofDisk := errors.AsType[syscall.Errno](err); !ofDisk {
			return err
		}
		if first {
			s.logger.Error("the data cannot be loaded again; trying until it can", "error", err)
		}
		time.Sleep(reloadPause)
	}
}

// Replace makes a snapshot, which stands at the given position, the node's data in memory and on disk. The old
// data stays until the snapshot has arrived whole in dir. It is for a goroutine.
func (s *Store) Replace(dir string, snapshot io.Reader, at replication.Stamp, hooks LoadHooks) error {
	temp, err := s.disk.CreateTemp(dir)
	if err != nil {
		return err
	}
	defer temp.Discard()
	tee := io.TeeReader(snapshot, temp)
	own, err := rdb.Skim(tee)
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
	if _, err = l.decodeFile(temp.Name()); err == nil && at.DB < config.MaxDatabases {
		err = l.install(temp, at)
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

// install makes a primary's snapshot all that the folder holds. A file that stayed would be of a history
// that has ended, perhaps at a higher offset, and could pass for the newer.
func (l *loading) install(snapshot *datadir.Temp, at replication.Stamp) error {
	var stale error
	if l.log != nil {
		if err := l.log.Install(snapshot.Name(), at); err != nil {
			return err
		}
		stale = l.disk.FS().Remove(dumpPath(&l.cfg))
	} else {
		if err := snapshot.Commit(dumpPath(&l.cfg)); err != nil { // The old files are only older than they would be anyway.
			l.logger.Warn("the primary's data cannot be kept as the dump", "error", err)
			return nil
		}
		stale = aof.Remove(l.options(&l.cfg))
	}
	if stale != nil && !errors.Is(stale, fs.ErrNotExist) {
		l.logger.Warn("a file from before the full resync cannot be removed", "error", stale)
	}
	return nil
}
