// Package datadir guards a process's folder and changes its files so that a crash leaves either the
// old contents or the new.
package datadir

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

// tempPrefix is ours alone, because the folder may be one that holds other people's files too.
const tempPrefix = "slotkv-temp-"

// IsTemp reports whether a name is that of a file that is not complete.
func IsTemp(name string) bool { return strings.HasPrefix(name, tempPrefix) }

// Lock creates dir if need be, claims it until the result is closed or the process ends, and removes
// the temporary files that a crash left there. The caller must keep the result reachable.
func (d Disk) Lock(dir string) (io.Closer, error) {
	if err := d.Create(dir); err != nil {
		return nil, err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	switch err = unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
	case errors.Is(err, unix.EWOULDBLOCK):
		err = fmt.Errorf("the folder %s is in use by another process", dir)
	case err != nil:
		err = fmt.Errorf("lock the folder %s: %w", dir, err)
	default:
		err = d.RemoveTemps(dir)
	}
	if err != nil {
		_ = folder.Close()
		return nil, err
	}
	return folder, nil
}

// RemoveTemps removes every Temp in dir. Nothing may be writing one.
func (d Disk) RemoveTemps(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if err == nil && IsTemp(entry.Name()) && entry.Type().IsRegular() {
			err = d.FS().Remove(filepath.Join(dir, entry.Name()))
		}
	}
	return err
}

// Create makes dir and its missing parents, durably.
func (d Disk) Create(dir string) error {
	dir = filepath.Clean(dir)
	if info, err := os.Stat(dir); err == nil && info.IsDir() {
		return nil
	}
	parent := filepath.Dir(dir)
	if parent != dir {
		if err := d.Create(parent); err != nil {
			return err
		}
	}
	if err := d.FS().Mkdir(dir); err != nil {
		return err
	}
	return d.FS().SyncDir(parent)
}
