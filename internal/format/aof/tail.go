package aof

import (
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/internal/platform/datadir"
)

// A mark is a place in a file, with the checksum of what this process has written before it.
type mark struct {
	size int64
	crc  uint32
}

// A tail is the file that the log is appended to. One goroutine may write while another syncs.
type tail struct {
	file datadir.File

	mu      sync.Mutex
	written mark

	synced  mark
	doubted bool // a sync has failed since then
}

func openTail(disk datadir.Disk, path string) (*tail, error) {
	f, err := disk.FS().Open(path)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil {
		err = f.Sync() // A process that was killed may have left it unsynced.
	}
	if err != nil {
		_ = f.Close()
		return nil, err
	}
	end := mark{size: info.Size()}
	return &tail{file: f, written: end, synced: end}, nil
}

func (t *tail) end() mark {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.written
}

// write appends a frame, in parts of which some may be empty. After an error the same frame must come again.
func (t *tail) write(parts ...[]byte) error {
	start := t.end()
	at := start
	for _, part := range parts {
		for piece := range slices.Chunk(part, bulk.Large) {
			if _, err := t.file.WriteAt(piece, at.size); err != nil {
				_ = t.file.Truncate(start.size) // What stays is a torn end, which the next try writes over.
				return err
			}
			at = mark{at.size + int64(len(piece)), crc32.Update(at.crc, castagnoli, piece)}
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.written = at
	return nil
}

func (t *tail) sync() error {
	end := t.end()
	if end == t.synced {
		return nil
	}
	if t.doubted {
		if err := t.writeAgain(end); err != nil {
			return err
		}
	}
	if err := t.file.Sync(); err != nil {
		t.doubted = true
		return err
	}
	t.synced, t.doubted = end, false
	return nil
}

// writeAgain is for after a failed sync. The kernel then takes the pages for clean, and may forget
// them, so the next sync would succeed without having stored them.
func (t *tail) writeAgain(end mark) error {
	room, at := make([]byte, readSize), t.synced
	for at.size < end.size {
		block := room[:min(end.size-at.size, readSize)]
		if _, err := t.file.ReadAt(block, at.size); err != nil {
			return err
		}
		if _, err := t.file.WriteAt(block, at.size); err != nil {
			return err
		}
		at = mark{at.size + int64(len(block)), crc32.Update(at.crc, castagnoli, block)}
	}
	if at != end {
		return fmt.Errorf("%s has lost data after byte %d: set appendonly to no and then to yes to write it anew", t.file.Name(), t.synced.size)
	}
	return nil
}
