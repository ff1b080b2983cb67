package datadir

import (
	"errors"
	"fmt"
	"path/filepath"
)

// ErrNotDurable marks the one failure of Commit or WriteFile after which the new file is in place.
var ErrNotDurable = errors.New("the file may not survive a loss of power")

// A Temp is a file that gets its name only once it is complete. Only its owner may read it.
type Temp struct {
	File
	fs FS
}

// CreateTemp creates a file in dir, which the next Lock of dir removes if it is still there.
func (d Disk) CreateTemp(dir string) (*Temp, error) {
	file, err := d.FS().CreateTemp(filepath.Clean(dir), tempPrefix) // Clean turns "" into ".", not the system's folder.
	if err != nil {
		return nil, err
	}
	return &Temp{file, d.FS()}, nil
}

// Commit closes the file and durably puts it at path. If it cannot get there, it is discarded.
func (t *Temp) Commit(path string) error {
	err := t.Sync()
	if err == nil {
		err = t.Close()
	}
	if err == nil {
		err = t.fs.Rename(t.Name(), path)
	}
	if err != nil {
		t.Discard()
		return err
	}
	if err := t.fs.SyncDir(filepath.Dir(path)); err != nil {
		return fmt.Errorf("%s: %w: %w", path, ErrNotDurable, err)
	}
	return nil
}

// Discard closes and removes the file. After Commit it does nothing, so it can be deferred.
func (t *Temp) Discard() {
	_ = t.Close()
	_ = t.fs.Remove(t.Name())
}

// WriteFile durably replaces the file at path.
func (d Disk) WriteFile(path string, data []byte) error {
	temp, err := d.CreateTemp(filepath.Dir(path))
	if err != nil {
		return err
	}
	if _, err := temp.Write(data); err != nil {
		temp.Discard()
		return err
	}
	return temp.Commit(path)
}
