package place

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/platform/datadir"
)

// A folder is an absolute path. Only its owner may read the files, since they have the data and the users' hashes.
type folder string

func newFolder(name string) (Place, error) {
	whole, err := filepath.Abs(name)
	return folder(whole), err
}

func (f folder) String() string { return string(f) }

// path keeps a name, which may have come from a file, inside the folder.
func (f folder) path(name string) string { return filepath.Join(string(f), path.Clean("/"+name)) }

func (f folder) Write(_ context.Context, name string, _ int64, produce func(io.Writer) error) error {
	if err := (datadir.Disk{}).Create(filepath.Dir(f.path(name))); err != nil {
		return err
	}
	temp, err := datadir.CreateTemp(string(f))
	if err != nil {
		return err
	}
	defer temp.Discard()
	if err := produce(temp); err != nil {
		return err
	}
	return temp.Commit(f.path(name))
}

func (f folder) Open(_ context.Context, name string) (io.ReadCloser, error) {
	return os.Open(f.path(name))
}

func (f folder) List(_ context.Context, prefix, after string) (names []string, err error) {
	dir, _ := path.Split(prefix)
	entries, err := os.ReadDir(f.path(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		name := dir + entry.Name()
		if entry.IsDir() {
			name += "/"
		}
		if strings.HasPrefix(name, prefix) && name > after && !datadir.IsTemp(entry.Name()) && name != "lost+found/" {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names, err
}

func (f folder) Remove(_ context.Context, names ...string) error {
	for _, name := range names {
		if err := os.Remove(f.path(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

func (f folder) Tidy(context.Context) error { return datadir.Disk{}.RemoveTemps(string(f)) }
