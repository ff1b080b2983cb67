package s3_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"

	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/test/disaster"
	"github.com/slotkv/slotkv/test/harness"
)

func newCluster(t *testing.T, shards int) *harness.Cluster {
	return harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: shards})
}

func expectNoCredentials(t *testing.T, said string) {
	t.Helper()
	for _, secret := range []string{accessKey, secretKey, token} {
		if strings.Contains(said, secret) {
			t.Errorf("clusterctl has shown %s: %s", secret, said)
		}
	}
}

func (b *bucket) keys(t *testing.T) (keys []string) {
	list, err := backend.ListBucket(b.name, nil, gofakes3.ListBucketPage{})
	harness.Must(t, err)
	for _, object := range list.Contents {
		keys = append(keys, object.Key)
	}
	return keys
}

func TestAFlushIsUndoneFromABucket(t *testing.T) {
	t.Parallel()
	disaster.UndoAFlush(t, newBucket(t).place())
}

func TestAFlakyBucketCostsRetries(t *testing.T) {
	t.Parallel()
	b, from, to := newBucket(t), newCluster(t, 5), newCluster(t, 2)
	harness.Fill(t, from.Client(), "k", 100)
	noise := make([]byte, 20<<20) // so that one file has several parts
	_, _ = rand.Read(noise)
	harness.Must(t, from.Client().Set(t.Context(), "noise", noise, 0).Err())
	b.flaky.Store(true)
	said := from.Ctl("backup %s", b.place())
	disaster.Refused(t, from, "backup "+b.place(), "is not empty")
	said += to.Ctl("verify %s/", b.place()) + to.Ctl("restore %s", b.place())
	harness.Same(t, disaster.Contents(t, to), disaster.Contents(t, from))
	if keys := b.keys(t); len(keys) != 6 || b.faults.Load() < 10 || !strings.Contains(said, "Trying again") {
		t.Errorf("after %d faults the bucket has %v, and clusterctl has said %s", b.faults.Load(), keys, said)
	}
	expectNoCredentials(t, said)
}

func TestAnArchiveOutlastsTheBucketsTroubles(t *testing.T) {
	t.Parallel()
	b, from, to := newBucket(t), newCluster(t, 2), newCluster(t, 1)
	archiver := disaster.StartArchiver(t, from, b.place()+" --timeout 2s")
	load := harness.StartLoad(t, from.Client())
	b.down.Store(true)
	archiver.AwaitLog("cannot store the log")
	load.Advance()
	b.flaky.Store(true)
	b.down.Store(false)
	archiver.AwaitLog("can store the log again")
	time.Sleep(3 * time.Second) // for segments enough to fill several pages
	if errors := load.Finish(); len(errors) > 0 {
		t.Errorf("clients have noticed: %v", errors)
	}
	if verdict := disaster.AwaitArchived(t, from, b.place()); strings.Contains(verdict, "Gap") {
		t.Error(verdict)
	}
	to.Ctl("restore %s", b.place())
	harness.Same(t, disaster.Contents(t, to), disaster.Contents(t, from))
	expectNoCredentials(t, archiver.Log())
}

// An archiver replaces its catalog each second.
func TestAFileThatIsReplacedAfterItsDownloadBrokeOffIsReadAnew(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		next       string
		mismatched bool
	}{{"the new catalog", true}, {"the new catalog", false}, {"new", false}} {
		b := newBucket(t)
		var p place.Place
		p, err := place.At(b.place(), place.Options{Patience: time.Minute, OnRetry: func(error) {
			b.flaky.Store(false)
			b.mismatched.Store(c.mismatched)
			harness.Must(t, place.Put(t.Context(), p, "file", []byte(c.next)))
		}})
		harness.Must(t, err)
		harness.Must(t, place.Put(t.Context(), p, "file", []byte("the old catalog")))
		b.requests.Clear() // The first request of a flaky bucket breaks off.
		b.flaky.Store(true)
		if got, err := place.Get(t.Context(), p, "file", 100); err != nil || string(got) != c.next {
			t.Errorf("%+v: got %q and %v", c, got, err)
		}
	}
}

func TestABucketIsPruned(t *testing.T) {
	t.Parallel()
	b, c := newBucket(t), newCluster(t, 2)
	archiver := disaster.StartArchiver(t, c, b.place()+" --keep 1s")
	load := harness.StartLoad(t, c.Client())
	c.Ctl("remove-shard 1 --yes")
	has := func(part string) bool { return strings.Contains(fmt.Sprint(b.keys(t)), part) }
	harness.Await(t, "the removed shard and the first segment are gone", func() bool { return !has("/shard-1-") && !has("-00000000000000000000.zst") })
	load.Finish()
	archiver.Stop()
	want := disaster.Contents(t, c)
	c.Ctl("restore %s --yes", b.place())
	harness.Same(t, disaster.Contents(t, c), want)
}

func TestWhatCannotWorkIsSaidAtOnce(t *testing.T) {
	t.Parallel()
	b, c := newBucket(t), newCluster(t, 1)
	b.denied.Store(true)
	for _, command := range []string{"backup", "archive", "restore", "verify"} {
		expectNoCredentials(t, disaster.Refused(t, c, command+" "+b.place(), "InvalidAccessKeyId"))
		disaster.Refused(t, c, command+" s3://no-such-bucket", "NoSuchBucket")
	}
	expectNoCredentials(t, disaster.Refused(t, c, "backup s3://"+accessKey+":"+secretKey+"@bucket", "AWS_ACCESS_KEY_ID"))
	for want, variables := range map[string][]string{
		"AWS_ENDPOINT_URL must be": {"AWS_ENDPOINT_URL=http://" + accessKey + ":" + secretKey + "@127.0.0.1:1"},
		"set both":                 {"AWS_SECRET_ACCESS_KEY="},
		"found no credentials":     {"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY=", "HOME=" + t.TempDir()},
	} {
		cmd := c.Command("backup %s", b.place())
		cmd.Env = append(os.Environ(), variables...)
		out, err := cmd.CombinedOutput()
		if err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%v: got %v and %s", variables, err, out)
		}
		expectNoCredentials(t, string(out))
	}
	b.denied.Store(false)
	b.down.Store(true)
	disaster.Refused(t, c, "--timeout 1s backup "+b.place(), "gave up after 1s")
}
