package disaster

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

func TestAFlushIsUndoneFromAFolder(t *testing.T) {
	t.Parallel()
	UndoAFlush(t, t.TempDir())
}

// settled returns a moment that has all writes so far, and none of those to come.
func settled() time.Time {
	time.Sleep(150 * time.Millisecond)
	defer time.Sleep(time.Millisecond)
	return time.Now()
}

// overrun writes more than the backlog holds.
func overrun(node *harness.Process) {
	for range 20 {
		node.Expect("SET filler "+strings.Repeat("x", 1<<20), "OK")
	}
	node.Expect("DEL filler", "1")
}

func TestALostShardIsRestoredFromTheArchive(t *testing.T) {
	t.Parallel()
	c, dir := newCluster(t, 2, 0), t.TempDir()
	archiver := StartArchiver(t, c, dir)
	harness.Fill(t, c.Client(), "k", 50)
	AwaitArchived(t, c, dir)
	want := Contents(t, c)
	kept, _ := c.Shard("b")
	lost, _ := c.Shard("a")
	lost.Kill()
	harness.Await(t, "the shard is down", func() bool { return strings.Contains(c.Ctl("status"), "waits for") })
	kept.Expect("SET b later", "OK")
	want["b"] = harness.Contents(t, kept)["b"]
	time.Sleep(time.Second) // A shorter outage is within what a restore promises, and no gap.

	c.AddNodes(1)
	c.Ctl("add-replica 2")
	c.Ctl("failover 2 --accept-data-loss")
	archiver.AwaitLog("shard 2 lost data")
	expectSaid(t, AwaitArchived(t, c, dir), "in slots 8192-16383: shard 2 lost data")
	expectSaid(t, c.Ctl("restore %s --shard 2", dir), "gets what it had before")
	c.Ctl("acknowledge")
	c.Ctl("remove-node %s", lost.Addr())
	harness.Same(t, Contents(t, c), want)
	c.Ctl("check")
}

func TestAnEarlierLossIsNotHiddenByALaterOne(t *testing.T) {
	t.Parallel()
	c, dir := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Options: []string{"--appendonly", "no"}}), t.TempDir()
	node := c.Nodes[0]
	StartArchiver(t, c, dir)
	for range 2 {
		node.Expect("INCR n", "1")
		AwaitArchived(t, c, dir)
		node.Kill()
		node.Start().Ready()
		c.Settle()
	}
	AwaitArchived(t, c, dir)
	expectSaid(t, c.Ctl("restore %s", dir), "gets what it had before", "lost data once")
	node.Expect("GET n", "1")
}

func TestAFewKeysAreFetchedFromASpareCluster(t *testing.T) {
	t.Parallel()
	c, spare, dir := newCluster(t, 2, 0), newCluster(t, 1, 0), t.TempDir()
	client := c.Client()
	StartArchiver(t, c, dir)
	expect(t, client, "RPUSH a 1 2", "2")
	moment := settled()
	expect(t, client, "DEL a", "1")
	spare.Ctl("restore %s %s", dir, Until(moment))
	harness.Must(t, client.Restore(t.Context(), "a", 0, spare.Client().Dump(t.Context(), "a").Val()).Err())
	expect(t, client, "LRANGE a 0 -1", "[1 2]")
}

func TestAGapIsNamedAndRefused(t *testing.T) {
	t.Parallel()
	c, to, dir := newCluster(t, 1, 0), newCluster(t, 2, 0), t.TempDir()
	node, client := c.Nodes[0], to.Client()
	archiver := StartArchiver(t, c, dir)
	node.Expect("SET k before", "OK")
	before := settled()
	archiver.Stop() // It stores what was committed by then.
	time.Sleep(time.Second)
	node.Expect("SET k during", "OK")
	during := settled()
	overrun(node)
	node.Expect("SET k after", "OK")
	archiver = StartArchiver(t, c, dir)
	archiver.AwaitLog("a gap begins")
	expectSaid(t, AwaitArchived(t, c, dir), "Gap: ", "repl-backlog-size")

	for _, moment := range []time.Time{during, before.Add(-time.Hour), time.Now().Add(time.Hour)} {
		Refused(t, to, "restore "+dir+" "+Until(moment), "does not cover")
	}
	expect(t, client, "GET k", "nil")
	to.Ctl("restore %s %s", dir, Until(before))
	expect(t, client, "GET k", "before")
	to.Ctl("restore %s --yes %s", dir, Until(time.Now())) // It waits for the archiver.
	expect(t, client, "GET k", "after")
}

