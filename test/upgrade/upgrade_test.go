// Package upgrade_test starts the present programs, with default options, on folders that a release has written.
//
// Each archive in testdata/RELEASE holds such folders, and in want.json the keys as that release showed
// them. record_test.go makes the archives.
package upgrade_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/disaster"
	"github.com/slotkv/slotkv/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// A sample is an unpacked archive.
type sample struct {
	*testing.T
	dir  string
	want map[string]string
}

// eachSample runs a test on the archives whose names match a pattern.
func eachSample(t *testing.T, pattern string, test func(sample)) {
	t.Parallel()
	archives, _ := filepath.Glob("testdata/*/" + pattern + ".tar.gz")
	if len(archives) == 0 {
		t.Fatal("there are no samples")
	}
	for _, archive := range archives {
		t.Run(strings.TrimPrefix(archive, "testdata/"), func(t *testing.T) {
			t.Parallel()
			s := sample{T: t, dir: t.TempDir(), want: map[string]string{}}
			harness.Must(t, exec.Command("tar", "-xzf", archive, "-C", s.dir).Run())
			text, err := os.ReadFile(filepath.Join(s.dir, "want.json"))
			harness.Must(t, err)
			var values map[string][]byte
			harness.Must(t, json.Unmarshal(text, &values))
			for key, value := range values {
				s.want[key] = string(value)
			}
			test(s)
		})
	}
}

func (s sample) folders(pattern string) []string {
	folders, _ := filepath.Glob(filepath.Join(s.dir, pattern))
	return folders
}

func (s sample) expect(client harness.Doer, command, want string) {
	s.Helper()
	if got := harness.Do(s, client, command); got != want {
		s.Fatalf("%s: got %q, want %q", command, got, want)
	}
}

// takeFilters checks and deletes the filters, which harness.Contents cannot show.
func (s sample) takeFilters(client harness.Doer) {
	for _, command := range []string{"BF.EXISTS {f}bloom item", "CF.EXISTS {f}cuckoo item"} {
		if got := harness.Do(s, client, command); got != "1" && got != "true" {
			s.Fatalf("%s: got %q", command, got)
		}
	}
	s.expect(client, "DEL {f}bloom {f}cuckoo", "2")
}

func (s sample) expectOtherDatabase(node *harness.Process) {
	client := redis.NewClient(&redis.Options{Addr: node.Addr(), DB: 5})
	defer client.Close()
	s.expect(client, "GET far", "away")
}

func (s sample) expectCluster(c *harness.Cluster) {
	primaries, replicas := c.Settle()
	harness.Await(s, "check passes", func() bool { return c.Command("check").Run() == nil })
	for _, node := range append(primaries, replicas...) {
		s.expect(node.Client, "FCALL_RO seven 0", "7")
	}
	harness.Same(s, c.Contents(), s.want)
}

func TestAStandaloneNodesFolderOpens(t *testing.T) {
	eachSample(t, "standalone*", func(s sample) {
		node := harness.NewProcess(s, harness.Program("slotkv-node"), "--bind", "127.0.0.1")
		node.Dir = filepath.Join(s.dir, "node-0")
		s.takeFilters(node.Start().Ready().Client)
		for range 2 { // the second time from what the node has made of it
			harness.Same(s, harness.Contents(s, node), s.want)
			s.expect(node.Client, "FCALL_RO seven 0", "7")
			s.expectOtherDatabase(node)
			node.Stop()
			node.Start().Ready()
		}
	})
}

func TestAClustersFoldersOpen(t *testing.T) {
	eachSample(t, "*sharded*", func(s sample) {
		c := harness.Reopen(s, harness.Program("slotkv-node"), s.folders("sentinel-*"), s.folders("node-*"))
		c.Settle()
		primary, _ := c.Shard("f")
		s.takeFilters(primary.Client)
		s.expectCluster(c)
		m := c.Status().Map
		if !m.Sharded() {
			s.expectOtherDatabase(primary)
		}
		if moved := slots.Span(0, 3999); strings.Contains(s.Name(), "mid-move") && moved.Without(m.Shard(2).Slots).Len() > 0 {
			s.Errorf("the move has not finished: shard 2 has %s", m.Shard(2).Slots)
		}
	})
}

func TestABackupIsRestored(t *testing.T) {
	eachSample(t, "backup", func(s sample) {
		c := harness.NewCluster(s, harness.Shape{Sentinels: 1, Shards: 3, Replicas: 1})
		backup := filepath.Join(s.dir, "backup")
		c.Ctl("verify %s", backup)
		c.Ctl("restore %s", backup)
		c.Ctl("restore --shard 2 --yes %s", backup)
		s.takeFilters(c.Client())
		s.expectCluster(c)

		files := s.folders("backup/*.rdb")
		harness.Must(s, os.Remove(files[0]))
		disaster.Refused(s, c, "restore --yes "+backup, "it is missing")
		harness.Must(s, os.Link(files[1], files[0]))
		disaster.Refused(s, c, "restore --yes "+backup, "is damaged")
		s.expectCluster(c)
	})
}

func TestABackupIsImported(t *testing.T) {
	eachSample(t, "backup", func(s sample) {
		c := harness.NewCluster(s, harness.Shape{Sentinels: 1, Shards: 3, Replicas: 1})
		backup := filepath.Join(s.dir, "backup")
		c.Ctl("import %s", backup)
		out, err := c.Command("import --merge %s", s.folders("backup/*")[0]).CombinedOutput()
		if numbered := len(s.folders("backup/shard-*-of-*")) > 0; numbered && (err == nil || !strings.Contains(string(out), "--shard")) {
			s.Errorf("a file that does not name its shard was merged: %s", out)
		}
		c.Ctl("import --merge --shard 2 %s", backup)
		s.takeFilters(c.Client())
		s.expectCluster(c)
	})
}

func TestFoldersWithoutAMapAreNotTakenForAHealthyCluster(t *testing.T) {
	eachSample(t, "sharded-aof", func(s sample) {
		c := harness.Reopen(s, harness.Program("slotkv-node"), []string{s.TempDir()}, nil)
		harness.Await(s, "the sentinel has founded a cluster", func() bool { return c.Status().Map.Cluster != "" })
		node := c.NewNode()
		node.Dir = s.folders("node-*")[0]
		node.Start().Ready()
		harness.Await(s, "the node is heard", func() bool { return c.Status().Forgotten != "" })
		disaster.Refused(s, c, "--timeout 1s create --shards 1 --replicas 0", "clusterctl recover")
		disaster.Refused(s, c, "--timeout 3s recover --yes", "If no folder has a map.json")
	})
}
