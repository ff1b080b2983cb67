package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/admin/admintest"
	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

type fullDisk struct{ place.Place }

func (fullDisk) Write(context.Context, string, int64, func(io.Writer) error) error {
	return syscall.ENOSPC
}

func newFolder(t *testing.T) place.Place {
	folder, err := place.At(t.TempDir(), place.Options{})
	admintest.Must(t, err)
	return folder
}

func TestAFullDiskIsPrunedOfWhatNeitherCatalogNeeds(t *testing.T) {
	ctx, folder, c := t.Context(), newFolder(t), chain(1, 0, 100, claim(0, 1, both))
	c.Folder = chainPrefix + "1/"
	c.Bases = append(c.Bases, Base{Offset: 40, Time: second(40)})
	catalog := &Catalog{Cluster: "c", Chains: []*Chain{c}}
	admintest.Must(t, place.Store(ctx, folder, catalogName, catalog))
	c.Bases = append(c.Bases, Base{Offset: 70, Time: second(70)}) // which the place has yet to learn of
	var names []string
	for _, base := range c.Bases {
		names = append(names, c.Folder+fmt.Sprintf(snapshotName, base.Offset))
		admintest.Must(t, place.Put(ctx, folder, names[len(names)-1], nil))
	}
	lease, err := place.Take(ctx, folder, leaseName)
	admintest.Must(t, err)
	a := &Archiver{Options: Options{Keep: time.Hour}, place: fullDisk{folder}, lease: lease, catalog: catalog}
	a.status = &topology.Status{Map: &topology.Map{Shards: []topology.Shard{{ID: 1}}}}

	err = a.newPruner()(ctx)
	left, _ := folder.List(ctx, c.Folder, "")
	if !errors.Is(err, syscall.ENOSPC) || !slices.Equal(left, names[1:]) {
		t.Errorf("got %v, and %v are left", err, left)
	}
}

func TestAPrimaryThatWasReplacedIsLeftEvenIfItGoesOn(t *testing.T) {
	hungUp := false
	f := &follower{primary: topology.Member{ID: "old"}, heardAt: time.Now().Add(time.Hour), hangUp: func() { hungUp = true }}
	m := &topology.Map{Shards: []topology.Shard{{ID: 1}}}
	a := &Archiver{status: &topology.Status{Map: m}, followers: map[topology.ShardID]*follower{1: f}}
	for _, successor := range []topology.Member{{}, {ID: "new"}} {
		m.Shards[0].Primary = successor
		a.followMap()
		if !f.supersededAt.IsZero() {
			f.supersededAt = f.supersededAt.Add(-2 * lastWait)
		}
		a.followMap()
		if hungUp != (successor.ID != "") {
			t.Errorf("with the successor %q, hanging up is %v", successor.ID, hungUp)
		}
	}
}

func TestTheCauseOfAGapNamesARestart(t *testing.T) {
	f := &follower{committed: 10}
	for want, start := range map[string]topology.ArchiveStart{
		"all nodes stop at once": {Diverged: true},
		"it has restarted":       {Stamp: replication.Stamp{History: replication.History{Fork: 20}}},
		"(repl-backlog-size)":    {},
	} {
		if got, _ := f.causeOfGap(new(topology.Map), start); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}

func TestAWrongSizeInTheCatalogIsHarmless(t *testing.T) {
	c := chain(1, 0, 0)
	c.Bases[0].File.Size = -1 << 40
	rebuilt, err := Rebuild(t.Context(), newFolder(t), []Part{{Chain: c, Slots: both}}, End, new(Work))
	admintest.Must(t, err)
	admintest.Must(t, rebuilt.Close())
}
