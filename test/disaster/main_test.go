package disaster

import (
	"os"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

func newCluster(t testing.TB, shards, replicas int) *harness.Cluster {
	return harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: shards, Replicas: replicas})
}

func expectSaid(t *testing.T, out string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(out, want) {
			t.Fatalf("got %q, want %q in it", out, want)
		}
	}
}

func expect(t *testing.T, client harness.Doer, command, want string) {
	t.Helper()
	if got := harness.Do(t, client, command); got != want {
		t.Fatalf("%s: got %.200q, want %q", command, got, want)
	}
}

// spoil changes a file until the result is called.
func spoil(t *testing.T, path string, change func([]byte) []byte) (mend func()) {
	t.Helper()
	whole, err := os.ReadFile(path)
	harness.Must(t, err)
	if changed := change([]byte(string(whole))); changed == nil {
		harness.Must(t, os.Remove(path))
	} else {
		harness.Must(t, os.WriteFile(path, changed, 0o600))
	}
	return func() { harness.Must(t, os.WriteFile(path, whole, 0o600)) }
}

func removed([]byte) []byte       { return nil }
func halved(data []byte) []byte   { return data[:len(data)/2] }
func extended(data []byte) []byte { return append(data, "more"...) }

func flipped(data []byte) []byte {
	data[len(data)*2/3] ^= 1
	return data
}

func replacedBy(t *testing.T, path string) func([]byte) []byte {
	other, err := os.ReadFile(path)
	harness.Must(t, err)
	return func([]byte) []byte { return other }
}
