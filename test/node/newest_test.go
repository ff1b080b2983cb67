package node_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

// restart kills a node, and starts it with appendonly set to a value.
func restart(node *harness.Process, appendOnly string) *harness.Process {
	node.Kill()
	node.Command = append(slices.Clone(node.Command), "--appendonly", appendOnly)
	return node.Start().Ready()
}

func TestANewerAOFIsLoadedThoughAppendonlyIsNo(t *testing.T) {
	node := harness.Node(t)
	node.Expect("SET k saved", "OK")
	node.Expect("SAVE", "OK")
	node.Expect("CONFIG SET appendonly yes", "OK")
	node.AwaitInfo("aof_rewrites", "1")
	node.Expect("SET k logged", "OK")
	for range 2 {
		restart(node, "no").Expect("GET k", "logged")
	}
	node.ExpectInfo("aof_enabled", "0")

	node.Expect("SET k again", "OK")
	node.Expect("SAVE", "OK")
	restart(node, "no").Expect("GET k", "again")
	restart(node, "yes").Expect("GET k", "again")
}

func TestANewerSnapshotIsLoadedThoughAppendonlyIsYes(t *testing.T) {
	node := harness.Node(t, "--appendonly", "yes")
	node.Expect("SET k logged", "OK")
	node.Expect("CONFIG SET appendonly no", "OK")
	node.Expect("SET k saved", "OK")
	node.Expect("SAVE", "OK")
	restart(node, "yes").Expect("APPEND k !", "6")
	restart(node, "yes").Expect("GET k", "saved!")
}

func TestAFullResyncLeavesNoFileOfTheOldHistory(t *testing.T) {
	for during, after := range map[string]string{"yes": "no", "no": "yes"} {
		t.Run("appendonly "+during, func(t *testing.T) {
			primary, node := harness.Node(t), harness.Node(t, "--appendonly", "yes")
			primary.Expect("SET k new", "OK")
			harness.Fill(t, node.Client, "old", 50) // so that its offset is the higher
			node.Expect("SAVE", "OK")
			node.Expect("CONFIG SET appendonly "+during, "OK")
			node.Expect(fmt.Sprint("REPLICAOF 127.0.0.1 ", primary.Port), "OK")
			node.CatchUp(primary)
			harness.Same(t, harness.Contents(t, restart(node, after)), harness.Contents(t, primary))
		})
	}
}

func TestAnOlderSnapshotPutIntoTheFolderDoesNotUndoTheAOF(t *testing.T) {
	node := harness.Node(t, "--appendonly", "yes")
	path := filepath.Join(node.Dir, "dump.rdb")
	node.Expect("SET k monday", "OK")
	node.Expect("SAVE", "OK")
	backup, err := os.ReadFile(path)
	harness.Must(t, err)
	node.Expect("SET k tuesday", "OK")
	node.Stop()
	harness.Must(t, os.WriteFile(path, backup, 0o600))
	harness.Must(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Minute)))
	node.Start().Ready().Expect("GET k", "tuesday")
	contains(t, node.Log(), "move the AOF away")

	node.Stop()
	harness.Must(t, os.RemoveAll(filepath.Join(node.Dir, "appendonlydir")))
	node.Start().Ready().Expect("GET k", "monday")
}

// redisFolder gives a node an AOF of Redis's, written at some time, beside a snapshot that is taken now.
func redisFolder(t *testing.T, written time.Time) *harness.Process {
	node := harness.Node(t)
	node.Expect("SET k saved", "OK")
	node.Expect("SAVE", "OK")
	node.Stop()
	path := filepath.Join(node.Dir, "appendonly.aof")
	harness.Must(t, os.WriteFile(path, []byte("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$6\r\nlogged\r\n"), 0o600))
	harness.Must(t, os.Chtimes(path, written, written))
	return node
}

func TestAnOlderAOFOfUnknownHistoryIsSetAside(t *testing.T) {
	node := redisFolder(t, time.Now().Add(-time.Hour))
	restart(node, "yes").Expect("APPEND k !", "6")
	restart(node, "yes").Expect("GET k", "saved!")
	if kept, _ := filepath.Glob(filepath.Join(node.Dir, "appendonlydir", "superseded-*", "appendonly.aof")); len(kept) != 1 {
		t.Errorf("set aside: %v", kept)
	}
}

func TestANodeThatCannotTellWhichFileIsNewerDoesNotStart(t *testing.T) {
	node := redisFolder(t, time.Now().Add(time.Hour))
	if node.Start().Exit() == 0 {
		t.Error("the node has started")
	}
	contains(t, node.Log(), "cannot tell which is newer", "move the one that you do not want")
	if files, _ := os.ReadDir(node.Dir); len(files) != 2 {
		t.Errorf("the folder now holds %v", files)
	}
	restart(node, "yes").Expect("GET k", "logged")
}

func TestANewerSingleAOFBesideTheFolderIsNotIgnored(t *testing.T) {
	node := harness.Node(t, "--appendonly", "yes")
	node.Expect("SET k ours", "OK")
	node.Stop()
	path := filepath.Join(node.Dir, "appendonly.aof")
	harness.Must(t, os.WriteFile(path, []byte("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$6\r\ntheirs\r\n"), 0o600))
	harness.Must(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Minute)))
	if node.Start().Exit() == 0 {
		t.Error("the node has started")
	}
	contains(t, node.Log(), "appendonly.aof was written after the AOF in")
	harness.Must(t, os.RemoveAll(filepath.Join(node.Dir, "appendonlydir")))
	node.Start().Ready().Expect("GET k", "theirs")
}

func TestTurningTheAOFOnKeepsLibrariesThoughThereAreNoKeys(t *testing.T) {
	node := harness.Node(t)
	harness.Must(t, node.Client.FunctionLoad(t.Context(), "#!lua name=app\nredis.register_function('f', function() return 1 end)").Err())
	node.Expect("CONFIG SET appendonly yes", "OK")
	dial(t, node).send("SET k v\r\nWAITAOF 1 0 0\r\n").expect("+OK\r\n*2\r\n:1\r\n:0\r\n")
	restart(node, "yes").Expect("FCALL f 0", "1")
}
