package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestSeveralDatabasesAreImportedAndBackedUp(t *testing.T) {
	t.Parallel()
	source, to := harness.Node(t), newCluster(t, 2)
	conn := source.Client.Conn()
	defer conn.Close()
	do := func(commands ...string) {
		for _, command := range commands {
			harness.Do(t, conn, command)
		}
	}
	same := func(got []*harness.Process, want ...*harness.Process) {
		t.Helper()
		for db := range 4 {
			harness.Same(t, harness.ContentsOf(t, db, got...), harness.ContentsOf(t, db, want...))
		}
	}
	for db := range 4 {
		do(fmt.Sprint("SELECT ", db), fmt.Sprint("SET a ", db, " EX 10000"))
		harness.Fill(t, conn, fmt.Sprint("k", db), 50)
	}
	do("SAVE")
	to.Ctl("config set cluster-databases 3")
	mustFail(t, to, "import "+filepath.Join(source.Dir, "dump.rdb"), "database 3, and cluster-databases is 3")
	to.Ctl("config set cluster-databases 4")
	finish := follow(t, to, source.Addr())
	do("SELECT 2", "FLUSHDB", "SET other 1", "SET f 1", "SELECT 1", "APPEND a x", "MOVE a 2", "SELECT 2", "APPEND a y",
		"COPY a b DB 0", "COPY a {a}b DB 3", "SELECT 0", "APPEND b z", "COPY b a DB 3 REPLACE")
	finish()
	same(to.Nodes, source)

	dir := filepath.Join(t.TempDir(), "backup")
	to.Ctl("backup %s", dir)
	restored := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Options: []string{"--cluster-databases", "4"}})
	restored.Ctl("import %s", dir)
	same(restored.Nodes, source)

	restored.Nodes[0].Expect("FLUSHALL", "OK")
	live := startImport(t, restored, to.Nodes[0].Addr())
	to.Nodes[1].Expect("FLUSHALL", "OK") // which is for that shard's part of each database
	live.finish(os.Interrupt)
	same(restored.Nodes, to.Nodes...)
}
