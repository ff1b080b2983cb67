package persistence

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
)

func TestTheNewerFileIsChosen(t *testing.T) {
	at := func(id string, epoch replication.Epoch, offset replication.Offset) replication.Stamp {
		return replication.Stamp{History: replication.History{ID: id, Epoch: epoch}, Offset: offset}
	}
	branch := replication.Stamp{History: replication.History{ID: "b", PrevID: "a", Fork: 50}, Offset: 60}
	var none replication.Stamp
	var undated time.Time
	early, late, copied := time.Unix(1000, 0), time.Unix(2000, 0), time.Unix(3000, 0)
	for name, test := range map[string]struct {
		dump, log age
		on, off   choice // by appendonly
	}{
		"a clean stop":                       {age{at("a", 0, 50), late, late}, age{at: at("a", 0, 50), written: early}, useAOF, useDump},
		"the AOF went on":                    {age{at("a", 0, 50), copied, undated}, age{at: branch, written: early}, useAOF, useAOF},
		"the AOF was turned off":             {age{branch, early, undated}, age{at: at("a", 0, 40), written: copied}, useDump, useDump},
		"a member's later epoch in the AOF":  {age{at("a", 2, 900), copied, undated}, age{at: at("c", 7, 5), written: early}, useAOF, useAOF},
		"a member's later epoch in the dump": {age{at("c", 7, 5), early, undated}, age{at: at("a", 2, 900), written: copied}, useDumpAside, useDumpAside},
		"a former member's dump":             {age{at("a", 2, 50), early, early}, age{at: at("c", 0, 90), written: late}, useAOF, useAOF},
		"a dump of a dead history":           {age{at("a", 0, 900), early, undated}, age{at: branch, written: late}, useAOF, undecided},
		"a dump from before the AOF, copied": {age{none, copied, early}, age{at: at("a", 0, 0), written: late}, useAOF, useAOF},
		"an undated dump, perhaps copied":    {age{none, copied, undated}, age{at: at("a", 0, 9), written: late}, undecided, useDumpAside},
		"an undated dump, restarts later":    {age{at("c", 0, 90), late, undated}, age{at: at("a", 0, 9), written: early}, useDumpAside, useDumpAside},
		"Redis saved last":                   {age{none, late, late}, age{written: early}, useDumpAside, useDumpAside},
		"Redis logged last, or was copied":   {age{none, copied, early}, age{written: late}, useAOF, undecided},
	} {
		on, off := choose(test.dump, test.log, true), choose(test.dump, test.log, false)
		if on != test.on || off != test.off {
			t.Errorf("%s: got %d and %d, want %d and %d", name, on, off, test.on, test.off)
		}
	}
}

func TestWhatRedisLoggedInTheSecondOfItsSnapshotIsKept(t *testing.T) {
	e := rdb.Encoder{Buf: []byte("REDIS0011")}
	e.Aux("ctime", "1000")
	path := filepath.Join(t.TempDir(), "dump.rdb")
	if err := os.WriteFile(path, e.Buf, 0o600); err != nil {
		t.Fatal(err)
	}
	log := age{written: time.UnixMilli(1000_500)}
	for appendOnly, want := range map[bool]choice{true: useAOF, false: useDumpAside} {
		dump, err := ageOfDump(path, appendOnly)
		if got := choose(dump, log, appendOnly); err != nil || got != want {
			t.Errorf("with appendonly %v: got %d and %v, want %d", appendOnly, got, err, want)
		}
	}
}
