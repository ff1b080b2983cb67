package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/backup"
	"github.com/slotkv/slotkv/internal/admin/source"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A Snapshot is an RDB file that has been checked.
type Snapshot struct {
	Name string
	Open func(context.Context) (io.ReadCloser, error)
}

// A Load is an import of snapshots whose checks and consent are the caller's business.
type Load struct {
	Snapshots []Snapshot
	Bytes     int64 // that they have together
	Contents  backup.Contents
	Slots     slots.Set // of whole shards; keys of others are left out
	// Empty has those shards' keys deleted first.
	Empty  bool
	Record topology.Import
}

// Occupancy says what the shards with some slots hold and offer.
type Occupancy struct {
	Keys      int64
	Databases int
	evicted   int64
}

// Inspect asks the primaries of some slots.
func Inspect(ctx context.Context, cluster *admin.Client, set slots.Set) (Occupancy, error) {
	t, err := newTarget(ctx, cluster)
	if err != nil {
		return Occupancy{}, err
	}
	defer t.close()
	return t.occupancy(ctx, set)
}

func (t *target) occupancy(ctx context.Context, set slots.Set) (o Occupancy, err error) {
	infos, err := t.atOwners(ctx, set, "INFO", "cluster", "stats", "keyspace")
	if err != nil {
		return o, err
	}
	option := "databases"
	for _, reply := range infos {
		info, _ := reply.Text()
		if field(info, "cluster_enabled") == "1" {
			option = "cluster-databases"
		}
		evicted, _ := strconv.ParseInt(field(info, "evicted_keys"), 10, 64)
		o.evicted += evicted
		for line := range strings.Lines(info) {
			var db, keys int64
			_, _ = fmt.Sscanf(line, "db%d:keys=%d", &db, &keys) // Other lines leave it 0.
			o.Keys += keys
		}
	}
	o.Databases, err = t.lowest(ctx, set, option)
	return o, err
}

// Run copies the snapshots, and returns how many keys they had. The map lists it as unfinished from before its first change.
func (l Load) Run(ctx context.Context, cluster *admin.Client, observer Observer) (keys int64, err error) {
	im := &importing{Observer: observer, cluster: cluster, wanted: l.Slots, split: true, begin: func() error { return nil }}
	defer im.scratches.close()
	c, err := im.newCopier(ctx, slots.Full())
	if err != nil {
		return 0, err
	}
	defer c.close()
	began, err := cluster.Map(ctx)
	if err != nil {
		return 0, err
	}
	before, err := c.to.occupancy(ctx, l.Slots)
	if err == nil {
		im.largest, err = c.to.lowest(ctx, l.Slots, requestLimits...)
	}
	if err == nil {
		err = cluster.RecordImport(ctx, topology.ImportState{Import: l.Record})
	}
	if err == nil && l.Empty {
		err = c.to.empty(ctx, l.Slots)
	}
	if err == nil {
		err = c.copyAll(ctx, l.Snapshots, l.Bytes)
	}
	if err != nil {
		return 0, err
	}
	after, err := c.to.occupancy(ctx, l.Slots)
	if err != nil {
		return 0, err
	}
	m, err := cluster.Map(ctx)
	if err == nil {
		err = c.to.checkKept(ctx, l.Slots, began, m)
	}
	if err != nil {
		return 0, err
	}
	if evicted := after.evicted - before.evicted; evicted > 0 && !m.Cache {
		return 0, fmt.Errorf("the cluster has evicted %d keys meanwhile; raise maxmemory, or add shards", evicted)
	}
	return im.keys.Load(), cluster.RecordImport(context.WithoutCancel(ctx), topology.ImportState{Import: l.Record, Finished: true})
}

// checkKept fails if a shard may have lost, between two maps, what was written to some slots.
func (t *target) checkKept(ctx context.Context, set slots.Set, before, after *topology.Map) error {
	for _, shard := range after.Shards {
		written, earlier := shard.Slots.Intersect(set), before.Shard(shard.ID)
		if written.Len() == 0 || earlier != nil && earlier.Epoch == shard.Epoch {
			continue
		}
		replies, err := t.atOwners(ctx, written, "CONFIG", "GET", "durability")
		if err != nil {
			return err
		}
		durability, _ := replies[0].StringSlice()
		reported := slices.ContainsFunc(after.Losses, func(l topology.Loss) bool { return l.Shard == shard.ID && l.Version > before.Version })
		if reported || after.Cache || slices.Contains(durability, "async") {
			return fmt.Errorf("shard %d may have lost keys in a failover or a restart meanwhile", shard.ID)
		}
	}
	return nil
}

// empty flushes the shards that own some slots. A slot that moved meanwhile could escape that, or be hit by it.
func (t *target) empty(ctx context.Context, set slots.Set) error {
	errMoved := errors.New("slots have begun to move")
	before, err := t.cluster.Map(ctx)
	if err != nil {
		return err
	}
	for _, shard := range before.Shards {
		if inside := shard.Slots.Intersect(set); inside.Len() > 0 && (inside != shard.Slots || before.Moving(shard.ID)) {
			return errMoved
		}
	}
	if _, err := t.atOwners(ctx, set, "FLUSHALL"); err != nil {
		return err
	}
	after, err := t.cluster.Map(ctx)
	if err != nil {
		return err
	}
	for _, shard := range before.Shards {
		if now := after.Shard(shard.ID); shard.Slots.Intersect(set).Len() > 0 && (now == nil || now.Slots != shard.Slots) {
			return errMoved
		}
	}
	return nil
}

// copyAll reports each second.
func (c *copier) copyAll(ctx context.Context, snapshots []Snapshot, total int64) error {
	c.bytes.Store(0)
	defer task.EachSecond(func() { c.Report(CopyingFiles{Keys: c.keys.Load(), Bytes: c.bytes.Load(), TotalBytes: max(total, 1)}) })()
	for _, snapshot := range snapshots {
		file, err := snapshot.Open(ctx)
		if err == nil {
			c.db = 0
			err = errors.Join(c.snapshot(ctx, source.Counted(file, &c.bytes)), file.Close())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", snapshot.Name, err)
		}
	}
	return nil
}
