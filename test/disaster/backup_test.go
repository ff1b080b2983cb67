package disaster

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/pkg/slots"
	"github.com/slotkv/slotkv/test/harness"
)

const (
	firstFile  = "shard-1-slots-0-8191.rdb"
	secondFile = "shard-2-slots-8192-16383.rdb"
)

func TestALostSiteIsRestoredWithItsUsersAndOptions(t *testing.T) {
	t.Parallel()
	from, to, dir := newCluster(t, 2, 1), newCluster(t, 3, 0), filepath.Join(t.TempDir(), "new", "backup")
	from.Ctl("config set cluster-databases 4")
	from.Ctl("config set maxmemory 1gb")
	from.Ctl("config set timeout 500")
	to.Ctl("config set timeout 600")
	harness.Fill(t, from.Client(), "k", 200)
	primary, _ := from.Shard("other")
	primary.Expect("SET other here", "OK")
	primary.Expect("MOVE other 3", "1")
	primary.Expect("ACL SETUSER app on >sesame ~app:* +get (~log:* +set)", "OK")
	primaries, replicas := from.Settle()
	served := func(nodes []*harness.Process) string { return nodes[0].Info("sync_full") + nodes[1].Info("sync_full") }
	before := served(primaries)

	from.Ctl("backup %s", dir)
	if served(primaries) != before || served(replicas) != "11" {
		t.Errorf("the backup has not read the replicas")
	}
	Refused(t, from, "backup "+dir, "is not empty")
	expectSaid(t, to.Ctl("verify %s", dir), "1021 keys in 2 shards. It can be restored")
	Refused(t, to, "restore "+dir+" --until 2020-01-01T00:00:00Z", "--until needs an archive")
	Refused(t, to, "restore "+dir+" --shard 1", "another cluster")
	expectSaid(t, to.Ctl("restore %s --dry-run", dir), "restores 1021 keys", `adds 1 user: "app"`, "leaves out the option maxmemory")
	to.Nodes[0].Expect("ACL USERS", "[default]")

	expectSaid(t, to.Ctl("restore %s", dir), "Restored 1021 keys")
	harness.Same(t, Contents(t, to), Contents(t, from))
	harness.Same(t, harness.ContentsOf(t, 3, to.Nodes...), harness.ContentsOf(t, 3, primaries...))
	to.Nodes[2].Expect("ACL LIST", primary.Do("ACL LIST"))
	to.Nodes[2].Expect("CONFIG GET timeout", "[timeout 600]")
	to.Nodes[2].Expect("CONFIG GET maxmemory", "[maxmemory 0]")
	to.Ctl("check") // A cluster without replicas passes.
}

func TestARestoreReplacesKeysOnlyWithConsent(t *testing.T) {
	t.Parallel()
	c, dir := newCluster(t, 2, 0), t.TempDir()
	client := c.Client()
	harness.Fill(t, client, "k", 50)
	saved := Contents(t, c)
	c.Ctl("backup %s", dir)
	harness.Fill(t, client, "k", 70)
	c.Ctl("move --slots 0-999 --to 2 --yes")
	later := Contents(t, c)

	Refused(t, c, "restore "+dir, "--yes")
	Refused(t, c, "restore "+dir+" --shard 2", "--yes")
	Refused(t, c, "restore "+dir+" --shard 3", "there is no shard 3")
	Refused(t, c, "restore "+dir+" --yes --shard 0", "there is no shard 0")
	Refused(t, c, "restore "+dir+" --yes --until=", "--until needs a time")
	harness.Same(t, Contents(t, c), later)

	c.Ctl("restore %s --shard 2 --yes", dir)
	second := c.Status().Map.Shard(2).Slots
	inSecond := func(key, _ string) bool { return second.Has(slots.Of([]byte(key))) }
	want := maps.Clone(saved)
	maps.DeleteFunc(want, func(key, value string) bool { return !inSecond(key, value) })
	maps.DeleteFunc(later, inSecond)
	maps.Copy(want, later)
	harness.Same(t, Contents(t, c), want)

	c.Ctl("restore %s --yes", dir)
	harness.Same(t, Contents(t, c), saved)
}

