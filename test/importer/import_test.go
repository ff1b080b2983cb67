package importer_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestABackupIsRestoredIntoAnotherShape(t *testing.T) {
	t.Parallel()
	from, to, dir := newCluster(t, 2), newCluster(t, 3), filepath.Join(t.TempDir(), "backup")
	client := from.Client()
	harness.Fill(t, client, "k", 300)
	for range 20 { // more than travels in one piece
		harness.Must(t, client.RPush(t.Context(), "long", strings.Repeat("x", 1<<20)).Err())
	}
	harness.Do(t, client, "EXPIRE long 10000")
	want := harness.Contents(t, from.Nodes...)
	harness.Do(t, client, "BF.ADD filter item")
	from.Ctl("backup %s", dir)
	mustFail(t, from, "backup "+dir, "is not empty")
	mustFail(t, from, "import "+dir, "--merge")

	second := filepath.Join(dir, "shard-2-slots-8192-16383.rdb")
	whole, err := os.ReadFile(second)
	harness.Must(t, err)
	harness.Must(t, os.Remove(second))
	mustFail(t, to, "import "+dir, "lacks the file of slots 8192-16383")
	harness.Must(t, os.WriteFile(second, append(slices.Clone(whole[:len(whole)-1]), ^whole[len(whole)-1]), 0o600))
	mustFail(t, to, "import "+dir, "checksum mismatch")
	harness.Must(t, os.WriteFile(second, whole, 0o600))

	to.Ctl("import %s", dir) // which shows that the failures left it empty
	to.Ctl("import --merge %s", dir)
	if got := harness.Do(t, to.Client(), "BF.EXISTS filter item") + harness.Do(t, to.Client(), "DEL filter"); got != "true1" {
		t.Errorf("the filter gave %s", got)
	}
	harness.Same(t, harness.Contents(t, to.Nodes...), want)
}

func TestOneDatabaseIsChosen(t *testing.T) {
	t.Parallel()
	source, to := harness.Node(t), newCluster(t, 1)
	for _, command := range []string{"SET left behind", "SET k v", "MOVE k 3", "SAVE"} {
		source.Do("%s", command)
	}
	mustFail(t, to, "import "+filepath.Join(source.Dir, "dump.rdb"), "--db")
	mustFail(t, to, "import --from "+to.Nodes[0].Addr(), "part of the cluster")
	to.Ctl("import --db 3 --once --from %s", source.Addr())
	to.Nodes[0].Expect("KEYS *", "[k]")
}

// importUnderWrites follows a server through a broken link and a move of the cluster's slots.
func importUnderWrites(t *testing.T, source *harness.Process, from string) {
	to := newCluster(t, 2)
	to.AddNodes(1)
	to.Ctl("add-shard --replicas 0")
	harness.Fill(t, source.Client, "k", 300)
	w := startWriter(t, source.Client, slices.Concat(plainWrites, crossSlotWrites))
	finish := follow(t, to, from)
	source.Expect("CLIENT KILL TYPE replica", "1")
	to.Ctl("rebalance --yes")
	w.advance()
	w.stop()
	finish()
	harness.Same(t, harness.Contents(t, to.Nodes...), harness.Contents(t, source))
}

func TestALiveImportUnderWrites(t *testing.T) {
	t.Parallel()
	source := harness.Node(t)
	importUnderWrites(t, source, source.Addr())
}

func TestALiveImportOfACluster(t *testing.T) {
	t.Parallel()
	from, to := newCluster(t, 2), newCluster(t, 1)
	harness.Fill(t, from.Client(), "k", 100)
	w := startWriter(t, from.Client(), plainWrites)
	finish := follow(t, to, from.Nodes[0].Addr())
	from.Nodes[1].Expect("FLUSHALL", "OK") // which is for that shard's keys alone
	w.advance()
	w.stop()
	finish()
	harness.Same(t, harness.Contents(t, to.Nodes...), harness.Contents(t, from.Nodes...))
}

func TestAKeyDoesNotExpireBecauseTheImportLags(t *testing.T) {
	t.Parallel()
	source, to := harness.Node(t), newCluster(t, 1)
	finish := follow(t, to, source.Addr())
	to.Nodes[0].Signal(syscall.SIGSTOP)
	tx := source.Client.TxPipeline()
	tx.Do(t.Context(), "SET", "session", "v", "PX", 20)
	tx.Do(t.Context(), "EXPIRE", "session", 10000)
	tx.Do(t.Context(), "SET", "clock", "v", "PX", 20)
	_, err := tx.Exec(t.Context())
	harness.Must(t, err)
	harness.Await(t, "the first deadline has passed", func() bool { return source.Do("GET clock") == "nil" })
	to.Nodes[0].Signal(syscall.SIGCONT)
	finish()
	harness.Same(t, harness.Contents(t, to.Nodes...), harness.Contents(t, source))
}
