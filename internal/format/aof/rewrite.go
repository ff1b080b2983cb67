package aof

import (
	"cmp"
	"errors"
	"slices"

	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/pkg/replication"
)

// syncBaseEvery keeps a base from piling up unsynced, which would stall the syncs of the log.
const syncBaseEvery = 16 << 20

var errOvertaken = errors.New("the AOF was replaced or closed meanwhile")

// A Rewrite receives a new base, as a sealed RDB. One goroutine, which may be any, must end it with
// Commit or Abort. Until Commit has succeeded the old files hold everything.
type Rewrite struct {
	log      *Log
	temp     *datadir.Temp
	unsynced int

	// Under the Log's writing lock.
	first    part // of the files that follow the new base
	splitErr error
	dropped  bool
}

// BeginRewrite starts a base for the data at the end of the log.
func (l *Log) BeginRewrite(at replication.Stamp) *Rewrite {
	r := &Rewrite{log: l}
	l.enqueue(entry{at: at, rewrite: r})
	return r
}

// split has the log go on in a new file. If that fails the rewrite does, and the log stays where it is.
func (r *Rewrite) split(at replication.Stamp) {
	if r.dropped {
		return
	}
	l := r.log
	l.syncing.Lock()
	defer l.syncing.Unlock()
	// Only the last file may have a torn end.
	r.splitErr = l.sync()
	if r.splitErr == nil {
		r.splitErr = l.rotate(at)
	}
	if r.splitErr == nil {
		r.first = l.parts[len(l.parts)-1]
	}
}

// Write adds to the base.
func (r *Rewrite) Write(p []byte) (n int, err error) {
	defer func() { r.note(err) }()
	if r.temp == nil {
		r.temp, err = r.log.options.Disk.CreateTemp(r.log.options.Dir)
		if err != nil {
			return 0, err
		}
	}
	n, err = r.temp.Write(p)
	r.unsynced += n
	if err == nil && r.unsynced >= syncBaseEvery {
		r.unsynced, err = 0, r.temp.Sync()
	}
	return n, err
}

// note makes a failure the Log's own if there is no AOF without this rewrite.
func (r *Rewrite) note(err error) {
	if l := r.log; err != nil {
		l.syncing.Lock()
		defer l.syncing.Unlock()
		if !l.complete {
			l.update(func() { l.baseErr = err })
		}
	}
}

// Abort discards what was written.
func (r *Rewrite) Abort() {
	if r.temp != nil {
		r.temp.Discard()
	}
}

// Commit puts the base in place of the files before it.
func (r *Rewrite) Commit() (err error) {
	defer func() { r.note(err) }()
	defer r.Abort()
	if r.temp == nil {
		return errors.New("the new base is empty")
	}
	if err := r.temp.Sync(); err != nil {
		return err
	}
	l := r.log
	return l.replace(func(writeErr error) error {
		r.dropped = true
		from := slices.Index(l.parts, r.first)
		if from < 0 {
			return cmp.Or(r.splitErr, writeErr, errOvertaken)
		}
		return l.rebase(r.temp.Name(), l.parts[from:])
	})
}

// Install makes the synced RDB at path, which it moves away, all that the AOF holds. The log goes on
// from at, which may be anywhere. Nothing may be appended meanwhile.
func (l *Log) Install(path string, at replication.Stamp) error {
	return l.replace(func(error) error {
		p, t, err := l.newTail(at)
		if err != nil {
			return err
		}
		if err := l.rebase(path, manifest{p}); err != nil {
			l.discard(p, t)
			return err
		}
		l.setTail(t)
		l.update(func() {
			l.queue = nil
			l.taken = 0
			l.writeErr = nil
			l.end = at.Offset
			l.progress.Written = at.Offset
			l.progress.Synced = at.Offset
			l.progress.Queued = 0
			if l.folderDirty {
				l.progress.Synced = 0
			}
		})
		return nil
	})
}

// replace writes what is queued, runs change with the disk to itself, and removes the parts that it gave up.
func (l *Log) replace(change func(writeErr error) error) error {
	l.writing.Lock()
	if l.closed {
		l.writing.Unlock()
		return errOvertaken
	}
	writeErr := l.write()
	l.syncing.Lock()
	old := slices.Concat(l.former, l.parts)
	err := change(writeErr)
	old = slices.DeleteFunc(old, func(p part) bool { return l.parts.has(p.name) })
	if l.folderDirty || !l.complete {
		old = nil
	} else {
		l.former = nil
	}
	l.syncing.Unlock()
	l.writing.Unlock()
	wake(l.wakeSyncs)
	l.options.remove(old) // This can take seconds, in which the log goes on.
	return err
}

// rebase makes the AOF consist of the RDB at path and the given files.
func (l *Log) rebase(path string, rest manifest) error {
	base := l.nextPart(baseKind)
	err := l.options.bring(path, base.name, l.options.Disk.FS().Rename)
	if err == nil {
		err = l.publish(append(manifest{base}, rest...))
	}
	if err != nil {
		l.options.remove(manifest{base})
		return err
	}
	size := l.options.size(l.parts)
	l.update(func() { l.progress.Size, l.progress.BaseSize, l.baseErr = size, size, nil })
	return nil
}

// rotate has the log go on in a new file.
func (l *Log) rotate(at replication.Stamp) error {
	p, t, err := l.newTail(at)
	if err != nil {
		return err
	}
	if m := append(slices.Clone(l.parts), p); !l.complete {
		l.parts = m
	} else if err := l.publish(m); err != nil {
		l.discard(p, t)
		return err
	}
	l.setTail(t)
	l.update(func() { l.progress.Size += t.end().size })
	return nil
}

func (l *Log) nextPart(kind string) part {
	return slices.Concat(l.former, l.parts).next(l.options.Name, kind)
}

func (l *Log) newTail(at replication.Stamp) (p part, t *tail, err error) {
	p = l.nextPart(incrementalKind)
	if err = l.options.Disk.WriteFile(l.options.path(p.name), stampFrame(at)); err == nil {
		t, err = openTail(l.options.Disk, l.options.path(p.name))
	}
	return p, t, err
}

func (l *Log) discard(p part, t *tail) {
	_ = t.file.Close()
	l.options.remove(manifest{p})
}

func (l *Log) setTail(t *tail) {
	if l.tail != nil {
		_ = l.tail.file.Close() // It is synced, or no longer wanted.
	}
	l.tail = t
}

// publish replaces the manifest. One that is in place cannot be taken back, so if it is not durable
// that counts as a failed sync of the log, and is tried again.
func (l *Log) publish(m manifest) error {
	err := l.options.writeManifest(m)
	if err != nil && !errors.Is(err, datadir.ErrNotDurable) {
		return err
	}
	l.parts = m
	l.complete = true
	l.folderDirty = err != nil
	if err != nil {
		l.update(func() { l.syncErr = err })
	}
	return nil
}