func TestAnArchiverThatStandsStillHoldsUpNoWrite(t *testing.T) {
	t.Parallel()
	c, to, dir := newCluster(t, 1, 0), newCluster(t, 1, 0), t.TempDir()
	node := c.Nodes[0]
	archiver := StartArchiver(t, c, dir)
	archiver.Signal(syscall.SIGSTOP)
	overrun(node)
	node.Expect("SET k meanwhile", "OK")
	node.Expect("WAIT 1 50", "0")
	node.ExpectInfo("connected_slaves", "0")
	meanwhile := settled()
	overrun(node)
	node.Expect("SET k later", "OK")
	archiver.Signal(syscall.SIGCONT)
	if verdict := AwaitArchived(t, c, dir); strings.Contains(verdict, "Gap") {
		t.Fatal(verdict)
	}
	to.Ctl("restore %s %s", dir, Until(meanwhile))
	to.Nodes[0].Expect("GET k", "meanwhile")
}

func TestARestartOfAllNodesLeavesNoGap(t *testing.T) {
	t.Parallel()
	c, dir := newCluster(t, 1, 0), t.TempDir()
	StartArchiver(t, c, dir)
	for i := range 2 {
		c.Nodes[0].Expect("INCR n", fmt.Sprint(i+1))
		c.Nodes[0].Stop()
		c.Nodes[0].Start().Ready()
		c.Settle()
		if verdict := AwaitArchived(t, c, dir); strings.Contains(verdict, "Gap") {
			t.Fatal(verdict)
		}
	}
}

func TestOldMomentsArePruned(t *testing.T) {
	t.Parallel()
	c, to, dir := newCluster(t, 1, 1), newCluster(t, 1, 0), t.TempDir()
	archiver := StartArchiver(t, c, dir+" --keep 2s")
	load, began := harness.StartLoad(t, c.Client()), time.Now()
	var first []string
	harness.Await(t, "there is a segment and a snapshot", func() bool {
		first, _ = filepath.Glob(dir + "/shard-*/*")
		return len(first) > 1
	})
	harness.Await(t, "the first files are gone", func() bool {
		_, logErr := os.Stat(first[0])
		_, snapshotErr := os.Stat(first[len(first)-1])
		return logErr != nil && snapshotErr != nil
	})
	load.Finish()
	archiver.Stop()
	span := Restorable(t, c.Ctl("verify %s", dir))[0]
	if span[1].Sub(span[0]) < 2*time.Second {
		t.Errorf("only %v is kept", span)
	}
	Refused(t, to, "restore "+dir+" "+Until(began), "does not cover")
	to.Ctl("restore %s %s", dir, Until(span[0]))
	to.Ctl("restore %s --yes", dir)
	harness.Same(t, Contents(t, to), Contents(t, c))
}

func TestDamageCostsOnlyTheMomentsThatNeedTheFile(t *testing.T) {
	t.Parallel()
	c, to, dir := newCluster(t, 1, 0), newCluster(t, 1, 0), t.TempDir()
	node := c.Nodes[0]
	archiver := StartArchiver(t, c, dir)
	node.Expect("SET k first", "OK")
	archiver.AwaitLog("took a snapshot")
	first := settled()
	for _, value := range []string{"second", "third"} {
		AwaitArchived(t, c, dir)
		time.Sleep(time.Second) // which the last sound mark must be past the first moment
		node.Expect("SET k "+value, "OK")
	}
	archiver.Stop()
	segments, _ := filepath.Glob(dir + "/shard-*/log-*")
	snapshots, _ := filepath.Glob(dir + "/shard-*/snapshot-*")
	last := segments[len(segments)-1]
	for _, change := range []func([]byte) []byte{flipped, halved, extended, removed, replacedBy(t, segments[1])} {
		mend := spoil(t, last, change)
		spans := Restorable(t, Refused(t, to, "verify "+dir, "is damaged"))
		Refused(t, to, "restore --yes "+dir, "is damaged")
		if len(spans) != 1 || spans[0][1].Before(first) {
			t.Fatalf("verify finds %v restorable, but not %v", spans, first)
		}
		to.Ctl("restore %s --yes %s", dir, Until(spans[0][1]))
		to.Nodes[0].Expect("GET k", "first")
		mend()
	}
	spoil(t, snapshots[0], flipped) // The log reaches back to when the shard was empty.
	Refused(t, to, "verify "+dir, "is damaged")
	to.Ctl("restore %s --yes", dir)
	to.Nodes[0].Expect("GET k", "third")
}

