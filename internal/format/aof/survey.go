package aof

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/slotkv/slotkv/pkg/replication"
)

// single returns the path of the one file that Redis kept before version 7.
func (o Options) single() string { return filepath.Join(filepath.Dir(o.Dir), o.Name) }

// files returns the paths of the AOF's data, in the order of loading unless the manifest is unreadable.
func (o Options) files() (paths []string) {
	m, err := o.readManifest()
	missing := errors.Is(err, fs.ErrNotExist)
	if err != nil {
		m, _ = o.unlisted(nil) // Load reports what is wrong.
	}
	for _, p := range m {
		paths = append(paths, o.path(p.name))
	}
	switch {
	case len(paths) > 0:
		return paths
	case err != nil && !missing:
		return []string{o.manifestPath()}
	}
	if info, err := os.Stat(o.single()); err == nil && !info.IsDir() {
		return []string{o.single()}
	}
	return nil
}

// LastWritten returns when the AOF last changed, and whether there is one, sound or not.
func LastWritten(o Options) (last time.Time, found bool) {
	paths := o.files()
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.ModTime().After(last) {
			last = info.ModTime()
		}
	}
	return last, len(paths) > 0
}

// CheckSingle returns an error if the single file of Redis 6 has been written after the folder's AOF.
func CheckSingle(o Options) error {
	last, _ := LastWritten(o)
	if info, err := os.Stat(o.single()); err == nil && !info.IsDir() && info.ModTime().After(last) {
		return fmt.Errorf("%s was written after the AOF in %s: move the one that you do not want out of the folder", o.single(), o.Dir)
	}
	return nil
}

// End returns where the AOF's data stands, from its last file alone and without changing it. If another
// server wrote last, or that file is damaged, it returns the zero Stamp.
func End(o Options) replication.Stamp {
	m, err := o.readManifest()
	if err != nil || len(m) == 0 || m[len(m)-1].kind != incrementalKind {
		return replication.Stamp{}
	}
	r := &replay{emit: func([]byte) error { return nil }}
	if _, _, err := r.read(o.path(m[len(m)-1].name)); err != nil {
		return replication.Stamp{}
	}
	return r.at
}

// Remove deletes the AOF, if there is one. No Log may have it open.
func Remove(o Options) error {
	if len(o.files()) == 0 {
		return nil
	}
	return o.reset()
}

// reset leaves a manifest that lists nothing, and none of the AOF's files.
func (o Options) reset() error {
	if slices.Contains(o.files(), o.single()) {
		if err := o.Disk.FS().Remove(o.single()); err != nil {
			return err
		}
	}
	if err := o.Disk.Create(o.Dir); err != nil {
		return err
	}
	if err := o.writeManifest(nil); err != nil {
		return err
	}
	return o.tidy(nil)
}

// SetAside is Remove, but keeps the files in a new folder inside the AOF's, and returns its path.
func SetAside(o Options) (string, error) {
	aside := o.path("superseded-" + time.Now().UTC().Format("20060102-150405.000"))
	if err := o.Disk.Create(aside); err != nil {
		return "", err
	}
	for _, path := range append(o.files(), o.manifestPath()) {
		err := o.Disk.FS().Link(path, filepath.Join(aside, filepath.Base(path)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			return "", err
		}
	}
	if err := o.Disk.FS().SyncDir(aside); err != nil {
		return "", err
	}
	return aside, o.reset()
}
