package importer_test

import (
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func hasRealDeadline(t *testing.T, node *harness.Process, key string) bool {
	seconds, err := node.Client.Do(t.Context(), "TTL", key).Int64()
	harness.Must(t, err)
	return seconds > 0 && seconds <= 3000
}

func expectUnfinished(t *testing.T, c *harness.Cluster, want bool) {
	t.Helper()
	harness.Await(t, "check tells of the import", func() bool {
		out, err := c.Command("check").CombinedOutput()
		if want {
			return err != nil && strings.Contains(string(out), "import")
		}
		return err == nil
	})
}

func TestAnImportThatLosesItsTerminalSetsTheDeadlines(t *testing.T) {
	// Under nohup the import would inherit that SIGHUP is ignored, and rightly go on. A handler is not inherited.
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	t.Cleanup(func() { signal.Stop(hangUps) })
	for name, lose := range map[string]func(*liveImport){
		"hang-up":     func(im *liveImport) { im.signal(syscall.SIGHUP) },
		"closed pipe": func(im *liveImport) { _ = im.pipe.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, to := harness.Node(t), newCluster(t, 1)
			source.Expect("SET session v EX 3000", "OK")
			im := startImport(t, to, source.Addr())
			lose(im)
			source.Expect("SET news v", "OK") // so that there is progress to print
			_ = im.cmd.Wait()
			if im.cmd.ProcessState.ExitCode() != 1 || !hasRealDeadline(t, to.Nodes[0], "session") {
				t.Fatalf("it ended with %v, and the key's TTL is %s", im.cmd.ProcessState, to.Nodes[0].Do("TTL session"))
			}
			expectUnfinished(t, to, true) // Nobody has said that the source's writes have stopped.
		})
	}
}

func TestAnImportFinishesOnSIGTERM(t *testing.T) {
	t.Parallel()
	source, to := harness.Node(t), newCluster(t, 1)
	source.Expect("SET session v EX 3000", "OK")
	im := startImport(t, to, source.Addr())
	expectUnfinished(t, to, true)
	im.finish(syscall.SIGTERM)
	expectUnfinished(t, to, false)
	harness.Same(t, harness.Contents(t, to.Nodes...), harness.Contents(t, source))
}

func TestAKilledImportIsReportedUntilItIsRunAgain(t *testing.T) {
	t.Parallel()
	source, to := harness.Node(t), newCluster(t, 1)
	source.Expect("SET session v EX 3000", "OK")
	source.Expect("RPUSH queue old", "1")
	im := startImport(t, to, source.Addr())
	im.signal(syscall.SIGKILL)
	_ = im.cmd.Wait()
	expectUnfinished(t, to, true)

	// The source now has no deadline to postpone, and makes anew a list that the cluster still has.
	source.Expect("DEL session queue", "2")
	im = startImport(t, to, source.Addr()+" --merge")
	source.Expect("RPUSH queue new", "1")
	source.Expect("RPUSH queue newer", "2")
	im.finish(syscall.SIGINT)
	expectUnfinished(t, to, false)
	to.Nodes[0].Expect("LRANGE queue 0 -1", "[new newer]")
	if !hasRealDeadline(t, to.Nodes[0], "session") {
		t.Error("the key that the killed import left will never expire")
	}
}

func TestAnImportThatWritesNothingLeavesNoRecord(t *testing.T) {
	t.Parallel()
	source, to := harness.Node(t), newCluster(t, 1)
	source.Expect("ACL SETUSER default -psync", "OK")
	mustFail(t, to, "import --once --from "+source.Addr(), "NOPERM")
	expectUnfinished(t, to, false)
}

func TestRestoringOneShardDoesNotHideAFailedRestoreOfAnother(t *testing.T) {
	t.Parallel()
	c, dir := newCluster(t, 2), t.TempDir()
	harness.Fill(t, c.Client(), "k", 20)
	c.Ctl("backup %s", dir)
	m := c.Status().Map
	second := harness.At(c.Nodes, m.Node(m.Shard(2).Primary.ID).Addr)
	second.Expect("CONFIG SET maxmemory 1", "OK")
	mustFail(t, c, "import --merge --shard 2 "+dir, "OOM")
	second.Expect("CONFIG SET maxmemory 0", "OK")

	c.Ctl("import --merge --shard 1 %s", dir)
	if left := c.Status().Map.Imports; len(left) != 1 {
		t.Fatalf("the unfinished imports are %v", left)
	}
	c.Ctl("import --merge --shard 2 %s", dir)
	expectUnfinished(t, c, false)
}
