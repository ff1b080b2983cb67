package node

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/test/resptest"
)

// A freezer is a disk on which the next write to an AOF can be made to block.
type freezer struct {
	datadir.FS
	armed          atomic.Bool
	frozen, thawed chan struct{}
}

func (f *freezer) Open(path string) (datadir.File, error) {
	file, err := f.FS.Open(path)
	return freezingFile{file, f}, err
}

type freezingFile struct {
	datadir.File
	disk *freezer
}

func (f freezingFile) WriteAt(p []byte, at int64) (int, error) {
	if f.disk.armed.Swap(false) {
		f.disk.frozen <- struct{}{}
		<-f.disk.thawed
	}
	return f.File.WriteAt(p, at)
}

func TestAWriteThatBlocksHoldsOnlyTheRepliesThatNeedIt(t *testing.T) {
	dir := t.TempDir()
	disk := &freezer{FS: datadir.Disk{}.FS(), frozen: make(chan struct{}), thawed: make(chan struct{})}
	writer, err := startOn(t, datadir.On(disk), dir, "--appendonly", "yes", "--save", "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { close(disk.thawed) })
	writer.expect("SET other v", "OK")
	for round := 1; round <= 5; round++ {
		writer.expect("WAITAOF 1 0 0", "[(integer) 1, (integer) 0]")
		disk.armed.Store(true)
		fmt.Fprint(writer.conn, "INCR n\r\n")
		<-disk.frozen
		reader := dial(t, writer.conn.RemoteAddr().String())
		reader.expect("GET other", `"v"`)
		if writer.hasInput() {
			t.Fatal("a write was acknowledged before the AOF had it")
		}
		disk.thawed <- struct{}{}
		if got, err := resptest.Read(writer.replies); err != nil || got.String() != fmt.Sprint("(integer) ", round) {
			t.Fatalf("round %d: got %v (%v)", round, got, err)
		}
	}
	if err := writer.stop(); err != nil {
		t.Fatal(err)
	}
	mustStart(t, dir, "--appendonly", "yes").expect("GET n", `"5"`)
}

func (n *running) hasInput() bool {
	socket, err := netpoll.Copy(n.conn)
	if err != nil {
		n.t.Fatal(err)
	}
	defer socket.Close()
	size, _ := socket.Read(make([]byte, 1))
	return size > 0
}
