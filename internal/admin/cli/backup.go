package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/archive"
	"github.com/slotkv/slotkv/internal/admin/backup"
	"github.com/slotkv/slotkv/internal/admin/importer"
	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/internal/admin/restore"
	"github.com/slotkv/slotkv/internal/platform/telemetry"
	"github.com/slotkv/slotkv/pkg/slots"
)

// place returns a place whose retries are told of, one every few seconds.
func (c *CLI) place(name string, tell func(error)) (place.Place, error) {
	var mu sync.Mutex
	var toldAt time.Time
	return place.At(name, place.Options{Patience: c.Admin.Timeout, OnRetry: func(err error) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(toldAt) > 10*time.Second {
			toldAt = time.Now()
			tell(err)
		}
	}})
}

func (c *CLI) tellRetry(err error) { fmt.Fprintf(c.Err, "Trying again: %v\n", err) }

// outliveTerminal lets long work go on to its end when nobody reads its progress any more.
func (c *CLI) outliveTerminal() (stop func()) {
	c.Err, stop = watchTerminal(c.Err, func() {})
	return stop
}

// Backup writes one RDB file for each shard into a place. It fails if any shard is missing.
func (c *CLI) Backup(ctx context.Context, name string) error {
	defer c.outliveTerminal()()
	to, err := c.place(name, c.tellRetry)
	if err != nil {
		return err
	}
	log := changedLines{out: c.Err}
	manifest, err := backup.Run(ctx, c.Admin, to, func(p backup.Progress) {
		if p.Blocked {
			log.last = "" // The line is repeated for each attempt.
			log.print("Waiting for slots to stop moving")
		} else {
			log.print(fmt.Sprintf("Saved %d MB; %d of %s done", p.Bytes>>20, p.Done, admin.Count(p.Shards, "shard")))
		}
	})
	if err != nil {
		return err
	}
	var size, keys int64
	saved := manifest.Needed(slots.Full())
	for _, shard := range saved {
		size += shard.File.Size
		keys += shard.File.Keys
	}
	c.printf("Saved %d bytes to %s, one file for each of %d shards, with %s.\n", size, name, len(saved), admin.Count(int(keys), "key"))
	return manifest.Lacks(slots.Full())
}

// ArchiveOptions say how to archive. HTTP, if set, is the host:port for metrics.
type ArchiveOptions struct {
	Keep, SnapshotEvery time.Duration
	HTTP                string
}

// Archive keeps snapshots and the log in a place, until ctx ends.
func (c *CLI) Archive(ctx context.Context, name string, o ArchiveOptions) error {
	defer c.outliveTerminal()()
	log := telemetry.NewLogger(c.Err, false, slog.LevelInfo)
	metrics := telemetry.Options{Log: log}
	if o.HTTP != "" {
		host, port, _ := net.SplitHostPort(o.HTTP)
		number, err := strconv.ParseUint(port, 10, 16)
		if host == "" || err != nil || number == 0 {
			return fmt.Errorf("--http needs a host:port, such as 127.0.0.1:9121, not %q", o.HTTP)
		}
		metrics.Bind = []string{host}
		metrics.Port = int(number)
	}
	to, err := c.place(name, func(err error) { log.Warn("a request has failed; trying again", "error", err) })
	if err != nil {
		return err
	}
	archiver, err := archive.Open(ctx, c.Admin, to, archive.Options{Keep: o.Keep, SnapshotEvery: o.SnapshotEvery, Log: log})
	if err != nil {
		return err
	}
	stop, err := telemetry.Serve(metrics, archiver.Telemetry())
	if err != nil {
		return err
	}
	defer stop()
	return archiver.Run(ctx)
}

func (c *CLI) showReading() func(restore.Progress) {
	log := changedLines{out: c.Err}
	return func(p restore.Progress) {
		switch {
		case p.Total > 0:
			log.print(fmt.Sprintf("Checked %d MB (%d%%)", p.Read>>20, 100*p.Read/p.Total))
		case p.Replayed > 0:
			log.print(fmt.Sprintf("Checked %d MB, replayed %d MB of commands", p.Read>>20, p.Replayed>>20))
		default:
			log.print(fmt.Sprintf("Checked %d MB", p.Read>>20))
		}
	}
}

// Restore fills the cluster, or one shard, from a backup or an archive.
func (c *CLI) Restore(ctx context.Context, name string, o restore.Options, consent Consent) error {
	defer c.outliveTerminal()()
	from, err := c.place(name, c.tellRetry)
	if err != nil {
		return err
	}
	plan, err := restore.NewPlan(ctx, c.Admin, from, o, c.showReading())
	if err != nil {
		return err
	}
	defer plan.Close()
	c.printRestore(plan, consent.Yes)
	if agreed, err := c.seek(ctx, consent, plan.Deletes()); !agreed {
		return err
	}
	log := changedLines{out: c.Err}
	keys, err := plan.Apply(ctx, consent.Yes, importer.Observer{Report: func(p importer.Progress) { log.print(importLine(p)) }})
	if err == nil {
		c.printf("Restored %s.\n", admin.Count(int(keys), "key"))
	}
	return err
}