func TestAnUnshardedClusterIsRestoredWithAllThatItsLogMayHold(t *testing.T) {
	t.Parallel()
	shape := harness.Shape{Sentinels: 1, Shards: 1, Create: "--unsharded"}
	c, to, dir := harness.NewCluster(t, shape), harness.NewCluster(t, shape), t.TempDir()
	node := c.Nodes[0]
	harness.Fill(t, node.Client, "k", 100)
	archiver := StartArchiver(t, c, dir)
	node.Expect("SET fleeting v PX 1500", "OK")
	archiver.AwaitLog("took a snapshot")
	overrun(node) // so that the replay would be in several parts
	overrun(node)
	harness.Must(t, node.Client.FunctionLoad(t.Context(), "#!lua name=lib\nredis.register_function('f', function() return 7 end)").Err())
	for _, command := range []string{
		"PERSIST fleeting", "RENAME k1 renamed", "MSET a 1 b 2", "SUNIONSTORE union k2s k3s", "SORT k99l BY k* ALPHA STORE sorted",
		"MOVE k2 5", "COPY k3 copied DB 6", "SWAPDB 5 7", "HPEXPIRE k4h 9000000 FIELDS 1 0", "PUBLISH channel message",
	} {
		if reply := node.Do("%s", command); strings.HasPrefix(reply, "ERR") {
			t.Fatalf("%s: %s", command, reply)
		}
	}
	node.Expect("BF.ADD filter item", "1")
	archiver.Stop()
	to.Ctl("restore %s", dir)
	to.Nodes[0].Expect("FCALL f 0", "7")
	to.Nodes[0].Expect("BF.EXISTS filter item", "1")
	for _, p := range []*harness.Process{node, to.Nodes[0]} {
		p.Expect("DEL filter", "1")
	}
	for _, db := range []int{0, 6, 7} {
		harness.Same(t, harness.ContentsOf(t, db, to.Nodes[0]), harness.ContentsOf(t, db, node))
	}
	sharded := newCluster(t, 2, 0)
	Refused(t, sharded, "restore "+dir, "there are keys in database 7")
	sharded.Nodes[0].Expect("DBSIZE", "0")
}

func TestAnArchiveHasOneClusterAndOneWriter(t *testing.T) {
	t.Parallel()
	c, other, dir, used := newCluster(t, 1, 0), newCluster(t, 1, 0), t.TempDir(), t.TempDir()
	harness.Must(t, os.WriteFile(filepath.Join(used, "notes"), nil, 0o600))
	Refused(t, c, "archive "+used, "is not empty")
	Refused(t, c, "archive "+dir+" --keep 0", "--keep")
	first := StartArchiver(t, c, dir)
	Refused(t, other, "archive "+dir, "is the archive of cluster")
	Refused(t, c, "backup "+dir, "is not empty")
	load := harness.StartLoad(t, c.Client())
	second := StartArchiver(t, c, dir)
	if first.Wait() == nil {
		t.Error("the first archiver has ended as if all were well")
	}
	expectSaid(t, first.Log(), "another clusterctl has begun to write")
	load.Finish()
	second.Stop()
	other.Ctl("restore %s", dir)
	harness.Same(t, Contents(t, other), Contents(t, c))
}

func TestAClosedClusterIsArchivedAndItsMetricsNeedAPassword(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: 1, Security: harness.NewSecurity(t)})
	dir, site := t.TempDir(), fmt.Sprint("127.0.0.1:", harness.Port(t))
	harness.Fill(t, c.Client(), "k", 20)
	archiver := StartArchiver(t, c, dir+" --http "+site)
	password := c.Client().Options().Password
	scrape := func(login string) string {
		answer, err := http.Get("http://" + login + site + "/metrics")
		harness.Must(t, err)
		defer answer.Body.Close()
		body, _ := io.ReadAll(answer.Body)
		return answer.Status + string(body)
	}
	expectSaid(t, scrape(""), "401")
	harness.Await(t, "the metrics show the age", func() bool {
		return strings.Contains(scrape(":"+url.QueryEscape(password)+"@"), `slotkv_archive_age_seconds{shard="1"}`)
	})
	archiver.Stop()
	if strings.Contains(archiver.Log(), password) {
		t.Error("the log has the password")
	}
	open := newCluster(t, 2, 0)
	mend := spoil(t, dir+"/settings.json", flipped)
	Refused(t, open, "restore "+dir, "settings.json is damaged")
	expectSaid(t, open.Ctl("restore %s --no-settings --dry-run", dir), "restores 102 keys")
	mend()
	expectSaid(t, open.Ctl("restore %s --no-settings --dry-run", dir), "this one is open to all")
	expectSaid(t, open.Ctl("restore %s", dir), "this one is open to all")
	harness.Same(t, Contents(t, open), Contents(t, c))
}

func TestAnArchiverOutlastsTheLossOfTheSentinels(t *testing.T) {
	t.Parallel()
	c, dir := newCluster(t, 1, 0), t.TempDir()
	archiver := StartArchiver(t, c, dir)
	c.Sentinels[0].Kill()
	c.Nodes[0].Stop()
	c.Sentinels[0].Dir = t.TempDir()
	c.Sentinels[0].Start()
	archiver.AwaitLog("the sentinels have no cluster")
	c.Nodes[0].Start().Ready()
	c.Ctl("recover --yes")
	c.Nodes[0].Expect("SET k v", "OK")
	if verdict := AwaitArchived(t, c, dir); strings.Contains(verdict, "Gap") {
		t.Fatal(verdict)
	}
}
