package crash_test

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/slotkv/slotkv/internal/platform/datadir"
)

// A disk is a datadir.FS that passes changes on to a real folder, and keeps a model of how much of them
// would survive. It promises no more than POSIX does: a file's bytes last once the file is synced, and
// each name once its folder is.
type disk struct {
	root string
	// before is called before each operation, with the lock held.
	before func(operation string)

	mu             sync.Mutex
	names, durable map[string]*inode // by path; a folder has one too
	operations     int
	fault          fault
}

// A fault makes count operations fail, from the one numbered first.
type fault struct {
	first, count int
	errno        syscall.Errno
}

type inode struct {
	isDir        bool
	data, synced []byte
	dirty        [][2]int // the ranges of data that the next sync stores
}

// newDisk takes all that is in root for synced.
func newDisk(root string) (*disk, error) {
	d := &disk{root: root, names: map[string]*inode{}, before: func(string) {}}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return err
		}
		n := &inode{isDir: entry.IsDir()}
		d.names[path] = n
		if !n.isDir {
			n.data, err = os.ReadFile(path)
			n.synced = slices.Clone(n.data)
		}
		return err
	})
	d.durable = maps.Clone(d.names)
	return d, err
}

// do runs an operation, or else failing, if that is not nil.
func (d *disk) do(name, path string, run func() error, failing func()) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.before(name + " " + filepath.Base(path))
	d.operations++
	if d.operations <= d.fault.first || d.operations > d.fault.first+d.fault.count {
		return run()
	}
	if failing != nil {
		failing()
	}
	return &fs.PathError{Op: name, Path: path, Err: d.fault.errno}
}

func (d *disk) CreateTemp(dir, prefix string) (f datadir.File, err error) {
	err = d.do("create", dir, func() error {
		actual, err := os.CreateTemp(dir, prefix)
		if err == nil {
			d.names[actual.Name()] = new(inode)
			f = &file{actual, d, d.names[actual.Name()]}
		}
		return err
	}, nil)
	return f, err
}

func (d *disk) Open(path string) (f datadir.File, err error) {
	err = d.do("open", path, func() error {
		actual, err := os.OpenFile(path, os.O_RDWR, 0)
		f = &file{actual, d, d.names[path]}
		return err
	}, nil)
	return f, err
}

// name runs an operation that gives the name to what from has, or with no from takes it away.
func (d *disk) name(operation, from, name string, actual func() error) error {
	return d.do(operation, name, func() error {
		err := actual()
		if err == nil {
			d.names[name] = d.names[from]
			if operation == "rename" {
				d.names[from] = nil
			}
		}
		return err
	}, nil)
}

func (d *disk) Rename(from, to string) error {
	return d.name("rename", from, to, func() error { return os.Rename(from, to) })
}

func (d *disk) Link(from, to string) error {
	return d.name("link", from, to, func() error { return os.Link(from, to) })
}

func (d *disk) Remove(path string) error {
	return d.name("remove", "", path, func() error { return os.Remove(path) })
}

func (d *disk) Mkdir(dir string) error {
	return d.do("mkdir", dir, func() error {
		d.names[dir] = &inode{isDir: true}
		return os.Mkdir(dir, 0o750)
	}, nil)
}

func (d *disk) SyncDir(dir string) error {
	return d.do("sync", dir, func() error {
		for path, n := range d.names {
			if filepath.Dir(path) == dir {
				d.durable[path] = n
			}
		}
		return nil
	}, nil)
}

type file struct {
	*os.File
	disk *disk
	*inode
}

func resized(data []byte, size int) []byte {
	return append(data[:min(size, len(data))], make([]byte, max(size-len(data), 0))...)
}

func (f *file) Write(p []byte) (int, error) { return f.WriteAt(p, int64(len(f.data))) }

// WriteAt writes half if it fails.
func (f *file) WriteAt(p []byte, offset int64) (n int, err error) {
	write := func() (err error) {
		n, err = f.File.WriteAt(p, offset)
		start, end := int(offset), int(offset)+n
		f.data, f.dirty = resized(f.data, max(len(f.data), end)), append(f.dirty, [2]int{start, end})
		copy(f.data[start:end], p)
		return err
	}
	err = f.disk.do("write", f.Name(), write, func() {
		p = p[:len(p)/2]
		_ = write()
	})
	return n, err
}

func (f *file) Truncate(size int64) error {
	return f.disk.do("truncate", f.Name(), func() error {
		f.data = resized(f.data, int(size))
		return f.File.Truncate(size)
	}, nil)
}

// Sync forgets, if it fails, what it had to store. Linux does.
func (f *file) Sync() error {
	return f.disk.do("sync", f.Name(), func() error {
		f.synced = resized(f.synced, len(f.data))
		for _, r := range f.dirty {
			start, end := min(r[0], len(f.data)), min(r[1], len(f.data))
			copy(f.synced[start:end], f.data[start:end])
		}
		f.dirty = nil
		return nil
	}, func() { f.dirty = nil })
}

// An image is the files that a crash leaves, by their paths within the root.
type image map[string]string

// images returns what each kind of crash would leave now. The first is a kill, which loses nothing.
func (d *disk) images() []image {
	all := []image{d.image(d.names, func(n *inode) []byte { return n.data })}
	synced := func(n *inode) []byte { return n.synced }
	torn := func(n *inode) []byte {
		kept := min(len(n.synced), len(n.data))
		return slices.Concat(n.synced[:kept], n.data[kept:(kept+len(n.data))/2])
	}
	padded := func(n *inode) []byte { return resized(torn(n), len(n.data)) }
	for _, contents := range []func(*inode) []byte{synced, torn, padded} {
		all = append(all, d.image(d.durable, contents), d.image(d.names, contents))
	}
	for path, n := range d.names { // Names may reach the disk in any order: one alone, or all but one.
		if n != d.durable[path] {
			early, late := maps.Clone(d.durable), maps.Clone(d.names)
			early[path], late[path] = n, d.durable[path]
			all = append(all, d.image(early, synced), d.image(late, synced))
		}
	}
	return all
}

func (d *disk) image(names map[string]*inode, contents func(*inode) []byte) image {
	files := image{}
	for path, n := range names {
		if dir := filepath.Dir(path); n != nil && !n.isDir && (dir == d.root || names[dir] != nil) {
			files[path[len(d.root):]] = string(contents(n))
		}
	}
	return files
}