func (c *CLI) printRestore(plan *restore.Plan, afresh bool) {
	into, when := "the cluster", ""
	if plan.Shard != 0 {
		into = fmt.Sprintf("shard %d (slots %s)", plan.Shard, admin.Ranges(plan.Slots))
	}
	if !plan.Newest.IsZero() {
		when = ", as of " + moments(plan.Oldest, plan.Newest)
	}
	c.printf("The plan restores %s into %s%s.\n", admin.Count(int(plan.Contents.Keys), "key"), into, when)
	for _, shard := range slices.Compact(plan.BeforeLoss) {
		c.printf("Shard %d has lost data, and gets what it had before that. Then run `clusterctl acknowledge`.\n", shard)
	}
	for _, shard := range slices.Compact(plan.AfterLoss) {
		c.printf("Shard %d lost data once, and this is what it had since. `clusterctl verify` shows the moments before, for --until.\n", shard)
	}
	if plan.OtherCluster {
		c.printf("The data is from another cluster.\n")
	}
	c.printSettings(plan.Settings)
	switch {
	case plan.Present > 0 && (afresh || plan.Deletes()):
		c.printf("It first deletes the %s there.\n", admin.Count(int(plan.Present), "key"))
	case plan.Resumes:
		c.printf("It completes a restore that was interrupted.\n")
	}
}

func moments(oldest, newest time.Time) string {
	if newest.Sub(oldest) < time.Millisecond {
		return restore.Moment(oldest)
	}
	return restore.Moment(oldest) + " to " + restore.Moment(newest) + ", by shard"
}

func (c *CLI) printSettings(plan admin.SettingsPlan) {
	for _, name := range slices.Sorted(maps.Keys(plan.Options)) {
		c.printf("It sets the option %.100q to %.200q.\n", name, plan.Options[name])
	}
	for _, name := range slices.Sorted(maps.Keys(plan.LeftOut)) {
		c.printf("It leaves out the option %s, which was %.200q and depends on the cluster's shape.\n", name, plan.LeftOut[name])
	}
	var names []string
	for _, user := range plan.Users[:min(len(plan.Users), 10)] {
		names = append(names, fmt.Sprintf("%.64q", user.Name()))
	}
	if len(names) < len(plan.Users) {
		names = append(names, "...")
	}
	if len(names) > 0 {
		c.printf("It adds %s: %s.\n", admin.Count(len(plan.Users), "user"), strings.Join(names, ", "))
	}
	if plan.StaysOpen {
		c.printf("Warning: that cluster kept out clients without a password, and this one is open to all.\n")
	}
}

// Verify reads a whole backup or archive, and says what can be restored. It fails if anything is damaged or missing.
func (c *CLI) Verify(ctx context.Context, name string) error {
	in, err := c.place(name, c.tellRetry)
	if err != nil {
		return err
	}
	verdict, err := restore.Verify(ctx, in, c.showReading())
	switch {
	case err != nil:
		return err
	case verdict.Archive != nil:
		return c.printArchive(verdict)
	case len(verdict.Faults) > 0:
		return errors.Join(verdict.Faults...)
	}
	m, keys := verdict.Manifest, admin.Count(int(verdict.Keys), "key")
	if m.Numbered() {
		c.printf("A backup without a manifest: %s in %s. It can be restored.\n", keys, admin.Count(len(m.Shards), "file"))
	} else {
		c.printf("A backup of cluster %.40q: %s in %s. It can be restored, as of %s.\n", m.Cluster, keys, admin.Count(len(m.Shards), "shard"), restore.Moment(m.Began))
	}
	return nil
}

func (c *CLI) printArchive(verdict restore.Verdict) error {
	c.printf("An archive of cluster %.40q.\n", verdict.Archive.Sound.Cluster)
	for _, span := range verdict.Spans {
		switch {
		case !span.Gap():
			c.printf("Restorable: %s\n", restore.Interval(span))
		case span.Cause == "":
			c.printf("Gap:        %s, in slots %s\n", restore.Interval(span), admin.Ranges(span.Missing))
		default:
			c.printf("Gap:        %s, in slots %s: %.300s\n", restore.Interval(span), admin.Ranges(span.Missing), printable(span.Cause))
		}
	}
	for _, flush := range verdict.Archive.Flushes {
		c.printf("%s at shard %d: --until %s is just before it\n", flush.Command, flush.Shard, restore.Moment(flush.Before))
	}
	if len(verdict.Faults) == 0 && len(verdict.Spans) == 0 {
		return errors.New("no moment can be restored yet, since some shard has no snapshot")
	}
	return errors.Join(verdict.Faults[:min(len(verdict.Faults), 20)]...)
}

func printable(text string) string { return strings.Trim(strconv.Quote(text), `"`) }
