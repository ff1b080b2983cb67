package archive

import (
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/platform/telemetry"
)

// Telemetry returns what the archiver shows over HTTP. It admits those whom the nodes admit.
func (a *Archiver) Telemetry() telemetry.Source {
	return telemetry.Source{
		Metrics:   a.describe,
		Health:    func() error { return nil },
		Readiness: func() error { return nil },
		Protected: func() bool { return false },
		Admits: func(user, password string) bool {
			a.mu.Lock()
			defer a.mu.Unlock()
			return !a.status.Map.Restricted || a.settings.Users.Accepts(user, password)
		},
	}
}

func (a *Archiver) describe(sheet *telemetry.Sheet) {
	a.mu.Lock()
	ages := map[string]time.Duration{}
	for id, f := range a.followers {
		last, known := a.restorable[id]
		if !known {
			last = f.since
		}
		ages[strconv.Itoa(int(id))] = max(time.Since(last), 0)
	}
	a.mu.Unlock()
	for shard, age := range ages {
		sheet.Gauge("archive_age_seconds", "How long ago the last moment is that the archive can restore.", age.Seconds(), "shard", shard)
	}
	c := &a.counts
	sheet.Counter("archive_gaps_total", "Times that a shard's log could not be resumed.", c.gaps.Load())
	sheet.Counter("archive_failures_total", "Steps that have failed, and are tried again.", c.failures.Load())
	sheet.Counter("archive_log_bytes_total", "Bytes of the log that have been stored, before compression.", c.logBytes.Load())
	sheet.Counter("archive_snapshots_total", "Snapshots that have been stored.", c.snapshots.Load())
	sheet.Counter("archive_snapshot_bytes_total", "Bytes of snapshots that have been read.", c.snapshotBytes.Load())
}
