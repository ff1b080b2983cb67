package node_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestTheFilesOfRedisLoad(t *testing.T) {
	commands, err := os.ReadFile("testdata/redis/commands.txt")
	harness.Must(t, err)
	model := harness.Node(t)
	for command := range strings.Lines(string(commands)) {
		model.Do("%s", command)
	}
	// Where Redis has not stored how many entries a group has read, a server may work it out or not.
	contents := func(p *harness.Process) map[string]string {
		all := harness.Contents(t, p)
		all["stream"] = regexp.MustCompile(`entries-read \S+`).ReplaceAllString(all["stream"], "")
		return all
	}
	folders, _ := filepath.Glob("testdata/redis/*-*")
	if len(folders) == 0 {
		t.Fatal("there are no samples")
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			node := harness.NewProcess(t, harness.Program("slotkv-node"), "--appendonly", "yes")
			harness.Must(t, os.CopyFS(node.Dir, os.DirFS(folder)))
			for range 2 { // the second time from what the node has made of them
				harness.Same(t, contents(node.Start().Ready()), contents(model))
				node.Kill()
			}
		})
	}
}

func TestATornAOFLoadsAndADamagedOneDoesNot(t *testing.T) {
	node := harness.Node(t, "--appendonly", "yes")
	node.Expect("SET middle v", "OK")
	dial(t, node).send("MULTI\r\nSET a 1\r\nSET b 1\r\nEXEC\r\n").expect("+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n")
	node.Kill()
	path := filepath.Join(node.Dir, "appendonlydir", "appendonly.aof.1.incr.aof")
	whole, err := os.ReadFile(path)
	harness.Must(t, err)

	harness.Must(t, os.WriteFile(path, append(bytes.Clone(whole[:len(whole)-20]), make([]byte, 100)...), 0o600))
	node.Start().Ready().Expect("MGET middle a b", "[v <nil> <nil>]")
	contains(t, node.Log(), "torn end")
	node.Kill()

	at := bytes.Index(whole, []byte("middle"))
	whole[at] ^= 1
	harness.Must(t, os.WriteFile(path, whole, 0o600))
	if node.Start().Exit() == 0 {
		t.Error("the node has started")
	}
	contains(t, node.Log(), fmt.Sprintf("%s at byte %d: checksum mismatch", path, bytes.LastIndex(whole[:at], []byte("#slotkv"))))
	if after, _ := os.ReadFile(path); !bytes.Equal(after, whole) {
		t.Error("the file has changed")
	}
}

func TestASlowReplicaSyncsOnceUnderLoad(t *testing.T) {
	primary := harness.Node(t, "--repl-backlog-size", "1mb")
	primary.Expect("SETRANGE big 30000000 x", "30000001")
	load, slow := harness.StartLoad(t, primary.Client), harness.Node(t)
	slow.Expect(fmt.Sprint("REPLICAOF 127.0.0.1 ", primary.Port), "OK")
	primary.AwaitInfo("sync_full", "1")
	slow.Signal(syscall.SIGSTOP)
	for i := range 5 {
		harness.Must(t, primary.Client.Set(t.Context(), "big", strings.Repeat(fmt.Sprint(i), 3<<20), 0).Err())
	}
	slow.Signal(syscall.SIGCONT)
	load.Finish()
	converge(t, slow, primary)
	primary.ExpectInfo("sync_full", "1")
}
