package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// storeEvery is how often segments and the catalog are written.
	storeEvery = time.Second
	// lastWait is how long the last commits are waited for: at a stop, and from a shard that has been removed.
	lastWait = 5 * time.Second
	// maxQueued is how much, compressed, waits in memory for a place that is slow or away. After that the primaries keep it.
	maxQueued       = 256 << 20
	snapshotsAtOnce = 4
	// DefaultSnapshotEvery is how often a shard that has had writes is saved, unless that is over a quarter of what is kept.
	DefaultSnapshotEvery = 6 * time.Hour
)

// Options say how to archive.
type Options struct {
	Keep          time.Duration // how far back moments stay restorable
	SnapshotEvery time.Duration // 0 for the default
	Log           *slog.Logger
}

// An Archiver writes one cluster's archive.
type Archiver struct {
	Options
	cluster *admin.Client
	place   place.Place
	lease   *place.Lease

	queued, snapshotting *semaphore.Weighted
	storing              sync.Mutex // held while the catalog is written
	counts               struct{ logBytes, snapshotBytes, snapshots, gaps, failures atomic.Int64 }

	mu        sync.Mutex
	catalog   *Catalog
	status    *topology.Status
	followers map[topology.ShardID]*follower
	settings  admin.SavedSettings
	// restorable has, for each shard, the last moment of the catalog that is in the place.
	restorable map[topology.ShardID]time.Time
	covering   bool // that catalog has all slots, until a moment ago
}

// Open begins an archive in a new or empty place, or takes over the cluster's own.
func Open(ctx context.Context, cluster *admin.Client, to place.Place, o Options) (*Archiver, error) {
	if o.Keep < time.Second || o.SnapshotEvery != 0 && o.SnapshotEvery < time.Second {
		return nil, errors.New("--keep and --snapshot-every must be a second or more, such as 168h and 6h")
	}
	o.SnapshotEvery = cmp.Or(o.SnapshotEvery, min(DefaultSnapshotEvery, max(o.Keep/4, time.Second)))
	a := &Archiver{
		Options: o, cluster: cluster, place: to, followers: map[topology.ShardID]*follower{},
		queued: semaphore.NewWeighted(maxQueued), snapshotting: semaphore.NewWeighted(snapshotsAtOnce),
	}
	var err error
	a.status, err = cluster.LeaderStatus(ctx)
	if err == nil {
		err = a.readCatalog(ctx)
	}
	if err != nil {
		return nil, err
	}
	a.lease, err = place.Take(ctx, to, leaseName)
	if err == nil {
		err = a.readCatalog(ctx) // The writer before has stopped by now.
	}
	if err == nil {
		err = a.dropUnlisted(ctx)
	}
	if err == nil {
		err = a.storeCatalog(ctx)
	}
	return a, err
}