func TestABadBackupIsRefusedBeforeAnyKeyIsTouched(t *testing.T) {
	t.Parallel()
	c, dir, other := newCluster(t, 2, 0), t.TempDir(), t.TempDir()
	harness.Fill(t, c.Client(), "k", 50)
	c.Ctl("backup %s", dir)
	harness.Fill(t, c.Client(), "later", 5)
	c.Ctl("backup %s", other)
	want := Contents(t, c)
	for _, fault := range []struct {
		file   string
		change func([]byte) []byte
		want   string
	}{
		{secondFile, flipped, secondFile + " is damaged"},
		{secondFile, halved, secondFile + " is damaged"},
		{secondFile, extended, "goes on after"},
		{secondFile, removed, "it is missing"},
		{secondFile, replacedBy(t, filepath.Join(other, secondFile)), "not the file that was saved"},
		{"manifest.json", removed, "has not finished"},
		{"manifest.json", halved, "manifest.json is damaged"},
		{"manifest.json", func(b []byte) []byte { return []byte(strings.Replace(string(b), "8191", "8190", 1)) }, "checksum"},
		{"manifest.json", func(b []byte) []byte { return []byte(strings.Replace(string(b), `"format": 1`, `"format": 2`, 1)) }, "use a newer one"},
		{"manifest.json", func([]byte) []byte { return []byte(`{"name": "an app"}`) }, "slotkv has not written it"},
	} {
		mend := spoil(t, filepath.Join(dir, fault.file), fault.change)
		Refused(t, c, "restore --yes "+dir, fault.want)
		Refused(t, c, "verify "+dir, fault.want)
		mend()
	}
	for _, place := range []string{t.TempDir(), filepath.Join(dir, "none"), filepath.Join(dir, firstFile)} {
		Refused(t, c, "restore --yes "+place, "neither a backup nor an archive")
	}
	Refused(t, c, "restore --yes https://example.invalid/bucket", "AWS_ENDPOINT_URL")
	harness.Same(t, Contents(t, c), want)
	c.Ctl("check")

	spoil(t, filepath.Join(dir, "manifest.json"), func(b []byte) []byte { // as an editor on Windows saves it
		return []byte("\uFEFF" + strings.ReplaceAll(string(b), "\n", "\r\n"))
	})
	c.Ctl("verify %s", dir)
}

func TestABackupWithAShardDownSavesTheRestAndNamesTheGap(t *testing.T) {
	t.Parallel()
	c, dir := newCluster(t, 2, 0), t.TempDir()
	harness.Fill(t, c.Client(), "k", 50)
	first, _ := c.Shard("b")
	second, _ := c.Shard("a")
	want := harness.Contents(t, first)
	second.Kill()
	const gap = "the backup lacks slots 8192-16383, since shard 2 could not be read"
	expectSaid(t, Refused(t, c, "backup "+dir, gap), "Saved")
	second.Start().Ready()
	c.Settle()

	Refused(t, c, "verify "+dir, gap)
	Refused(t, c, "restore --yes "+dir, gap)
	Refused(t, c, "restore --yes --shard 2 "+dir, gap)
	first.Expect("FLUSHALL", "OK")
	c.Ctl("restore --shard 1 %s", dir)
	harness.Same(t, harness.Contents(t, first), want)
}

func TestABackupTakesThePrimaryIfTheReplicaIsAway(t *testing.T) {
	t.Parallel()
	c, dir := newCluster(t, 1, 1), t.TempDir()
	primary, replicas := c.Shard("k")
	primary.Expect("SET k v", "OK")
	for _, name := range []string{"unfinished", secondFile, "slotkv-temp-1"} { // as a backup that was killed leaves them
		harness.Must(t, os.WriteFile(filepath.Join(dir, name), []byte("half"), 0o600))
	}
	replicas[0].Kill()
	expectSaid(t, c.Ctl("backup %s", dir), "with 1 key.")
	if files, _ := filepath.Glob(dir + "/*"); len(files) != 2 {
		t.Fatalf("the folder has %v", files)
	}
}

func TestAnInterruptedRestoreIsRunAgain(t *testing.T) {
	t.Parallel()
	from, to, dir := newCluster(t, 1, 0), newCluster(t, 2, 0), t.TempDir()
	const keys = 300_000
	from.Nodes[0].Client.Eval(t.Context(), "for i = 1, ARGV[1] do redis.call('SET', '{' .. ARGV[2] .. '}' .. i, i) end", []string{"b"}, keys, "b")
	from.Ctl("backup %s", dir)

	restore := to.Command("restore %s", dir)
	harness.Must(t, restore.Start())
	node, _ := to.Shard("b")
	harness.Await(t, "the restore has begun", func() bool { return node.Do("DBSIZE") != "0" })
	harness.Must(t, restore.Process.Kill())
	if restore.Wait() != nil && len(to.Status().Map.Imports) > 0 {
		if said := Refused(t, to, "check", "(a restore) has not finished"); strings.Contains(said, "--merge") {
			t.Errorf("check names an option that restore lacks: %s", said)
		}
		expectSaid(t, to.Ctl("restore %s", dir), "completes a restore that was interrupted")
	} else { // It was too quick.
		to.Ctl("restore %s --yes", dir)
	}
	node.Expect("DBSIZE", fmt.Sprint(keys))
	to.Ctl("check")
	Refused(t, to, "restore "+dir, "--yes")
}

func TestARestoreThatDoesNotFitSaysSo(t *testing.T) {
	t.Parallel()
	from, to, dir := newCluster(t, 1, 0), newCluster(t, 1, 0), t.TempDir()
	for i := range 40 {
		from.Nodes[0].Expect(fmt.Sprint("SETRANGE k", i, " 999999 x"), "1000000")
	}
	from.Ctl("backup %s", dir)
	to.Ctl("config set maxmemory 20mb")
	Refused(t, to, "restore "+dir, "OOM")
	to.Ctl("config set maxmemory-policy allkeys-lru")
	Refused(t, to, "restore "+dir, "has evicted")
	to.Ctl("config unset maxmemory")
	to.Ctl("restore %s", dir)
	to.Nodes[0].Expect("DBSIZE", "40")
	to.Ctl("check")
}
