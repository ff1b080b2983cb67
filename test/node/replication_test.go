package node_test

import (
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func replicaOf(primary *harness.Process) []string {
	return []string{"--replicaof", "127.0.0.1", strconv.Itoa(primary.Port)}
}

func converge(t *testing.T, replica, primary *harness.Process) {
	t.Helper()
	replica.CatchUp(primary)
	harness.Same(t, harness.Contents(t, replica), harness.Contents(t, primary))
}

func TestAReplicaFollowsAndResumes(t *testing.T) {
	primary, replica := harness.Node(t), harness.Node(t)
	replica.Expect("SET own data", "OK")
	harness.Fill(t, primary.Client, "before", 500)
	load := harness.StartLoad(t, primary.Client)
	replica.Expect("REPLICAOF 127.0.0.1 "+strconv.Itoa(primary.Port), "OK")
	replica.AwaitInfo("master_link_status", "up")
	replica.Expect("SET k v", "READONLY You can't write against a read only replica.")
	primary.Expect("CLIENT KILL TYPE replica", "1")
	harness.Fill(t, primary.Client, "after", 100)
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
		stop    func(*harness.Process)
	}{
		"stopped, from the AOF":  {[]string{"--appendonly", "yes"}, (*harness.Process).Stop},
		"killed, from the AOF":   {[]string{"--appendonly", "yes"}, (*harness.Process).Kill},
		"stopped, from the dump": {[]string{"--save", "3600 1"}, (*harness.Process).Stop},
	} {
		t.Run(name, func(t *testing.T) {
			primary := harness.Node(t)
			replica := harness.Node(t, append(replicaOf(primary), c.options...)...)
			replica.CatchUp(primary)
			harness.Fill(t, primary.Client, "before", 100)
			elsewhere := dial(t, primary).send("SELECT 3\r\nINCR n\r\nWAIT 1 0\r\n").expect("+OK\r\n:1\r\n:1\r\n")
			c.stop(replica)
			elsewhere.send("INCR n\r\n").expect(":2\r\n")
			harness.Fill(t, primary.Client, "meanwhile", 20)
			converge(t, replica.Start(), primary)
			dial(t, replica).send("SELECT 3\r\nGET n\r\n").expect("+OK\r\n$1\r\n2\r\n")
			primary.ExpectInfo("sync_full", "1")
			primary.ExpectInfo("sync_partial_ok", "1")
		})
	}
}

func TestAChainOfReplicasSwapsRolesWithoutAFullResync(t *testing.T) {
	a := harness.Node(t)
	b := harness.Node(t, replicaOf(a)...)
	c := harness.Node(t, replicaOf(b)...)
	harness.Fill(t, a.Client, "first", 50)
	b.CatchUp(a)
	c.CatchUp(a)
	b.Expect("REPLICAOF NO ONE", "OK")
	harness.Fill(t, b.Client, "second", 50)
	a.Expect("SLAVEOF 127.0.0.1 "+strconv.Itoa(b.Port), "OK")
	converge(t, a, b)
	converge(t, c, b)
	b.ExpectInfo("sync_full", "1")
}

func TestASlowReplicaOutlastsTheBacklog(t *testing.T) {
	primary := harness.Node(t, "--repl-backlog-size", "1mb")
	replica := harness.Node(t, replicaOf(primary)...)
	replica.CatchUp(primary)
	load := harness.StartLoad(t, primary.Client)
	replica.Signal(syscall.SIGSTOP)
	for i := range 15 {
		harness.Must(t, primary.Client.Set(t.Context(), "big"+strconv.Itoa(i%3), strings.Repeat(strconv.Itoa(i%10), 3<<20), 0).Err())
	}
	replica.Signal(syscall.SIGCONT)
	load.Finish()
	converge(t, replica, primary)
	primary.ExpectInfo("sync_full", "1")
	primary.ExpectInfo("sync_partial_ok", "0")
}

func TestAReplicaKeepsItsDataUntilTheSnapshotIsWhole(t *testing.T) {
	primary, replica := harness.Node(t), harness.Node(t, "--appendonly", "yes")
	harness.Fill(t, replica.Client, "old", 50)
	want := harness.Contents(t, replica)
	primary.Expect("SETRANGE big 400000000 x", "400000001")
	replica.Expect("REPLICAOF 127.0.0.1 "+strconv.Itoa(primary.Port), "OK")
	for replica.Info("master_sync_in_progress") != "1" {
		replica.ExpectInfo("master_link_status", "down")
	}
	primary.Kill()
	replica.AwaitInfo("master_sync_in_progress", "0")
	harness.Same(t, harness.Contents(t, replica), want)
	replica.Kill()
	harness.Same(t, harness.Contents(t, replica.Start().Ready()), want)
}

func TestAReplicaHidesADeadKeyAndLeavesItsDeletionToThePrimary(t *testing.T) {
	primary := harness.Node(t)
	replica := harness.Node(t, replicaOf(primary)...)
	replica.CatchUp(primary)
	dial(t, primary).send("MULTI\r\nSET k v PX 50\r\nCLIENT PAUSE 600000 WRITE\r\nEXEC\r\n").expect("+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n")
	replica.CatchUp(primary)
	harness.Await(t, "the key is dead", func() bool { return replica.Do("GET k") == "nil" })
	replica.Expect("TTL k", "-2")
	replica.Expect("DBSIZE", "1")
	primary.Expect("CLIENT UNPAUSE", "OK")
	harness.Await(t, "the key is deleted", func() bool { return replica.Do("DBSIZE") == "0" })
}

func TestMinReplicasToWrite(t *testing.T) {
	primary := harness.Node(t, "--min-replicas-to-write", "1")
	primary.Expect("SET k v", "NOREPLICAS Not enough good replicas to write.")
	harness.Node(t, replicaOf(primary)...)
	harness.Await(t, "writes are taken", func() bool { return primary.Do("SET k v") == "OK" })
}

// A snapshot uses its buffer again, however large a key has made it.
func TestLargeKeysSurviveASnapshotAndAFullResync(t *testing.T) {
	primary := harness.Node(t, "--appendonly", "no")
	keys := make([]string, 6)
	for i := range keys {
		keys[i] = strings.Repeat(strconv.Itoa(i), 5<<20)
		harness.Must(t, primary.Client.Set(t.Context(), keys[i], i, 0).Err())
	}
	check := func(node *harness.Process) {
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

	replica := harness.Node(t, replicaOf(primary)...)
	replica.AwaitInfo("master_link_status", "up")
	check(replica)
}
