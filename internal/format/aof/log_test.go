package aof

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/pkg/replication"
)

func TestALogGoesOnAfterARestart(t *testing.T) {
	f := newFixture(t)
	f.Name = `odd "name" é.aof`
	f.story()
	f.wantLoad(storyCommands)
	f.open()
	long := strings.Repeat("x", 3*readSize)
	f.append("SET c " + long)
	f.append("DEL c")
	f.await(f.written)
	if p := f.Progress(); p.Queued != 0 || p.Size != f.size(f.parts) || p.BaseSize != f.size(f.parts[:1]) {
		t.Errorf("got %+v", p)
	}
	f.close()
	f.wantLoad(storyCommands + "; 5:SET c " + long + "; 5:DEL c")
}

func TestPolicies(t *testing.T) {
	f := newFixture(t).create(true)
	f.put("SET a 1")
	if p := f.Progress(); p.Synced != 100 {
		t.Errorf("nobody asked for a sync: %+v", p)
	}
	f.RequestSync()
	f.await(f.synced)
	for _, policy := range []Policy{Always, Everysec} {
		f.SetFsync(policy)
		f.append("INCR a")
		f.await(f.synced)
	}
}

func TestARewriteLosesNothingAtAnyStep(t *testing.T) {
	f := newFixture(t).create(true)
	f.put("SET a 1")
	f.rewrite("aborted").Abort()
	f.put("SET b 1")
	r := f.rewrite("base")
	f.put("SET c 1")
	f.wantLoad("0:SET a 1; 0:SET b 1; 0:SET c 1")
	must(t, r.Commit())
	f.put("SET d 1")
	f.wantLoad("0:SET base 1; 0:SET c 1; 0:SET d 1")
	f.wantFiles("1.base.rdb 3.incr.aof manifest")
}

func TestRewritesUnderLoad(t *testing.T) {
	f := newFixture(t).create(true)
	f.SetFsync(Always)
	for round := range 5 {
		key := fmt.Sprint("base", round)
		r, done, want := f.rewrite(key), make(chan error, 1), []string{"0:SET " + key + " 1"}
		go func() { done <- r.Commit() }()
		for i := range 3000 {
			f.append(fmt.Sprint("SET k ", i))
			want = append(want, fmt.Sprint("0:SET k ", i))
		}
		must(t, <-done)
		f.await(f.synced)
		f.wantLoad(strings.Join(want, "; "))
	}
}

func TestAnAOFOfExistingDataCountsOnlyAfterItsRewrite(t *testing.T) {
	f := newFixture(t)
	f.story() // which stays until the new one is complete
	f.at.DB = 0
	f.create(false).SetFsync(Always)
	start := f.at.Offset
	r := f.rewrite("base")
	f.put("SET a 1")
	if got, p := f.load(), f.Progress(); got.commands != storyCommands || got.err != nil || p.Synced != start {
		t.Fatalf("got %+v and %+v", got, p)
	}
	r.Abort()
	if err := r.Commit(); err == nil || f.Progress().Err == nil {
		t.Fatalf("a failed first rewrite gave %v and %+v", err, f.Progress())
	}
	r = f.rewrite("base")
	f.append("SET b 1")
	must(t, r.Commit())
	f.await(f.synced)
	f.wantLoad("0:SET base 1; 0:SET b 1")
	f.wantFiles("2.base.rdb 5.incr.aof manifest")
}

func (f *fixture) install(key string, at replication.Stamp) {
	path := filepath.Join(filepath.Dir(f.Dir), "received")
	must(f.t, datadir.WriteFile(path, snapshot(key, replication.Stamp{}))) // as from Redis, with no stamp
	must(f.t, f.Install(path, at))
	f.at = at
}

func TestInstall(t *testing.T) {
	for _, empty := range []bool{true, false} {
		f := newFixture(t).create(empty)
		f.append("SET old 1")
		if err := f.Install(f.path("missing"), replication.Stamp{}); !errors.Is(err, os.ErrNotExist) {
			t.Fatal(err)
		}
		f.put("SET old 2")
		if empty {
			f.wantLoad("0:SET old 1; 0:SET old 2")
		}
		r := f.rewrite("overtaken")
		f.install("new", replication.Stamp{History: second, Offset: 7, DB: 4})
		if err := r.Commit(); !errors.Is(err, errOvertaken) || !f.synced(f.Progress()) {
			t.Fatalf("got %v and %+v", err, f.Progress())
		}
		f.wantLoad("0:SET new 1")
		f.put("SET a 1")
		f.wantLoad("0:SET new 1; 4:SET a 1")
		f.wantFiles("1.base.rdb 3.incr.aof manifest")
	}
}

