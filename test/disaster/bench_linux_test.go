package disaster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

// fill writes strings of 16 and 32 bytes into a cluster of one shard.
func fill(b *testing.B, node *harness.Process, keys int) {
	const atOnce = 20_000
	script := "for i = ARGV[1], ARGV[1] + ARGV[2] - 1 do redis.call('SET', string.format('key:%012d', i), redis.sha1hex(i):sub(1, 32)) end"
	for first := 0; first < keys; first += atOnce {
		node.Client.Eval(b.Context(), script, nil, first, atOnce)
	}
	node.Expect("DBSIZE", fmt.Sprint(keys))
}

// These benchmarks need SLOTKV_TEST_BUILD=-tags=none, or the nodes check their invariants.

// BenchmarkGrowth reports the seconds, the CPU time outside the kernel and the peak memory of clusterctl's commands, for two sizes of data.
func BenchmarkGrowth(b *testing.B) {
	for _, keys := range []int{2_000_000, 20_000_000} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			from, to, saved, archived := newCluster(b, 1, 0), newCluster(b, 2, 0), b.TempDir(), b.TempDir()
			measure := func(name string, c *harness.Cluster, command string) {
				syscall.Sync()                         // or it would wait for the disk behind what the fill has written
				words := c.Command("%s", command).Args // which would be given up after the tests' patience
				cmd, began := exec.Command(words[0], words[1:]...), time.Now()
				if out, err := cmd.CombinedOutput(); err != nil {
					b.Fatalf("%v: %s", err, out)
				}
				b.ReportMetric(time.Since(began).Seconds(), name+"-s")
				b.ReportMetric(cmd.ProcessState.UserTime().Seconds(), name+"-user-s")
				b.ReportMetric(float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10), name+"-MiB")
			}
			archiver := StartArchiver(b, from, archived) // so that all keys are in the log
			fill(b, from.Nodes[0], keys)
			archiver.Stop()
			for from.Nodes[0].Info("aof_rewrite_in_progress") != "0" { // A node takes one snapshot at a time.
				time.Sleep(time.Second)
			}
			measure("backup", from, "backup "+saved)
			from.Nodes[0].Kill()
			for _, source := range [][2]string{{"restore", saved}, {"restore-archive", archived}} {
				measure(source[0], to, "restore --yes "+source[1])
				if size := to.Client().DBSize(b.Context()).Val(); size != int64(keys) {
					b.Fatalf("%d keys were restored", size)
				}
				harness.Must(b, to.Client().ForEachMaster(b.Context(), func(ctx context.Context, node *redis.Client) error {
					return node.FlushAll(ctx).Err()
				}))
			}
		})
	}
}

// cpuTime returns how long all threads of a process have run.
func cpuTime(b *testing.B, pid string) (total time.Duration) {
	threads, _ := filepath.Glob("/proc/" + pid + "/task/*/schedstat")
	for _, thread := range threads {
		text, _ := os.ReadFile(thread)
		var ran time.Duration
		_, _ = fmt.Sscan(string(text), &ran) // It may have ended.
		total += ran
	}
	if total == 0 {
		b.Fatal("the system does not tell the time of threads")
	}
	return total
}

// BenchmarkCostOfArchiving compares a primary's SETs per CPU second with and without an archiver, in alternating rounds.
// It needs valkey-benchmark on the PATH.
func BenchmarkCostOfArchiving(b *testing.B) {
	const rounds = 21
	for _, load := range []struct{ pipeline, size, requests int }{{16, 32, 500_000}, {1, 32, 50_000}, {16, 1024, 100_000}} {
		b.Run(fmt.Sprintf("pipeline=%d/bytes=%d", load.pipeline, load.size), func(b *testing.B) {
			c := newCluster(b, 1, 1)
			primary, _ := c.Shard("")
			pid := primary.Info("process_id")
			run := func(requests int) {
				flags := fmt.Sprintf("-p %d -t set -r 20000 -c 50 -P %d -d %d -n %d", primary.Port, load.pipeline, load.size, requests)
				harness.Must(b, exec.Command("valkey-benchmark", strings.Fields(flags)...).Run())
			}
			c.Ctl("config set auto-aof-rewrite-percentage 0") // A rewrite would fall into one round or the other.
			// Both kinds of round begin alike, since what a machine has just done shows in the cost of fresh memory.
			cost := func(archived bool) float64 {
				for _, node := range c.Nodes {
					node.Do("BGREWRITEAOF")
					node.AwaitInfo("aof_rewrite_in_progress", "0")
				}
				dir := b.TempDir()
				defer os.RemoveAll(dir)
				archiver := StartArchiver(b, c, dir)
				if !archived {
					archiver.Kill()
				}
				run(load.requests / 8)
				before := cpuTime(b, pid)
				run(load.requests)
				took := cpuTime(b, pid) - before
				if archived {
					archiver.Stop()
				}
				if strings.Contains(archiver.Log(), "WARN") {
					b.Fatalf("the archiver has not kept up:\n%s", archiver.Log())
				}
				return took.Seconds()
			}
			var ratios []float64
			for round := range rounds {
				costs := map[bool]float64{}
				for _, archived := range []bool{round%2 == 0, round%2 != 0} {
					costs[archived] = cost(archived)
				}
				ratios = append(ratios, costs[false]/costs[true])
			}
			slices.Sort(ratios)
			b.ReportMetric(ratios[0], "lowest")
			b.ReportMetric(ratios[rounds/2], "median")
			b.ReportMetric(ratios[rounds-1], "highest")
		})
	}
}
