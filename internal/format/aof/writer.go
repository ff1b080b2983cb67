package aof

import (
	"slices"
	"time"
)

const (
	syncEvery  = time.Second
	retryEvery = 100 * time.Millisecond

	// So many buffers of at most this size are kept for the next records.
	spareBuffers = 8
	spareSize    = 1 << 20
)

func wake(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// update changes what is under mu, and tells the owner if Progress shows it. Under Always, news of a write waits for its sync.
func (l *Log) update(change func()) {
	l.mu.Lock()
	before, failed := l.progress, l.failed()
	change()
	early := l.policy == Always && l.progress.Written > before.Written && l.progress.Synced == before.Synced
	changed := l.progress != before && !early || l.failed() != failed
	l.mu.Unlock()
	if changed {
		l.notify()
	}
}

func (l *Log) notify() {
	if l.options.Notify != nil {
		l.options.Notify()
	}
}

func (l *Log) failed() bool { return l.writeErr != nil || l.syncErr != nil || l.baseErr != nil }

func (l *Log) keepWriting() {
	var retry <-chan time.Time
	for woken := l.wakeWriter; ; {
		select {
		case <-l.stop:
			return
		case <-woken:
		case <-retry:
		}
		l.writing.Lock()
		err := l.write()
		l.writing.Unlock()
		if l.syncsAlways() { // all replies wait for this, so a second goroutine would only add its wake-up
			l.trySync()
			l.notify()
		}
		woken, retry = l.wakeWriter, nil
		if err != nil {
			woken, retry = nil, time.After(retryEvery)
		}
	}
}

// WriteStaged writes on the caller's goroutine, and so waits for the disk. If there is more to do than one
// write of records, or that fails, it leaves it to the writer.
func (l *Log) WriteStaged() {
	if !l.writing.TryLock() {
		wake(l.wakeWriter)
		return
	}
	written := l.needsOneWrite() && l.write() == nil
	l.writing.Unlock()
	if !written || l.syncsAlways() {
		wake(l.wakeWriter)
	}
}

func (l *Log) needsOneWrite() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.queue) == 1 && l.queue[0].records != nil && l.writeErr == nil
}

// write takes the queue to the disk, as far as it can. The caller holds writing.
func (l *Log) write() (err error) {
	l.mu.Lock()
	entries, syncWanted := l.queue, l.syncWanted
	l.taken = len(entries)
	l.syncWanted = false
	l.mu.Unlock()

	done := 0
	for ; done < len(entries); done++ {
		if err = l.writeEntry(entries[done]); err != nil {
			break
		}
	}
	l.update(func() {
		l.queue = slices.Delete(l.queue, 0, done)
		l.taken -= done
		l.writeErr = err
		l.syncWanted = l.syncWanted || syncWanted && err != nil
	})
	if syncWanted {
		wake(l.wakeSyncs)
	}
	return err
}

func (l *Log) writeEntry(e entry) error {
	var frame, body []byte
	switch {
	case e.rewrite != nil:
		e.rewrite.split(e.at)
		return nil
	case e.shared:
		frame, body = recordsLine(nil, e.records, e.at.Offset), e.records
	case e.records != nil:
		frame = recordsFrame(e.records, e.at.Offset)
	default:
		frame = stampFrame(e.at)
	}
	if err := l.tail.write(frame, body); err != nil {
		return err
	}
	l.update(func() {
		l.progress.Written = e.at.Offset
		l.progress.Size += int64(len(frame) + len(body))
		l.progress.Queued -= int64(len(body))
		if e.records == nil || e.shared {
			return
		}
		l.progress.Queued -= int64(len(e.records) - lineRoom)
		if len(l.spare) < spareBuffers && cap(e.records) <= spareSize {
			l.spare = append(l.spare, e.records)
		}
	})
	return nil
}

func (l *Log) keepSyncing() {
	ticker := time.NewTicker(syncEvery)
	defer ticker.Stop()
	for {
		select {
		case <-l.stop:
			return
		case <-l.wakeSyncs:
		case <-ticker.C:
			l.mu.Lock()
			due := l.policy == Everysec || l.syncErr != nil
			l.mu.Unlock()
			if !due {
				continue
			}
		}
		l.trySync()
	}
}

func (l *Log) syncsAlways() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.policy == Always
}

func (l *Log) trySync() {
	l.syncing.Lock()
	defer l.syncing.Unlock()
	_ = l.sync() // Progress tells of it.
}

// sync makes what was written durable. The caller holds syncing.
func (l *Log) sync() error {
	written := l.Progress().Written
	err := l.tail.sync()
	if err == nil && l.folderDirty {
		err = l.options.Disk.FS().SyncDir(l.options.Dir)
		l.folderDirty = err != nil
	}
	l.update(func() {
		l.syncErr = err
		if err == nil && l.complete {
			l.progress.Synced = written
		}
	})
	return err
}
