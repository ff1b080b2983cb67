package node_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestASnapshotIsThePointAtWhichItBegan(t *testing.T) {
	node := harness.Node(t)
	harness.Fill(t, node.Client, "k", 3000)
	dial(t, node).send("SELECT 5\r\nSET far away\r\n").expect("+OK\r\n+OK\r\n")
	want := harness.Contents(t, node)
	node.Expect("BGSAVE", "Background saving started")
	node.Expect("HSET k99h 0 changed", "0")
	node.Expect("FLUSHDB", "OK")
	node.AwaitInfo("rdb_saves", "1")
	node.Kill()
	harness.Same(t, harness.Contents(t, node.Start().Ready()), want)
	dial(t, node).send("SELECT 5\r\nGET far\r\n").expect("+OK\r\n$4\r\naway\r\n")
}

func TestAKillDuringASaveLeavesTheOldFile(t *testing.T) {
	node := harness.Node(t)
	node.Expect("SET k old", "OK")
	node.Expect("SAVE", "OK")
	files := func() int {
		all, err := os.ReadDir(node.Dir)
		harness.Must(t, err)
		return len(all)
	}
	clean := files()
	for caught := false; !caught; { // the save may win the race
		node.Expect("SETRANGE big 100000000 x", "100000001")
		node.Expect("BGSAVE", "Background saving started")
		harness.Await(t, "the save has begun", func() bool { return files() > clean || node.Info("rdb_bgsave_in_progress") == "0" })
		node.Kill()
		caught = files() > clean
		node.Start().Ready().Expect("GET k", "old")
	}
	if files() != clean {
		t.Error("the temporary file is still there")
	}
}

func TestSaveRulesAndShutdown(t *testing.T) {
	node := harness.Node(t, "--save", "1 2")
	node.Expect("MSET a 1 b 2", "OK")
	node.AwaitInfo("rdb_saves", "1")
	node.Expect("SET c 3", "OK")
	node.Stop()
	node.Start().Ready().Expect("INCR c", "4")
	node.Do("SHUTDOWN NOSAVE")
	if node.Exit() != 0 {
		t.Error("SHUTDOWN did not end cleanly")
	}
	node.Start().Ready().Expect("MGET a b c", "[1 2 3]")
}

func TestANodeThatCannotSaveStaysUp(t *testing.T) {
	node := harness.Node(t)
	node.Expect("SET k v", "OK")
	harness.Must(t, os.MkdirAll(filepath.Join(node.Dir, "dump.rdb", "in the way"), 0o700))
	node.Expect("SHUTDOWN SAVE", "ERR Errors trying to SHUTDOWN. Check logs.")
	node.ExpectInfo("rdb_last_bgsave_status", "err")
	node.Expect("APPEND k w", "2")
}

func TestTheAOFHasEveryAcknowledgedWriteAfterAKill(t *testing.T) {
	for _, policy := range []string{"always", "everysec", "no"} {
		t.Run(policy, func(t *testing.T) {
			node := harness.Node(t, "--appendonly", "yes", "--appendfsync", policy, "--auto-aof-rewrite-min-size", "20kb")
			load := harness.StartLoad(t, node.Client)
			for range 3 {
				harness.Await(t, "the AOF has been rewritten", func() bool { return node.Info("aof_rewrites") != "0" })
				node.Kill()
				node.Start().Ready()
				load.Advance()
			}
			load.Finish()
		})
	}
}

func TestTheAOFCanBeSwitchedAtRunTime(t *testing.T) {
	node := harness.Node(t)
	harness.Fill(t, node.Client, "before", 200)
	node.Expect("CONFIG SET appendonly yes", "OK")
	harness.Fill(t, node.Client, "during", 200)
	node.AwaitInfo("aof_rewrites", "1")
	node.Expect("CONFIG SET appendonly no", "OK")
	node.Expect("DEL before0", "1")
	node.Expect("CONFIG SET appendonly yes", "OK")
	dial(t, node).send("SET last v\r\nWAITAOF 1 0 0\r\n").expect("+OK\r\n*2\r\n:1\r\n:0\r\n")
	want := harness.Contents(t, node)
	node.Kill()
	node.Command = append(node.Command, "--appendonly", "yes")
	harness.Same(t, harness.Contents(t, node.Start().Ready()), want)
}

func TestADumpIsKeptWhenTheAOFIsFirstTurnedOn(t *testing.T) {
	node := harness.Node(t)
	node.Expect("SET k v", "OK")
	node.Expect("SAVE", "OK")
	node.Stop()
	node.Command = append(node.Command, "--appendonly", "yes")
	node.Start().Ready().Expect("APPEND k w", "2")
	node.Kill()
	node.Start().Ready().Expect("GET k", "vw")
}

func TestADamagedDumpStopsTheStart(t *testing.T) {
	node := harness.Node(t)
	harness.Fill(t, node.Client, "k", 10)
	node.Expect("SAVE", "OK")
	node.Stop()
	harness.Must(t, os.Truncate(filepath.Join(node.Dir, "dump.rdb"), 300))
	if node.Start().Exit() == 0 {
		t.Error("the node has started")
	}
	contains(t, node.Log(), "dump.rdb", "byte")
}

func TestADumpThatCommandsFollowStopsTheStart(t *testing.T) {
	node := harness.Node(t)
	node.Expect("SAVE", "OK")
	node.Stop()
	path := filepath.Join(node.Dir, "dump.rdb")
	preamble, err := os.ReadFile(path)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(path, append(preamble, "*2\r\n$4\r\nINCR\r\n$1\r\nn\r\n"...), 0o600))
	if node.Start().Exit() == 0 {
		t.Error("the node has started")
	}
	contains(t, node.Log(), "name it appendonly.aof")
	harness.Must(t, os.Rename(path, filepath.Join(node.Dir, "appendonly.aof")))
	node.Start().Ready().Expect("GET n", "1")
}