func TestLeftoversAreRemoved(t *testing.T) {
	f := newFixture(t)
	f.story()
	for _, name := range []string{"slotkv-temp-1", f.Name + ".2.base.rdb", f.Name + ".1.incr.aof", f.Name + ".2.incr.aof.bak"} {
		f.set(name, []byte("junk"))
	}
	f.wantLoad(storyCommands)
	f.open()
	f.wantFiles("1.base.rdb 2.incr.aof 2.incr.aof.bak manifest")
}

// A faultyFile fails as a disk does.
type faultyFile struct {
	datadir.File
	full, broken atomic.Bool
	writes       atomic.Int64
	stall        chan struct{} // if set, a sync sends here when it starts, and again to end
}

func (f *faultyFile) WriteAt(p []byte, at int64) (int, error) {
	f.writes.Add(1)
	if f.full.Load() {
		n, _ := f.File.WriteAt(p[:len(p)/2], at)
		return n, syscall.ENOSPC
	}
	return f.File.WriteAt(p, at)
}

func (f *faultyFile) Sync() error {
	if stall := f.stall; stall != nil {
		f.stall = nil
		stall <- struct{}{}
		stall <- struct{}{}
	}
	if f.broken.Load() {
		return syscall.EIO
	}
	return f.File.Sync()
}

// faulty must come before the first Append.
func (f *fixture) faulty() *faultyFile {
	disk := &faultyFile{File: f.tail.file}
	f.tail.file = disk
	return disk
}

func TestAFullDisk(t *testing.T) {
	f := newFixture(t).create(true)
	disk := f.faulty()
	f.put("SET a 1")
	safe := f.at.Offset
	disk.full.Store(true)
	f.append("SET b 1")
	f.await(failing)
	if err := f.rewrite("base").Commit(); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the rewrite gave %v", err)
	}
	f.append("SET c 1")
	if p := f.Progress(); p.Written != safe || p.Queued != int64(f.at.Offset-safe) || !errors.Is(p.Err, syscall.ENOSPC) {
		t.Fatalf("got %+v", p)
	}
	f.writing.Lock() // between two tries
	got := f.load()
	f.writing.Unlock()
	if got.commands != "0:SET a 1" || got.at.Offset != safe || got.warnings != "" || got.err != nil {
		t.Fatalf("got %+v", got)
	}
	disk.full.Store(false)
	f.await(f.written)
	f.wantLoad("0:SET a 1; 0:SET b 1; 0:SET c 1")
}

func TestAFullDiskStopsNeitherInstallNorClose(t *testing.T) {
	f := newFixture(t).create(true)
	f.faulty().full.Store(true)
	f.append("SET old 1")
	f.await(failing)
	f.install("new", replication.Stamp{History: second})
	f.put("SET a 1")
	f.wantLoad("0:SET new 1; 0:SET a 1")

	f = newFixture(t).create(true)
	f.faulty().full.Store(true)
	f.append("SET a 1")
	if err := f.Close(); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("Close gave %v", err)
	}
	f.Log = nil
}

func TestAFailedSyncIsNotTakenForGoodLater(t *testing.T) {
	f := newFixture(t).create(true)
	disk := f.faulty()
	disk.broken.Store(true)
	f.put("SET a 1")
	f.RequestSync()
	f.await(failing)
	disk.broken.Store(false)
	f.await(f.synced)
	if writes := disk.writes.Load(); writes < 2 {
		t.Errorf("the pages were written %d times", writes)
	}

	safe, size := f.at.Offset, f.tail.end().size
	disk.broken.Store(true)
	f.put("SET b 1")
	f.RequestSync()
	f.await(failing)
	f.syncing.Lock()
	defer f.syncing.Unlock()
	_, err := disk.File.WriteAt(make([]byte, 10), size) // The kernel forgets a page.
	must(t, err)
	disk.broken.Store(false)
	if err := f.sync(); err == nil || !strings.Contains(err.Error(), "has lost data") || f.Progress().Synced != safe {
		t.Errorf("got %v and %+v", err, f.Progress())
	}
}

func TestASlowSyncHoldsBackNoWrite(t *testing.T) {
	f := newFixture(t).create(true)
	stall := make(chan struct{})
	f.faulty().stall = stall
	f.put("SET a 1")
	covered := f.at.Offset
	f.RequestSync()
	<-stall
	f.put("SET b 1")
	<-stall
	f.await(func(p Progress) bool { return p.Synced == covered })
}
