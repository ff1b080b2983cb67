package datadir

import (
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var got []string
	for _, entry := range entries {
		text, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		got = append(got, entry.Name()+"="+string(text))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func TestAFolderHasOneOwner(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "b")
	lock, err := Lock(dir)
	must(t, err)
	if _, err := Lock(dir); err == nil || !strings.Contains(err.Error(), dir+" is in use") {
		t.Errorf("the second Lock gave %v", err)
	}
	must(t, lock.Close())
	lock, err = Lock(dir)
	must(t, err)
	must(t, lock.Close())
}

func TestACrashDuringASaveLeavesTheOldFile(t *testing.T) {
	dir := t.TempDir()
	must(t, WriteFile(filepath.Join(dir, "dump.rdb"), []byte("older")))
	must(t, WriteFile(filepath.Join(dir, "dump.rdb"), []byte("old")))
	must(t, WriteFile(filepath.Join(dir, "temp-1.rdb"), []byte("not ours")))
	temp, err := CreateTemp(dir)
	must(t, err)
	_, err = io.WriteString(temp, "half of the new")
	must(t, err)
	must(t, temp.Close())

	lock, err := Lock(dir)
	must(t, err)
	defer lock.Close()
	wantFiles(t, dir, "dump.rdb=old", "temp-1.rdb=not ours")
}

func TestAFailedCommitLeavesNothing(t *testing.T) {
	dir := t.TempDir()
	must(t, (Disk{}).Create(filepath.Join(dir, "folder")))
	if err := WriteFile(filepath.Join(dir, "folder"), []byte("new")); err == nil {
		t.Error("a file replaced a folder")
	}
	wantFiles(t, dir, "folder=")
}
