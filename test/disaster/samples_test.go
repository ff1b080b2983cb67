package disaster

import (
	"flag"
	"os"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

var record = flag.String("record", "", "write the samples of the present format into this folder")

// TestRecordSamples makes a backup and an archive for testdata. A sample of each format stays there for good.
func TestRecordSamples(t *testing.T) {
	if *record == "" {
		t.Skip("it needs -record")
	}
	c := newCluster(t, 2, 0)
	client := c.Client()
	archiver := StartArchiver(t, c, *record+"/archive")
	c.Nodes[0].Expect("ACL SETUSER app on >sesame ~* +get", "OK")
	expect(t, client, "RPUSH a 1 2", "2")
	expect(t, client, "HSET b f v", "1")
	archiver.AwaitLog("took a snapshot")
	AwaitArchived(t, c, *record+"/archive")
	c.Ctl("move --slots 15495 --to 1 --yes")
	expect(t, client, "RPUSH a 3", "3")
	c.Ctl("backup %s/backup", *record)
	harness.Must(t, os.WriteFile(*record+"/moment", []byte(settled().UTC().Format(time.RFC3339Nano)), 0o600))
	expect(t, client, "DEL a", "1")
	archiver.Stop()
}

func TestEachFormatIsRestored(t *testing.T) {
	t.Parallel()
	formats, err := os.ReadDir("testdata")
	harness.Must(t, err)
	for _, format := range formats {
		dir := "testdata/" + format.Name()
		moment, err := os.ReadFile(dir + "/moment")
		harness.Must(t, err)
		for _, source := range []string{"backup", "archive --until " + string(moment)} {
			c := newCluster(t, 1, 0)
			c.Ctl("restore %s/%s", dir, source)
			c.Nodes[0].Expect("LRANGE a 0 -1", "[1 2 3]")
			c.Nodes[0].Expect("HGETALL b", "[f v]")
			c.Nodes[0].Expect("AUTH app sesame", "OK")
			c.Ctl("verify %s/archive", dir)
		}
	}
}
