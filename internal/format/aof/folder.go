package aof

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/slotkv/slotkv/internal/platform/datadir"
)

// A Policy says when the log is synced without being asked.
type Policy uint8

// The values of appendfsync.
const (
	Everysec Policy = iota
	Always
	No
)

// Options say where an AOF is and how it is written.
type Options struct {
	Dir   string // the AOF's own folder
	Name  string // what the names of its files start with
	Fsync Policy
	Disk  datadir.Disk
	// Notify, if set, is called from any goroutine when Progress has changed. It must not block.
	Notify func()
	// Applied, if set, waits until all that Load has emitted has been applied, and returns why it could not be.
	// Load changes no file before that has succeeded.
	Applied func() error
	// InParts has Load read a snapshot as rdb.Load does.
	InParts bool
}

// maxManifest is room for a million files. A longer manifest is refused.
const maxManifest = 64 << 20

var partSuffix = regexp.MustCompile(`^\.\d+\.(base\.rdb|base\.aof|incr\.aof)$`)

func (o Options) path(name string) string { return filepath.Join(o.Dir, name) }

func (o Options) manifestPath() string { return o.path(o.Name + ".manifest") }

func (o Options) readManifest() (manifest, error) {
	file, err := os.Open(o.manifestPath())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxManifest+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxManifest {
		return nil, fmt.Errorf("%s is over the limit of %d bytes", file.Name(), maxManifest)
	}
	m, err := parseManifest(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return m, nil
}

func (o Options) writeManifest(m manifest) error {
	return o.Disk.WriteFile(o.manifestPath(), m.encode())
}

// unlisted returns the files that are named like parts and are not in m.
func (o Options) unlisted(m manifest) (stray manifest, err error) {
	entries, err := os.ReadDir(o.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if suffix, ok := strings.CutPrefix(entry.Name(), o.Name); ok && partSuffix.MatchString(suffix) && !m.has(entry.Name()) {
			stray = append(stray, part{name: entry.Name()})
		}
	}
	return stray, err
}

// tidy removes what a crash has left beside the parts in m.
func (o Options) tidy(m manifest) error {
	// The crash may have come before the manifest that gave these files up was durable.
	if err := o.Disk.FS().SyncDir(o.Dir); err != nil {
		return err
	}
	stray, err := o.unlisted(m)
	o.remove(stray)
	return errors.Join(err, o.Disk.RemoveTemps(o.Dir))
}

// remove deletes files that no manifest lists. The next start tries again if it fails.
func (o Options) remove(parts manifest) {
	for _, p := range parts {
		_ = o.Disk.FS().Remove(o.path(p.name))
	}
}

func (o Options) size(parts manifest) (total int64) {
	for _, p := range parts {
		if info, err := os.Stat(o.path(p.name)); err == nil {
			total += info.Size()
		}
	}
	return total
}

// bring durably gives the synced file at from a name in the folder, with Rename or Link. If the
// folder is on another file system, it makes a copy.
func (o Options) bring(from, name string, how func(from, to string) error) error {
	switch err := how(from, o.path(name)); {
	case err == nil:
		return o.Disk.FS().SyncDir(o.Dir)
	case !errors.Is(err, syscall.EXDEV):
		return err
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	temp, err := o.Disk.CreateTemp(o.Dir)
	if err != nil {
		return err
	}
	defer temp.Discard()
	if _, err := io.Copy(temp, source); err != nil {
		return err
	}
	return temp.Commit(o.path(name))
}
