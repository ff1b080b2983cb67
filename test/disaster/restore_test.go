package disaster

import (
	"crypto/rand"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestWhatAClusterWouldRefuseIsFoundBeforeItIsEmptied(t *testing.T) {
	t.Parallel()
	c, dir, archive := newCluster(t, 1, 0), t.TempDir(), t.TempDir()
	node := c.Nodes[0]
	load := func(library string) {
		code := "#!lua name=" + library + "\nredis.register_function('f', function() return 7 end)"
		harness.Must(t, node.Client.FunctionLoad(t.Context(), code).Err())
	}
	load("old")
	for range 40 { // so that neither value shrinks when it is compressed
		var text strings.Builder
		for text.Len() < 50_000 {
			text.WriteString(rand.Text())
		}
		node.Do("RPUSH list %s", &text)
		node.Do("XADD stream * text %s", &text)
	}
	want := Contents(t, c)
	c.Ctl("backup %s", dir)
	StartArchiver(t, c, archive).Stop()
	refused := func(why string) {
		t.Helper()
		for _, place := range []string{dir, archive} {
			Refused(t, c, "restore --yes "+place, why)
			harness.Same(t, Contents(t, c), want)
			Refused(t, c, "restore --dry-run "+place, why)
		}
	}

	node.Expect("FUNCTION DELETE old", "OK")
	load("new")
	refused("Function f already exists")
	node.Expect("FUNCTION DELETE new", "OK")
	c.Ctl("config set proto-max-bulk-len 1mb")
	refused(`"stream"`)
	c.Ctl("check")

	node.Expect("DEL stream", "1")
	delete(want, "stream")
	c.Ctl("backup %s/list", dir)
	c.Ctl("restore --yes %s/list", dir) // in pieces that fit
	harness.Same(t, Contents(t, c), want)

	renamed := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Options: []string{"--rename-command", "RESTORE", "other"}})
	renamed.Nodes[0].Expect("SET k v", "OK")
	Refused(t, renamed, "restore --yes "+dir, "RESTORE")
	renamed.Nodes[0].Expect("GET k", "v")
}

const manyKeys = 60_000

// fillMany writes keys of the first shard.
func fillMany(t *testing.T, c *harness.Cluster) {
	node, _ := c.Shard("b")
	script := "for i = 1, ARGV[1] do redis.call('SET', '{b}' .. i, i) end return 0"
	harness.Must(t, node.Client.Eval(t.Context(), script, []string{"b"}, manyKeys).Err())
}

// pausedRestore stops a restore of the keys of fillMany once it has written some of them. It returns a function
// that sends a signal, and waits for the end.
func pausedRestore(t *testing.T, c *harness.Cluster, arguments string) (end func(syscall.Signal) (string, error)) {
	t.Helper()
	var out strings.Builder
	restore := c.Command("restore %s", arguments)
	restore.Stdout = &out
	restore.Stderr = &out
	node, _ := c.Shard("b")
	before := node.Do("DBSIZE")
	harness.Must(t, restore.Start())
	harness.Await(t, "the restore has begun", func() bool {
		size := node.Do("DBSIZE")
		return size != before && size != "0"
	})
	_ = restore.Process.Signal(syscall.SIGSTOP) // fails if it has ended
	if node.Do("DBSIZE") == fmt.Sprint(manyKeys) {
		t.Skip("the restore was too quick")
	}
	return func(signal syscall.Signal) (string, error) {
		harness.Must(t, restore.Process.Signal(signal))
		err := restore.Wait()
		return out.String(), err
	}
}

func TestAnInterruptedRestoreIsNotTakenForTheArchivesEnd(t *testing.T) {
	t.Parallel()
	c, dir := newCluster(t, 1, 0), t.TempDir()
	StartArchiver(t, c, dir)
	fillMany(t, c)
	AwaitArchived(t, c, dir)
	_, _ = pausedRestore(t, c, dir+" --yes")(syscall.SIGKILL)
	AwaitArchived(t, c, dir)
	_, hint, _ := strings.Cut(Refused(t, c, "restore --yes "+dir, "has not finished"), "--until ")
	c.Ctl("restore --yes %s --until %s", dir, strings.Fields(hint)[0])
	c.Nodes[0].Expect("DBSIZE", fmt.Sprint(manyKeys))
	c.Ctl("check")
}

func TestARestoreIsNotResumedOverTheKeysOfAnother(t *testing.T) {
	t.Parallel()
	c, first, second := newCluster(t, 1, 0), t.TempDir(), t.TempDir()
	fillMany(t, c)
	c.Ctl("backup %s", first)
	c.Ctl("backup %s", second)
	c.Nodes[0].Expect("FLUSHALL", "OK")
	_, _ = pausedRestore(t, c, first)(syscall.SIGKILL)
	_, _ = pausedRestore(t, c, second+" --yes")(syscall.SIGKILL)
	Refused(t, c, "restore "+first, "--yes")
}

func TestARestoreFailsIfTheClusterLosesSomeOfIt(t *testing.T) {
	t.Parallel()
	from, dir := newCluster(t, 1, 0), t.TempDir()
	fillMany(t, from)
	from.Ctl("backup %s", dir)

	cache := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Create: "--cache"})
	end := pausedRestore(t, cache, dir)
	cache.Nodes[0].Kill()
	cache.Nodes[0].Start().Ready()
	if out, err := end(syscall.SIGCONT); err == nil || !strings.Contains(out, "shard 1 may have lost") {
		t.Errorf("got %v and %q, with %s keys", err, out, cache.Nodes[0].Do("DBSIZE"))
	}

	durable := newCluster(t, 1, 1)
	primary, replicas := durable.Shard("b")
	end = pausedRestore(t, durable, dir)
	primary.Kill()
	if out, err := end(syscall.SIGCONT); err != nil {
		t.Fatal(out)
	}
	replicas[0].Expect("DBSIZE", fmt.Sprint(manyKeys))
}
