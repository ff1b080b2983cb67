package cluster_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

var noAOF = []string{"--appendonly", "no", "--save", "3600 1"}

// awaitCheck waits until check passes or, given a text, fails with that.
func awaitCheck(t *testing.T, c *harness.Cluster, problem string) {
	t.Helper()
	harness.Await(t, "check says "+problem, func() bool {
		output, passes := checks(c)
		return passes == (problem == "") && strings.Contains(output, problem)
	})
}

func awaitAlone(t *testing.T, c *harness.Cluster, primary *harness.Process) {
	t.Helper()
	harness.Await(t, "the primary knows that it is alone in its set", func() bool {
		status := c.Status()
		shard := status.Map.Shard(1)
		return len(shard.InSync) == 1 && status.Nodes[shard.Primary.ID].Report.MapVersion == status.Map.Version
	})
	awaitPrimary(t, primary)
}

// restart ends all the processes, and then starts them again.
func restart(signal syscall.Signal, processes ...*harness.Process) {
	for _, p := range processes {
		p.Signal(signal)
	}
	for _, p := range processes {
		p.Exit()
	}
	for _, p := range processes {
		p.Start()
	}
}

func copyFolder(t *testing.T, dir string) string {
	t.Helper()
	copied := t.TempDir()
	harness.Must(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func TestAWholeShardRestartsWithNoLossAndNoAlarm(t *testing.T) {
	for name, how := range map[string]struct {
		signal  syscall.Signal
		options []string
	}{
		"killed":                 {syscall.SIGKILL, nil},
		"stopped":                {syscall.SIGTERM, nil},
		"stopped without an AOF": {syscall.SIGTERM, noAOF},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, a, b := pair(t, how.options...)
			harness.Fill(t, a.Client, "k", 100)
			want := c.Contents()
			restart(how.signal, a, b)
			holdsAll(t, c, want)
			awaitCheck(t, c, "")
		})
	}
}

func TestALossFailsCheckUntilItIsAcknowledged(t *testing.T) {
	for name, lose := range map[string]func(t *testing.T, a, b *harness.Process){
		"killed": func(_ *testing.T, a, b *harness.Process) { restart(syscall.SIGKILL, a, b) },
		"stopped without saving": func(_ *testing.T, a, b *harness.Process) {
			b.Signal(syscall.SIGSTOP)
			a.Do("SHUTDOWN NOSAVE NOW")
			a.Exit()
			b.Kill()
			a.Start()
			b.Start()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, a, b := pair(t, noAOF...)
			a.Expect("SET saved 1", "OK")
			a.Expect("SAVE", "OK")
			a.Expect("SET last 1", "OK")
			lose(t, a, b)
			primaries, _ := c.Settle()
			primaries[0].Expect("DBSIZE", "1")
			awaitCheck(t, c, "clusterctl acknowledge")
			says(t, c.Ctl("events"), "acknowledged writes")

			restart(syscall.SIGKILL, c.Sentinels...)
			awaitCheck(t, c, "clusterctl acknowledge")
			says(t, c.Ctl("acknowledge"), "Cleared: shard 1")
			awaitCheck(t, c, "")
		})
	}
}

func TestAnOldCopyOfEveryFolderIsALoss(t *testing.T) {
	t.Parallel()
	c, a, b := pair(t)
	a.Expect("SET old 1", "OK")
	a.Signal(syscall.SIGSTOP)
	b.Signal(syscall.SIGSTOP)
	oldA, oldB := copyFolder(t, a.Dir), copyFolder(t, b.Dir)
	restart(syscall.SIGKILL, a, b)
	primaries, _ := c.Settle()
	primaries[0].Expect("SET new 1", "OK")
	harness.Await(t, "the mark has risen", func() bool {
		shard := c.Status().Map.Shard(1)
		return shard.HighWater.Offset > shard.Inherited.Offset
	})
	a.Dir, b.Dir = oldA, oldB
	restart(syscall.SIGKILL, a, b)
	awaitCheck(t, c, "has lost at least")
}

func TestAnEmptyPrimaryWaitsForTheReplicaThatHasEverything(t *testing.T) {
	t.Parallel()
	c, replica, primary := pair(t, noAOF...)
	c.Ctl("failover") // to a node that has an empty snapshot from its first sync
	c.Settle()
	harness.Fill(t, primary.Client, "k", 100)
	want := c.Contents()
	replica.Signal(syscall.SIGSTOP)
	awaitAlone(t, c, primary)
	restart(syscall.SIGKILL, primary)
	harness.Await(t, "the shard waits for the replica", func() bool { return strings.Contains(c.Status().Waiting[1], replica.Addr()) })
	replica.Signal(syscall.SIGCONT)
	holdsAll(t, c, want)
	awaitCheck(t, c, "")
}

func TestALonePrimarysLastWriteIsNotLostSilently(t *testing.T) {
	t.Parallel()
	c, primary, replica := pair(t, noAOF...)
	primary.Expect("SET shared 1", "OK")
	replica.Signal(syscall.SIGSTOP)
	awaitAlone(t, c, primary)
	primary.Expect("SET alone 1", "OK")
	restart(syscall.SIGKILL, primary)
	replica.Signal(syscall.SIGCONT)
	awaitCheck(t, c, "clusterctl acknowledge")
}

func TestMinReplicasHoldsForWritesThatHaveRun(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{
		Sentinels: 1, Shards: 1, Replicas: 1, Options: []string{"--min-replicas-to-write", "1"}, SentinelOptions: []string{"--down-after-ms", "3000"},
	})
	primary, replicas := c.Shard("")
	harness.Await(t, "writes are taken", func() bool { return primary.Do("SET before 1") == "OK" })
	replicas[0].Signal(syscall.SIGSTOP)
	if got := primary.Do("SET during 1"); got == "OK" {
		t.Fatal("the primary alone has acknowledged a write")
	}
	awaitAlone(t, c, primary)
	expectPrefix(t, primary, "SET after 1", "NOREPLICAS")
	primary.Expect("GET before", "1")
	awaitCheck(t, c, "min-replicas-to-write")
	replicas[0].Signal(syscall.SIGCONT)
	harness.Await(t, "writes are taken again", func() bool { return primary.Do("SET after 1") == "OK" })
}

func TestCheckFailsWhileAShardRefusesWritesForMemory(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1})
	primary, _ := c.Shard("")
	awaitCheck(t, c, "")
	primary.Expect("SETRANGE big 4000000 x", "4000001")
	primary.Expect("CONFIG SET maxmemory 2mb", "OK")
	awaitCheck(t, c, "shard 1 refuses writes: its primary is over maxmemory")
	primary.Expect("DEL big", "1")
	awaitCheck(t, c, "")
}
