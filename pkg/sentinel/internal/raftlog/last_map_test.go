package raftlog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheLastMapIsReadOnlyIfSoundAndOfThisCluster(t *testing.T) {
	sample, err := os.ReadFile("testdata/last-map-1.json")
	check(t, err)
	load := func(cluster, text string) (version uint64, err error) {
		store := &Store{dir: t.TempDir()}
		store.identity.Store(&Identity{Group: Group{Cluster: cluster}})
		check(t, os.WriteFile(filepath.Join(store.dir, lastMapFile), []byte(text), 0o600))
		m, err := store.LoadLastMap()
		if m == nil {
			return 0, err
		}
		return m.Version, err
	}
	for cluster, want := range map[string]uint64{"sample": 16, "another": 0, "": 0} {
		if got, err := load(cluster, string(sample)); got != want || err != nil {
			t.Errorf("in cluster %q: got map %d, %v", cluster, got, err)
		}
	}
	for _, change := range [][2]string{{`"format":1`, `"format":2`}, {"a:6379", "x:6379"}, {"}", ""}} {
		if got, err := load("sample", strings.Replace(string(sample), change[0], change[1], 1)); got != 0 || err == nil {
			t.Errorf("with %q: got map %d, %v", change, got, err)
		}
	}
}
