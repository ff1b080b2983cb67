package datadir

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// ErrNotDurable marks the one failure of Commit or WriteFile after which the new file is in place.
var ErrNotDurable = errors.New("the file may not survive a loss of power")

// A Temp is a file that gets its name only once it is complete. Only its owner may read it.
type Temp struct{ *os.File }

// CreateTemp creates a file in dir, which the next Lock of dir removes if it is still there.
func CreateTemp(dir string) (*Temp, error) {
	file, err := os.CreateTemp(filepath.Clean(dir), tempPrefix) // Clean turns "" into ".", not the system's folder.
	if err != nil {
		return nil, err
	}
	return &Temp{file}, nil
}

// Commit closes the file and durably puts it at path. If it cannot get there, it is discarded.
func (t *Temp) Commit(path string) error {
	err := t.Sync()
	if err == nil {
		err = t.Close()
	}
	if err == nil {
		err = os.Rename(t.Name(), path)
	}
	if err != nil {
		t.Discard()
		return err
	}
	if err := Sync(filepath.Dir(path)); err != nil {
		return fmt.Errorf("%s: %w: %w", path, ErrNotDurable, err)
	}
	return nil
}

// Discard closes and removes the file. After Commit it does nothing, so it can be deferred.
func (t *Temp) Discard() {
	_ = t.Close()
	_ = os.Remove(t.Name())
}

// WriteFile durably replaces the file at path.
func WriteFile(path string, data []byte) error {
	temp, err := CreateTemp(filepath.Dir(path))
	if err != nil {
		return err
	}
	if _, err := temp.Write(data); err != nil {
		temp.Discard()
		return err
	}
	return temp.Commit(path)
}
