package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/harness"
)

func TestSortWithPatternsStoresWhatTheSourceStored(t *testing.T) {
	t.Parallel()
	source, to := harness.Node(t), newCluster(t, 2)
	finish := follow(t, to, source.Addr())
	source.Expect("RPUSH ids 1 2 3", "3")
	source.Expect("MSET w_1 9 w_2 5 w_3 7", "OK")
	source.Expect("HSET h_2_x name two", "1")
	source.Expect("SORT ids BY w_* STORE by", "3")
	source.Expect("SORT ids BY w_* LIMIT 0 2 GET # GET h_*_x->name GET w_* STORE {ids}get", "6")
	source.Expect("SORT ids GET w_* STORE w_1", "3")
	source.Expect("SORT missing BY w_* STORE by", "0")
	source.Expect("DEL w_2", "1")
	source.Expect("SORT ids BY w_* DESC STORE again", "3")
	finish()
	harness.Same(t, harness.Contents(t, to.Nodes...), harness.Contents(t, source))
}

func commands(lines ...string) []byte {
	var w resp.Writer
	for _, line := range lines {
		w.Strings(strings.Fields(line)...)
	}
	return w.Buf
}

func TestTheCommandsAfterAPreambleAreImported(t *testing.T) {
	t.Parallel()
	source, to := harness.Node(t), newCluster(t, 2)
	harness.Fill(t, source.Client, "k", 20)
	source.Expect("SET old 1", "OK")
	source.Expect("SAVE", "OK")
	preamble, err := os.ReadFile(filepath.Join(source.Dir, "dump.rdb"))
	harness.Must(t, err)
	later := []string{"INCR old", "RPUSH new a", "RENAME old renamed"}
	for _, command := range later {
		source.Do("%s", command)
	}

	path := filepath.Join(t.TempDir(), "misnamed.rdb")
	for rest, want := range map[string]string{
		"junk":                               "no command starts with",
		string(commands("MULTI", "SET a 1")): "truncate -s",
		string(commands("EVAL return 0")):    "EVAL",
	} {
		harness.Must(t, os.WriteFile(path, slices.Concat(preamble, []byte(rest)), 0o600))
		mustFail(t, to, "import "+path, want)
	}
	harness.Must(t, os.WriteFile(path, slices.Concat(preamble, commands(later...), commands("SELECT 20", "SET gone 1", "FLUSHDB")), 0o600))
	to.Ctl("import %s", path) // which shows that the failures left it empty
	to.Ctl("import --merge %s", path)
	harness.Same(t, harness.Contents(t, to.Nodes...), harness.Contents(t, source))
}

func TestTheFolderOfAnAOFIsImported(t *testing.T) {
	t.Parallel()
	source, replica, to := harness.Node(t, "--appendonly", "yes"), harness.Node(t), newCluster(t, 2)
	replica.Expect(fmt.Sprint("REPLICAOF 127.0.0.1 ", source.Port), "OK")
	harness.Fill(t, source.Client, "base", 20)
	source.Do("BGREWRITEAOF")
	source.AwaitInfo("aof_rewrites", "1")
	harness.Fill(t, source.Client, "later", 20)
	source.Expect("WAIT 1 0", "1") // which leaves a record for replicas in the log
	want := harness.Contents(t, source)
	source.Stop()
	to.Ctl("import %s", filepath.Join(source.Dir, "appendonlydir"))
	harness.Same(t, harness.Contents(t, to.Nodes...), want)
}

func TestRestoringOneShardLeavesTheOthersAlone(t *testing.T) {
	t.Parallel()
	c, dir := newCluster(t, 3), t.TempDir()
	c.Ctl("remove-shard 1 --yes")
	client := c.Client()
	setAll := func(value string) {
		for i := range 100 {
			harness.Must(t, client.Set(t.Context(), fmt.Sprint("k", i), value, 0).Err())
		}
		code := fmt.Sprintf("#!lua name=l\nredis.register_function('f', function() return '%s' end)", value)
		primaries, _ := c.Settle()
		for _, node := range primaries {
			harness.Must(t, node.Client.FunctionLoadReplace(t.Context(), code).Err())
		}
	}
	expectRestored := func(restored slots.Set) {
		t.Helper()
		for i := range 100 {
			key := fmt.Sprint("k", i)
			want := map[bool]string{true: "old", false: "new"}[restored.Has(slots.Of([]byte(key)))]
			if got := harness.Do(t, client, "GET "+key); got != want {
				t.Fatalf("%s is %s, want %s", key, got, want)
			}
		}
	}
	setAll("old")
	c.Ctl("backup %s", dir)
	then := c.Status().Map
	file := filepath.Join(dir, "shard-2-slots-"+strings.ReplaceAll(then.Shard(2).Slots.String(), ",", "_")+".rdb")
	c.Ctl("move --yes --to 3 --slots 6000-7999")
	c.Ctl("move --yes --to 2 --slots 14000-15999")
	now := c.Status().Map
	setAll("new")

	if out := c.Ctl("import --merge %s", file); !strings.Contains(out, "6000-7999") || !strings.Contains(out, "--shard") {
		t.Errorf("it says nothing of the slots that have moved: %s", out)
	}
	expectRestored(then.Shard(2).Slots.Intersect(now.Shard(2).Slots))
	c.Ctl("import --merge --shard 2 %s", dir)
	expectRestored(now.Shard(2).Slots)
	harness.At(c.Nodes, now.Node(now.Shard(3).Primary.ID).Addr).Expect("FCALL f 0", "new")

	c.Ctl("remove-shard 2 --yes")
	mustFail(t, c, "import --merge "+file, "now belong to others")
}
