//go:build record

// This file makes the samples of a release, from its programs:
//
//	SLOTKV_RELEASE_BIN=path/to/its/bin SLOTKV_RELEASE=5fcc5d0 go test -tags record -run Record ./test/upgrade

package upgrade_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

const library = "#!lua name=l\nredis.register_function{function_name='seven', callback=function() return 7 end, flags={'no-writes'}}"

type recording struct {
	*testing.T
	dir string
}

func released(program string) string { return filepath.Join(os.Getenv("SLOTKV_RELEASE_BIN"), program) }

func record(t *testing.T, name string, write func(recording)) {
	t.Run(name, func(t *testing.T) {
		r := recording{t, t.TempDir()}
		write(r)
		archive := filepath.Join("testdata", os.Getenv("SLOTKV_RELEASE"), name+".tar.gz")
		harness.Must(t, exec.Command("tar", "--format=posix", "--owner=0", "--group=0", "-czf", archive, "-C", r.dir, ".").Run())
	})
}

func (r recording) folders(kind string, count int) (all []string) {
	for i := range count {
		all = append(all, filepath.Join(r.dir, fmt.Sprint(kind, "-", i)))
	}
	return all
}

func (r recording) ctl(c *harness.Cluster, command string) *exec.Cmd {
	return exec.CommandContext(r.Context(), released("clusterctl"), strings.Fields("--addr "+c.Join()+" "+command)...)
}

func (r recording) start(nodes int, appendOnly string) *harness.Cluster {
	return harness.Reopen(r, released("slotkv-node"), r.folders("sentinel", 3), r.folders("node", nodes), "--appendonly", appendOnly)
}

func (r recording) create(nodes int, appendOnly, options string) *harness.Cluster {
	c := r.start(nodes, appendOnly)
	harness.Must(r, r.ctl(c, "create "+options).Run())
	return c
}

type client interface {
	redis.Cmdable
	harness.Doer
}

// fill writes every type, before and after a save and a rewrite of all nodes, and notes the result.
func (r recording) fill(client client, primaries, all []*harness.Process) {
	harness.Fill(r, client, "early", 10)
	for _, node := range primaries {
		harness.Must(r, node.Client.FunctionLoad(r.Context(), library).Err())
	}
	for _, node := range all {
		node.Expect("SAVE", "OK")
		if node.Info("aof_enabled") == "1" {
			node.Do("BGREWRITEAOF")
			node.AwaitInfo("aof_rewrites", "1")
		}
	}
	harness.Fill(r, client, "k", 100)
	for _, command := range []string{"PFADD visitors a b c", "SETBIT bitmap 1000 1", "GEOADD places 13.4 52.5 berlin", "DEL early1"} {
		harness.Do(r, client, command)
	}
	for i := range 100 { // Fill's deadlines would pass.
		for _, key := range []string{fmt.Sprint("k", i), fmt.Sprint("early", i), fmt.Sprint("k", i, "hlszx"[i%5:][:1])} {
			harness.Do(r, client, fmt.Sprint("EXPIREAT ", key, " ", 9_000_000_000+i))
		}
	}
	want := map[string][]byte{}
	for key, value := range harness.Contents(r, primaries...) {
		want[key] = []byte(value)
	}
	text, err := json.Marshal(want)
	harness.Must(r, err)
	harness.Must(r, os.WriteFile(filepath.Join(r.dir, "want.json"), text, 0o600))
	harness.Do(r, client, "BF.ADD {f}bloom item")
	harness.Do(r, client, "CF.ADD {f}cuckoo item")
	if primaries[0].Info("cluster_enabled") == "0" {
		harness.Do(r, client, "SET far away")
		harness.Do(r, client, "MOVE far 5")
	}
}

func (r recording) fillCluster(c *harness.Cluster) {
	primaries, _ := c.Settle()
	if len(primaries) == 1 {
		r.fill(primaries[0].Client, primaries, c.Nodes)
	} else {
		r.fill(c.Client(), primaries, c.Nodes)
	}
}

func stopAll(c *harness.Cluster, signal syscall.Signal) {
	all := slices.Concat(c.Sentinels, c.Nodes)
	for _, p := range all {
		p.Signal(signal)
	}
	for _, p := range all {
		p.Exit()
	}
}

func TestRecord(t *testing.T) {
	for appendOnly, suffix := range map[string]string{"yes": "-aof", "no": ""} {
		record(t, "standalone"+suffix, func(r recording) {
			node := harness.NewProcess(r, released("slotkv-node"), "--bind", "127.0.0.1", "--appendonly", appendOnly)
			node.Dir = r.folders("node", 1)[0]
			alone := []*harness.Process{node.Start().Ready()}
			r.fill(node.Client, alone, alone)
			if appendOnly == "yes" {
				node.Kill() // so that the snapshot is the older
			} else {
				node.Stop()
			}
		})
		record(t, "unsharded"+suffix, func(r recording) {
			c := r.create(2, appendOnly, "--unsharded")
			r.fillCluster(c)
			stopAll(c, syscall.SIGTERM)
		})
		record(t, "sharded"+suffix, func(r recording) {
			c := r.create(4, appendOnly, "--shards 2")
			r.fillCluster(c)
			harness.Must(r, r.ctl(c, "move --yes --to 2 --slots 100-999").Run())
			harness.Must(r, r.ctl(c, "failover 1").Run())
			c.Settle()
			stopAll(c, syscall.SIGTERM)
		})
	}
	record(t, "sharded-with-a-stale-aof", func(r recording) {
		c := r.create(4, "yes", "--shards 2")
		stopAll(c, syscall.SIGTERM)
		c = r.start(4, "no")
		r.fillCluster(c)
		stopAll(c, syscall.SIGTERM)
	})
	record(t, "sharded-mid-move", func(r recording) {
		c := r.create(4, "yes", "--shards 2")
		r.fillCluster(c)
		target, replicas := c.Shard("a")
		before := target.Info("master_repl_offset")
		replicas[0].Signal(syscall.SIGSTOP) // The flip waits for it.
		harness.Must(r, r.ctl(c, "move --yes --to 2 --slots 0-3999").Start())
		harness.Await(r, "the target has keys of the move", func() bool {
			return target.Info("master_repl_offset") != before && len(c.Status().Map.Moves) > 0
		})
		stopAll(c, syscall.SIGKILL)
	})
	record(t, "backup", func(r recording) {
		c := recording{r.T, r.TempDir()}.create(4, "no", "--shards 2")
		r.fillCluster(c)
		harness.Must(r, r.ctl(c, "backup "+filepath.Join(r.dir, "backup")).Run())
	})
}
