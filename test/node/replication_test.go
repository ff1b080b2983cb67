package node_test

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/bed"
)

func replicaOf(primary *bed.Process) []string {
	return []string{"--replicaof", "127.0.0.1", strconv.Itoa(primary.Port)}
}

func converge(t *testing.T, replica, primary *bed.Process) {
	t.Helper()
	replica.CatchUp(primary)
	bed.Same(t, bed.Contents(t, replica), bed.Contents(t, primary))
}

func TestAReplicaFollowsAndResumes(t *testing.T) {
	primary, replica := bed.Node(t), bed.Node(t)
	replica.Expect("SET own data", "OK")
	bed.Fill(t, primary.Client, "before", 500)
	load := bed.StartLoad(t, primary.Client)
	replica.Expect("REPLICAOF 127.0.0.1 "+strconv.Itoa(primary.Port), "OK")
	replica.AwaitInfo("master_link_status", "up")
	replica.Expect("SET k v", "READONLY You can't write against a read only replica.")
	primary.Expect("CLIENT KILL TYPE replica", "1")
	bed.Fill(t, primary.Client, "after", 100)
	if errors := load.Finish(); len(errors) > 0 {
		t.Error(errors[0])
	}
	converge(t, replica, primary)
	primary.ExpectInfo("sync_full", "1")
	primary.ExpectInfo("sync_partial_ok", "1")
	contains(t, replica.Do("ROLE"), "[slave 127.0.0.1 "+strconv.Itoa(primary.Port)+" connected ")
	dial(t, primary).send("SET k v\r\nWAIT 1 0\r\nWAIT 2 10\r\n").expect("+OK\r\n:1\r\n:1\r\n")
	replica.Expect("GET k", "v")
}

func TestARestartedReplicaResumesFromItsFiles(t *testing.T) {
	for name, c := range map[string]struct {
		options []string
		stop    func(*bed.Process)
	}{
		"stopped, from the AOF":  {[]string{"--appendonly", "yes"}, (*bed.Process).Stop},
		"killed, from the AOF":   {[]string{"--appendonly", "yes"}, (*bed.Process).Kill},
		"stopped, from the dump": {[]string{"--save", "3600 1"}, (*bed.Process).Stop},
	} {
		t.Run(name, func(t *testing.T) {
			primary := bed.Node(t)
			replica := bed.Node(t, append(replicaOf(primary), c.options...)...)
			replica.CatchUp(primary)
			bed.Fill(t, primary.Client, "before", 100)
			elsewhere := dial(t, primary).send("SELECT 3\r\nINCR n\r\nWAIT 1 0\r\n").expect("+OK\r\n:1\r\n:1\r\n")
			c.stop(replica)
			elsewhere.send("INCR n\r\n").expect(":2\r\n")
			bed.Fill(t, primary.Client, "meanwhile", 20)
			converge(t, replica.Start(), primary)
			dial(t, replica).send("SELECT 3\r\nGET n\r\n").expect("+OK\r\n$1\r\n2\r\n")
			primary.ExpectInfo("sync_full", "1")
			primary.ExpectInfo("sync_partial_ok", "1")
		})
	}
}

func TestAChainOfReplicasSwapsRolesWithoutAFullResync(t *testing.T) {
	a := bed.Node(t)
	b := bed.Node(t, replicaOf(a)...)
	c := bed.Node(t, replicaOf(b)...)
	bed.Fill(t, a.Client, "first", 50)
	b.CatchUp(a)
	c.CatchUp(a)
	b.Expect("REPLICAOF NO ONE", "OK")
	bed.Fill(t, b.Client, "second", 50)
	a.Expect("SLAVEOF 127.0.0.1 "+strconv.Itoa(b.Port), "OK")
	converge(t, a, b)
	converge(t, c, b)
	b.ExpectInfo("sync_full", "1")
}

func TestASlowReplicaOutlastsTheBacklog(t *testing.T) {
	primary := bed.Node(t, "--repl-backlog-size", "1mb")
	replica := bed.Node(t, replicaOf(primary)...)
	replica.CatchUp(primary)
	load := bed.StartLoad(t, primary.Client)
	replica.Signal(syscall.SIGSTOP)
	for i := range 15 {
		bed.Must(t, primary.Client.Set(t.Context(), "big"+strconv.Itoa(i%3), strings.Repeat(strconv.Itoa(i%10), 3<<20), 0).Err())
	}
	replica.Signal(syscall.SIGCONT)
	load.Finish()
	converge(t, replica, primary)
	primary.ExpectInfo("sync_full", "1")
	primary.ExpectInfo("sync_partial_ok", "0")
}

func TestAReplicaKeepsItsDataUntilTheCutIsWhole(t *testing.T) {
	primary, replica := bed.Node(t), bed.Node(t, "--appendonly", "yes")
	bed.Fill(t, replica.Client, "old", 50)
	want := bed.Contents(t, replica)
	primary.Expect("SETRANGE big 400000000 x", "400000001")
	replica.Expect("REPLICAOF 127.0.0.1 "+strconv.Itoa(primary.Port), "OK")
	for replica.Info("master_sync_in_progress") != "1" {
		replica.ExpectInfo("master_link_status", "down")
	}
	primary.Kill()
	replica.AwaitInfo("master_sync_in_progress", "0")
	bed.Same(t, bed.Contents(t, replica), want)
	replica.Kill()
	bed.Same(t, bed.Contents(t, replica.Start().Ready()), want)
}

func TestAReplicaHidesADeadKeyAndLeavesItsDeletionToThePrimary(t *testing.T) {
	primary := bed.Node(t)
	replica := bed.Node(t, replicaOf(primary)...)
	replica.CatchUp(primary)
	dial(t, primary).send("MULTI\r\nSET k v PX 50\r\nCLIENT PAUSE 600000 WRITE\r\nEXEC\r\n").expect("+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n")
	replica.CatchUp(primary)
	bed.Await(t, "the key is dead", func() bool { return replica.Do("GET k") == "nil" })
	replica.Expect("TTL k", "-2")
	replica.Expect("DBSIZE", "1")
	primary.Expect("CLIENT UNPAUSE", "OK")
	bed.Await(t, "the key is deleted", func() bool { return replica.Do("DBSIZE") == "0" })
}

func TestMinReplicasToWrite(t *testing.T) {
	primary := bed.Node(t, "--min-replicas-to-write", "1")
	primary.Expect("SET k v", "NOREPLICAS Not enough good replicas to write.")
	bed.Node(t, replicaOf(primary)...)
	bed.Await(t, "writes are taken", func() bool { return primary.Do("SET k v") == "OK" })
}

// A cut uses its buffer again, however large a key has made it.
func TestLargeKeysSurviveASnapshotAndAFullResync(t *testing.T) {
	primary := bed.Node(t, "--appendonly", "no")
	keys := make([]string, 6)
	for i := range keys {
		keys[i] = strings.Repeat(strconv.Itoa(i), 5<<20)
		bed.Must(t, primary.Client.Set(t.Context(), keys[i], i, 0).Err())
	}
	check := func(node *bed.Process) {
		t.Helper()
		for i, key := range keys {
			if node.Client.Get(t.Context(), key).Val() != strconv.Itoa(i) {
				t.Fatalf("key %d is lost", i)
			}
		}
	}
	primary.Expect("SAVE", "OK")
	primary.Kill()
	check(primary.Start().Ready())

	replica := bed.Node(t, replicaOf(primary)...)
	replica.AwaitInfo("master_link_status", "up")
	check(replica)
}
