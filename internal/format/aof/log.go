package aof

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"sync"

	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/pkg/replication"
)

// Progress says how far a Log has got.
type Progress struct {
	// Written survives the end of the process, and Synced a loss of power. While the AOF lacks its
	// first rewrite neither holds, and Synced stands still.
	Written, Synced replication.Offset
	Queued          int64 // bytes of records that wait to be written
	Size, BaseSize  int64 // of all files: now, and after the last rewrite
	Err             error // why the disk is not taking the log at present
}

// A Log appends to an AOF. Append, Stage, SetHistory, SetFsync, RequestSync, Progress and BeginRewrite never
// wait for the disk. One goroutine writes and another syncs, so a slow sync holds back no write; but
// under Always the first does both.
type Log struct {
	options               Options
	wakeWriter, wakeSyncs chan struct{}
	stop                  chan struct{}
	running               sync.WaitGroup

	// The locks are taken in this order. Changing the fields below needs both writing and syncing.
	writing, syncing, mu sync.Mutex

	parts       manifest
	former      manifest // the files of the AOF that this one replaces, until they are removed
	tail        *tail    // the last of parts
	complete    bool     // the manifest on disk lists parts
	closed      bool
	folderDirty bool // the manifest may not be durable; under syncing alone

	// Under mu.
	queue      []entry
	taken      int // entries of queue that the writer has seen, and that must stay as they are
	spare      [][]byte
	end        replication.Offset
	policy     Policy
	syncWanted bool
	progress   Progress

	writeErr, syncErr, baseErr error
}

// An entry is records, a stamp, or the start of a rewrite.
type entry struct {
	records []byte // after lineRoom, unless they are shared
	shared  bool   // they are the caller's, and too large to copy
	at      replication.Stamp
	rewrite *Rewrite
}

// Open goes on with an AOF for which Load has returned at.
func Open(o Options, at replication.Stamp) (*Log, error) {
	m, err := o.readManifest()
	if err != nil {
		return nil, err
	}
	if len(m) == 0 {
		return nil, fmt.Errorf("%s lists no files", o.manifestPath())
	}
	if err := o.tidy(m); err != nil {
		return nil, err
	}
	l := newLog(o, at)
	l.parts, l.complete = m, true
	last := m[len(m)-1]
	l.tail, err = openTail(o.Disk, o.path(last.name))
	if err != nil {
		return nil, err
	}
	if last.kind == incrementalKind {
		l.SetHistory(at)
	} else if err := l.rotate(at); err != nil {
		return nil, errors.Join(err, l.tail.file.Close())
	}
	l.progress.Size = o.size(l.parts)
	if m[0].kind == baseKind {
		l.progress.BaseSize = o.size(m[:1])
	}
	return l.start(), nil
}

// Create starts an AOF in place of any that is there. Unless the data at that position is empty, Load
// finds what was there before until a rewrite or Install has succeeded: it may be the newest copy on disk.
func Create(o Options, at replication.Stamp, empty bool) (*Log, error) {
	if err := o.Disk.Create(o.Dir); err != nil {
		return nil, err
	}
	if err := o.Disk.FS().SyncDir(filepath.Dir(o.Dir)); err != nil { // An earlier try may have made the folder and failed at this.
		return nil, err
	}
	former, err := o.readManifest()
	if err != nil {
		err = o.writeManifest(nil)
	}
	if err != nil {
		return nil, err
	}
	if err := o.tidy(former); err != nil {
		return nil, err
	}
	l := newLog(o, at)
	l.former, l.complete = former, empty
	if err := l.rotate(at); err != nil {
		return nil, err
	}
	if empty && !l.folderDirty {
		o.remove(former)
		l.former = nil
	}
	return l.start(), nil
}

func newLog(o Options, at replication.Stamp) *Log {
	return &Log{
		options: o, policy: o.Fsync, end: at.Offset, progress: Progress{Written: at.Offset, Synced: at.Offset},
		wakeWriter: make(chan struct{}, 1), wakeSyncs: make(chan struct{}, 1), stop: make(chan struct{}),
	}
}

func (l *Log) start() *Log {
	l.running.Go(l.keepWriting)
	l.running.Go(l.keepSyncing)
	return l
}

// Append adds whole commands and transactions, which follow the last ones and end at the given offset.
// It keeps them if they are larger than bulk.Large. The caller must stop while Progress.Queued is too much.
func (l *Log) Append(records []byte, end replication.Offset) {
	l.Stage(records, end)
	wake(l.wakeWriter)
}

// Stage is Append without waking the writer. WriteStaged must follow.
func (l *Log) Stage(records []byte, end replication.Offset) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mustStandAt(end - replication.Offset(len(records)))
	l.end = end
	l.progress.Queued += int64(len(records))
	if len(records) > bulk.Large {
		l.queue = append(l.queue, entry{records: records, shared: true, at: replication.Stamp{Offset: end}})
		return
	}
	if n := len(l.queue); n == l.taken || l.queue[n-1].records == nil || len(l.queue[n-1].records) >= batchSize {
		l.queue = append(l.queue, entry{records: l.buffer()})
	}
	e := &l.queue[len(l.queue)-1]
	e.records = append(e.records, records...)
	e.at.Offset = end
}

// mustStandAt keeps a caller's bug from making a file that would not load.
func (l *Log) mustStandAt(offset replication.Offset) {
	if offset != l.end {
		panic(fmt.Sprintf("aof: the log jumps from offset %d to %d", l.end, offset))
	}
}

func (l *Log) buffer() []byte {
	last := len(l.spare) - 1
	if last < 0 {
		return make([]byte, lineRoom)
	}
	buf := l.spare[last]
	l.spare = l.spare[:last]
	return buf[:lineRoom]
}

// SetHistory says that the log goes on from its end in another history.
func (l *Log) SetHistory(at replication.Stamp) { l.enqueue(entry{at: at}) }

func (l *Log) enqueue(e entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.mustStandAt(e.at.Offset)
	l.queue = append(l.queue, e)
	l.syncWanted = true
	wake(l.wakeWriter)
}

// SetFsync changes the policy.
func (l *Log) SetFsync(policy Policy) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.policy = policy
	wake(l.wakeWriter)
}

// RequestSync has all that was appended synced now, whatever the policy.
func (l *Log) RequestSync() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.syncWanted = true
	wake(l.wakeWriter)
}

// Progress returns how far the Log has got.
func (l *Log) Progress() Progress {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.progress
	p.Err = cmp.Or(l.writeErr, l.syncErr, l.baseErr)
	return p
}

// Close writes and syncs what was appended, with one try. It must be called only once.
func (l *Log) Close() error {
	close(l.stop)
	l.running.Wait()
	l.writing.Lock()
	defer l.writing.Unlock()
	err := l.write()
	l.syncing.Lock()
	defer l.syncing.Unlock()
	err = errors.Join(err, l.sync(), l.tail.file.Close())
	l.closed = true
	if !l.complete && !l.folderDirty {
		l.options.remove(l.parts)
	}
	return err
}
