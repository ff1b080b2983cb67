package restore

import (
	"context"
	"slices"

	"github.com/slotkv/slotkv/internal/admin/archive"
	"github.com/slotkv/slotkv/internal/admin/backup"
	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/pkg/slots"
)

// prunings is how often an archive is read again because its archiver has pruned it meanwhile.
const prunings = 3

// A Verdict says what a place has, once all of it has been read. It has a Manifest or an Archive.
type Verdict struct {
	Manifest *backup.Manifest
	Keys     int64

	Archive *archive.Findings
	Spans   []archive.Span

	// Faults are the files that are damaged, and the slots that a backup lacks.
	Faults []error
}

// Verify reads a whole backup or archive, and reports each second. It needs no cluster.
func Verify(ctx context.Context, in place.Place, report func(Progress)) (v Verdict, err error) {
	held, err := find(ctx, in)
	if err != nil {
		return v, err
	}
	if held.catalog != nil {
		return verifyArchive(ctx, in, held.catalog, report)
	}
	contents, _, err := checkBackup(ctx, in, held.manifest, slots.Full(), report)
	if err != nil && !place.IsDamage(err) {
		return v, err
	}
	faults := slices.DeleteFunc([]error{err, held.manifest.Lacks(slots.Full())}, func(err error) bool { return err == nil })
	return Verdict{Manifest: held.manifest, Keys: contents.Keys, Faults: faults}, nil
}

func verifyArchive(ctx context.Context, in place.Place, catalog *archive.Catalog, report func(Progress)) (Verdict, error) {
	var work archive.Work
	defer task.EachSecond(func() { report(Progress{Read: work.Read.Load()}) })()
	for try := 0; ; try++ {
		found, err := catalog.Verify(ctx, in, &work)
		if err != nil {
			return Verdict{}, err
		}
		if len(found.Damage) > 0 && try < prunings {
			if now, err := archive.Read(ctx, in); err == nil && catalog.PrunedIn(now) {
				catalog = now
				continue
			}
		}
		return Verdict{Archive: &found, Spans: found.Sound.Spans(slots.Full()), Faults: found.Damage}, nil
	}
}