func (a *Archiver) readCatalog(ctx context.Context) (err error) {
	own := a.status.Map.Cluster
	a.catalog, err = Read(ctx, a.place)
	if err == nil && a.catalog.Cluster != own {
		return fmt.Errorf("%s is the archive of cluster %.40q, and this is %.40q; give each cluster a folder or prefix of its own", a.place, a.catalog.Cluster, own)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	a.catalog = &Catalog{Cluster: own}
	names, err := a.place.List(ctx, "", "")
	if err == nil && slices.ContainsFunc(names, func(name string) bool { return name != leaseName }) {
		return fmt.Errorf("%s is not empty, and has no %s; an archive needs a folder or prefix of its own", a.place, catalogName)
	}
	return err
}

// dropUnlisted removes what an archiver that was killed has stored beyond its catalog. The log may go on differently.
func (a *Archiver) dropUnlisted(ctx context.Context) error {
	for _, chain := range a.catalog.Chains {
		if chain != a.catalog.latest(chain.Shard) {
			continue
		}
		chain.Bases = slices.DeleteFunc(chain.Bases, func(b Base) bool { return b.Offset > chain.End })
		segments, err := listSegments(ctx, a.place, chain.Folder, chain.End)
		if err == nil {
			err = a.remove(ctx, segments, func(s segment) bool { return s.start >= chain.End })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *Archiver) remove(ctx context.Context, segments []segment, unwanted func(segment) bool) error {
	var names []string
	for _, s := range segments {
		if unwanted(s) {
			names = append(names, s.name())
		}
	}
	return a.place.Remove(ctx, names...)
}

// Run archives until ctx ends, and then stores what the primaries had committed by then. It waits out failures of the
// cluster and of the place. It fails if another archiver takes the place over, or another cluster the addresses.
func (a *Archiver) Run(ctx context.Context) error {
	// Reading ends a moment after ctx, and writing when all that was read is stored.
	writing, fail := context.WithCancelCause(context.WithoutCancel(ctx))
	defer fail(nil)
	reading, stopReading := context.WithCancel(writing)
	defer stopReading()
	defer context.AfterFunc(ctx, func() {
		a.awaitCommits(reading, time.Now())
		stopReading()
		time.AfterFunc(a.cluster.Timeout, func() { fail(errors.New("stopped before the last writes were stored")) })
	})()

	var running sync.WaitGroup
	repeat := func(what string, period time.Duration, do func(context.Context) error) {
		running.Go(func() {
			trouble := a.newTrouble(what)
			for done := false; !done; done = task.Sleep(reading, period) != nil {
				err := do(reading)
				if errors.Is(err, place.ErrTakenOver) || errors.Is(err, errOtherCluster) {
					fail(err)
				}
				trouble.note(reading, err)
			}
		})
	}
	repeat("fetch the map", lookEvery, a.newWatcher())
	repeat("store the catalog", storeEvery, a.storeCatalog)
	repeat("store the settings", storeEvery, a.newSettingsWriter())
	repeat("prune", min(max(a.Keep/10, time.Second), time.Minute), a.newPruner())
	for done := false; !done; done = task.Sleep(reading, lookEvery) != nil {
		for _, f := range a.followMap() {
			running.Go(func() { f.run(reading, writing) })
		}
	}
	running.Wait()
	if err := context.Cause(writing); err != nil {
		return err
	}
	return cmp.Or(a.storeCatalog(writing), context.Cause(writing))
}

// awaitCommits returns when all followers have read up to a moment, or have had their time.
func (a *Archiver) awaitCommits(ctx context.Context, moment time.Time) {
	behind := func() (shards []topology.ShardID) {
		a.mu.Lock()
		defer a.mu.Unlock()
		for id, f := range a.followers {
			if f.committedAt.Before(moment) {
				shards = append(shards, id)
			}
		}
		return shards
	}
	for wait := lateAfter / 2; task.Sleep(ctx, wait) == nil && len(behind()) > 0; wait = lookEvery { // Clocks differ a little.
		if time.Since(moment) > lastWait {
			a.Log.Warn("stopping without the latest writes of some shards", "shards", behind())
			return
		}
	}
}

func (a *Archiver) storeCatalog(ctx context.Context) error {
	a.storing.Lock()
	defer a.storing.Unlock()
	if err := a.lease.Check(ctx); err != nil {
		return err
	}
	a.mu.Lock()
	text, err := place.Encode(a.catalog)
	restorable, oldest := map[topology.ShardID]time.Time{}, End
	for _, chain := range a.catalog.Chains {
		if chain.covers(chain.Until) {
			restorable[chain.Shard] = chain.Until
		}
	}
	for id := range a.followers {
		oldest = earlier(oldest, restorable[id])
	}
	_, missing := a.catalog.At(oldest, slots.Full())
	a.mu.Unlock()
	if err == nil {
		err = place.Put(ctx, a.place, catalogName, text)
	}
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.restorable = restorable
	if !a.covering && missing == (slots.Set{}) && time.Since(oldest).Abs() < 5*storeEvery {
		a.covering = true
		a.Log.Info("the archive is up to date", "place", a.place.String())
	}
	return nil
}

func (a *Archiver) newSettingsWriter() func(context.Context) error {
	var stored *uint64
	return func(ctx context.Context) error {
		a.mu.Lock()
		version := a.status.Map.SettingsVersion
		applied := slices.ContainsFunc(a.status.Map.Nodes, func(node topology.Node) bool {
			health := a.status.Nodes[node.ID]
			return health.Up && !health.Report.Joining && health.Report.Settings >= version
		})
		a.mu.Unlock()
		if stored != nil && *stored == version || !applied {
			return nil
		}
		settings, err := a.cluster.SavedSettings(ctx)
		if err != nil {
			return err
		}
		a.mu.Lock()
		a.settings = settings
		a.mu.Unlock()
		if err := place.Store(ctx, a.place, settingsName, settings); err != nil {
			return err
		}
		stored = &version
		return nil
	}
}
