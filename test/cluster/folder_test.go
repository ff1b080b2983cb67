package cluster_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestAMembersFolderDoesNotStartWithoutJoin(t *testing.T) {
	t.Parallel()
	_, primary, replica := pair(t)
	primary.Expect("CONFIG GET appendonly", "[appendonly yes]")
	primary.Expect("SET k v", "OK")
	replica.Kill()
	primary.Kill()

	alone := harness.NewProcess(t, harness.Program("slotkv-node"), "--bind", "127.0.0.1")
	alone.Dir = primary.Dir
	identity := filepath.Join(alone.Dir, "node.json")
	if alone.Start().Exit() == 0 || !strings.Contains(alone.Log(), "--join") || !strings.Contains(alone.Log(), "delete "+identity) {
		t.Fatal("the start was not refused with the ways out")
	}
	harness.Must(t, os.Remove(identity))
	alone.Start().Ready().Expect("GET k", "v")
}

func TestAStandaloneFolderWithOnlyALibraryGetsNoRole(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1})
	node := harness.Node(t)
	harness.Must(t, node.Client.FunctionLoad(t.Context(), "#!lua name=app\nredis.register_function('f', function() return 1 end)").Err())
	node.Expect("SAVE", "OK")
	node.Stop()
	node.Command = append(node.Command, "--join", c.Join())
	node.Start().Ready()
	harness.Await(t, "the node is turned down", func() bool {
		out, err := c.Command("add-replica 1 --timeout 1s").CombinedOutput()
		if err == nil {
			t.Fatal("a resync has replaced its library")
		}
		return strings.Contains(string(out), "holds function libraries")
	})
}
