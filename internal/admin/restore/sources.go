package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/archive"
	"github.com/slotkv/slotkv/internal/admin/backup"
	"github.com/slotkv/slotkv/internal/admin/importer"
	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// catchUp is how long a running archiver may need to store a moment that has just passed.
const catchUp = 5 * time.Second

// A holding is what a place has: one of the two.
type holding struct {
	catalog  *archive.Catalog
	manifest *backup.Manifest
}

func (h holding) cluster() string {
	if h.catalog != nil {
		return h.catalog.Cluster
	}
	return h.manifest.Cluster
}

func find(ctx context.Context, in place.Place) (h holding, err error) {
	h.catalog, err = archive.Read(ctx, in)
	if errors.Is(err, fs.ErrNotExist) {
		h.manifest, err = backup.Read(ctx, in)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		err = fmt.Errorf("%s holds neither a backup nor an archive; for other RDB files and for AOFs, use `clusterctl import`", in)
	}
	return h, err
}

func checkBackup(ctx context.Context, from place.Place, m *backup.Manifest, wanted slots.Set, report func(Progress)) (c backup.Contents, size int64, err error) {
	var read atomic.Int64
	var total int64
	for _, shard := range m.Needed(wanted) {
		total += shard.File.Size
	}
	defer task.EachSecond(func() { report(Progress{Read: read.Load(), Total: total}) })()
	c, err = m.Check(ctx, from, wanted, &read)
	return c, read.Load(), err
}

func fromBackup(ctx context.Context, from place.Place, m *backup.Manifest, wanted slots.Set, until time.Time, report func(Progress)) (s Source, err error) {
	if !until.IsZero() {
		return s, fmt.Errorf("%s is a backup, which has one moment only; --until needs an archive", from)
	}
	if err := m.Lacks(wanted); err != nil {
		return s, fmt.Errorf("%w. Restore other shards with --shard, or `clusterctl import` the files that there are", err)
	}
	s.Contents, s.bytes, err = checkBackup(ctx, from, m, wanted, report)
	for _, shard := range m.Needed(wanted) {
		s.addMoment(shard.Time)
		s.snapshots = append(s.snapshots, importer.Snapshot{Name: shard.File.Name, Open: func(ctx context.Context) (io.ReadCloser, error) {
			return from.Open(ctx, shard.File.Name)
		}})
	}
	s.Cluster = m.Cluster
	s.settings = func(context.Context) (admin.SavedSettings, error) { return m.Settings, nil }
	return s, err
}

func fromArchive(ctx context.Context, from place.Place, catalog *archive.Catalog, m *topology.Map, wanted slots.Set, until time.Time, report func(Progress)) (s Source, err error) {
	s = Source{Archive: true, Cluster: catalog.Cluster}
	whole := catalog
	if until.IsZero() {
		until = archive.End
		if catalog.Cluster == m.Cluster { // What a shard has had since its loss is what the restore is to replace.
			catalog = catalog.Before(m.Losses)
		}
	}
	parts, err := awaitParts(ctx, from, catalog, until, wanted)
	if err != nil {
		return s, err
	}
	for _, part := range parts {
		s.addMoment(part.AsOf)
		shard := part.Chain.Shard
		if slices.ContainsFunc(whole.Chains, func(c *archive.Chain) bool { return c.Shard == shard && !slices.Contains(catalog.Chains, c) }) {
			s.BeforeLoss = append(s.BeforeLoss, shard)
		}
		lost := slices.ContainsFunc(catalog.Chains, func(c *archive.Chain) bool { return c.Shard == shard && c.Loss != 0 })
		if lost && until.Equal(archive.End) {
			s.AfterLoss = append(s.AfterLoss, shard)
		}
	}
	if !until.Equal(archive.End) {
		s.Oldest = until
		s.Newest = until
	}
	s.settings = func(ctx context.Context) (admin.SavedSettings, error) { return archive.Settings(ctx, from) }
	var work archive.Work
	defer task.EachSecond(func() { report(Progress{Read: work.Read.Load(), Replayed: work.Replayed.Load()}) })()
	rebuilt, err := archive.Rebuild(ctx, from, parts, until, &work)
	if err != nil {
		return s, err
	}
	s.Contents = rebuilt.Contents
	s.bytes = rebuilt.Bytes
	s.closer = rebuilt
	for _, snapshot := range rebuilt.Snapshots {
		s.snapshots = append(s.snapshots, importer.Snapshot{Name: from.String(), Open: func(context.Context) (io.ReadCloser, error) {
			return io.NopCloser(io.NewSectionReader(snapshot, 0, snapshot.Size())), nil
		}})
	}
	return s, nil
}

// awaitParts gives a running archiver the time to store a moment that has only just passed.
func awaitParts(ctx context.Context, from place.Place, catalog *archive.Catalog, moment time.Time, wanted slots.Set) (parts []archive.Part, err error) {
	for {
		parts, missing := catalog.At(moment, wanted)
		age := time.Since(moment)
		future, recent := age < -time.Second && !moment.Equal(archive.End), age >= 0 && age <= catchUp
		// A chain counts for a little longer than it reaches, but the writes of that time may be about to come.
		behind := slices.ContainsFunc(parts, func(p archive.Part) bool { return p.Chain.Until.Before(moment) })
		switch {
		case missing.Len() == 0 && !future && (!recent || !behind):
			return parts, nil
		case !recent:
			return nil, notCovered(catalog, moment, wanted, missing)
		}
		if err := task.Sleep(ctx, catchUp/20); err != nil {
			return nil, err
		}
		catalog, err = archive.Read(ctx, from)
		if err != nil {
			return nil, err
		}
	}
}

func notCovered(catalog *archive.Catalog, moment time.Time, wanted, missing slots.Set) error {
	if moment.Equal(archive.End) {
		return fmt.Errorf("the archive has no snapshot of slots %s yet", admin.Ranges(missing))
	}
	var covered []string
	for _, span := range catalog.Spans(wanted) {
		if !span.Gap() {
			covered = append(covered, Interval(span))
		}
	}
	if len(covered) == 0 {
		covered = []string{"no moment yet"}
	}
	return fmt.Errorf("the archive does not cover %s; it covers %s", Moment(moment), strings.Join(covered[max(0, len(covered)-10):], ", and "))
}

// Interval writes a span so that --until takes both ends of one that is no gap.
func Interval(span archive.Span) string {
	from := span.From.Add(time.Millisecond - 1).Truncate(time.Millisecond)
	if span.To.Before(from) {
		return Moment(from)
	}
	return Moment(from) + " to " + Moment(span.To)
}
