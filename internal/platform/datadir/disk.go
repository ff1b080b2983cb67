package datadir

import (
	"errors"
	"io"
	"io/fs"
	"os"
)

// An FS makes every change to a node's files, so that a test can bring one that fails or loses power.
// Reading needs no FS.
type FS interface {
	// CreateTemp is os.CreateTemp, and Open opens a file that exists for reading and writing.
	CreateTemp(dir, prefix string) (File, error)
	Open(path string) (File, error)
	Rename(from, to string) error
	Link(from, to string) error
	Remove(path string) error
	// Mkdir succeeds if the folder exists, for a sibling process may have come first.
	Mkdir(dir string) error
	// SyncDir makes the creations, renames and removals in dir survive a loss of power.
	SyncDir(dir string) error
}

// A File is what an FS opens.
type File interface {
	io.WriteCloser
	io.ReaderAt
	io.WriterAt
	Truncate(size int64) error
	Sync() error
	Stat() (fs.FileInfo, error)
	Name() string
}

// A Disk changes files safely through an FS. The zero Disk uses the system's.
type Disk struct{ fs FS }

// On returns a Disk that uses another FS.
func On(fs FS) Disk { return Disk{fs} }

// FS returns the plain operations.
func (d Disk) FS() FS {
	if d.fs == nil {
		return system{}
	}
	return d.fs
}

type system struct{}

func (system) CreateTemp(dir, prefix string) (File, error) { return os.CreateTemp(dir, prefix) }
func (system) Open(path string) (File, error)              { return os.OpenFile(path, os.O_RDWR, 0) }
func (system) Rename(from, to string) error                { return os.Rename(from, to) }
func (system) Link(from, to string) error                  { return os.Link(from, to) }
func (system) Remove(path string) error                    { return os.Remove(path) }
func (system) Mkdir(dir string) error                      { return os.MkdirAll(dir, 0o750) }

func (system) SyncDir(dir string) error {
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Lock is Disk.Lock on the system's disk.
func Lock(dir string) (io.Closer, error) { return Disk{}.Lock(dir) }

// CreateTemp is Disk.CreateTemp on the system's disk.
func CreateTemp(dir string) (*Temp, error) { return Disk{}.CreateTemp(dir) }

// WriteFile is Disk.WriteFile on the system's disk.
func WriteFile(path string, data []byte) error { return Disk{}.WriteFile(path, data) }
