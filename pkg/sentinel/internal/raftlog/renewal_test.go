package raftlog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// The sample is what a crash leaves just after a recovery was decided, in a folder that has a log and a snapshot.
func TestFormatOneOfARenewalReplacesTheFolderOnce(t *testing.T) {
	t.Parallel()
	dir := copyOfSample(t)
	sample, err := os.ReadFile("testdata/recovery-1.json")
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, renewalFile), sample, 0o600))
	check(t, lead(dir, func(l *Log) {
		if m := l.Map(); m != nil {
			t.Fatalf("map %d has outlasted the renewal", m.Version)
		}
		seed, err := l.store.Seed()
		check(t, err)
		commit(t, l, planner.Change{Recover: seed})
	}))
	check(t, lead(dir, func(l *Log) {
		first, m := topology.MapID{Version: 1000007, Term: "R"}, l.Map()
		if m.ID() != first || l.store.Group() != (Group{"sample", first}) || m.Shard(1).KnownUpTo != 1 || !m.Node("a").Surveyed ||
			m.Failovers() != 1 || m.Settings().Options["maxmemory"].Value != "1048576" {
			t.Errorf("the map is %+v", m)
		}
	}))
}

func TestADamagedRenewalErasesNothing(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", `{"format":1}`, `{"format":2}`} {
		dir := copyOfSample(t)
		check(t, os.WriteFile(filepath.Join(dir, renewalFile), []byte(text), 0o600))
		if _, err := OpenStore(dir); err == nil || !strings.Contains(err.Error(), renewalFile) {
			t.Errorf("%q gave %v", text, err)
		}
		_, err := os.Stat(filepath.Join(dir, storeFile))
		check(t, err)
	}
}
