package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/backup"
	"github.com/slotkv/slotkv/internal/admin/importer"
	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// These are parts of the map's record of a restore. overKeys ends that of one that began by emptying shards.
const (
	asOf       = " as of "
	wholeScope = admin.RestoreMark + ")"
	overKeys   = ", over other keys"
)

// Options say what to restore.
type Options struct {
	Shard topology.ShardID // only the slots that it owns; 0 for all
	Until time.Time        // zero for the end
	// NoSettings gives another cluster none of the saved options and users.
	NoSettings bool
}

// Progress says how far the reading of a place has come.
type Progress struct {
	Read, Total int64 // bytes; Total is 0 if it is not known
	Replayed    int64
}

// A Plan is a restore whose data has been read and found sound. It must be closed.
type Plan struct {
	Options
	Source
	Slots slots.Set
	// Present is how many keys those slots have now. They are deleted, unless the plan Resumes.
	Present int64
	// Resumes says that the same restore has begun on empty shards, and has not finished.
	Resumes bool
	// OtherCluster says that the data is not from this one. It then gets the Settings that it lacks.
	OtherCluster bool
	Settings     admin.SettingsPlan

	cluster *admin.Client
	name    string // in the map's record
}

// A Source is what a backup or an archive has for a restore.
type Source struct {
	Archive  bool
	Cluster  string // empty if a backup does not say
	Contents backup.Contents
	// Oldest and Newest are the moments of the data, which differ by shard unless one was asked for. They may be unknown.
	Oldest, Newest time.Time
	// BeforeLoss are the shards that are restored to before a loss that the cluster reports, and AfterLoss those whose
	// archive has data from before a loss, too.
	BeforeLoss, AfterLoss []topology.ShardID

	snapshots []importer.Snapshot
	bytes     int64
	settings  func(context.Context) (admin.SavedSettings, error)
	closer    io.Closer
}

func (s *Source) addMoment(moment time.Time) {
	if s.Oldest.IsZero() || moment.Before(s.Oldest) {
		s.Oldest = moment
	}
	if moment.After(s.Newest) {
		s.Newest = moment
	}
}

// NewPlan reads what the restore needs, and reports each second. It changes nothing.
func NewPlan(ctx context.Context, cluster *admin.Client, from place.Place, o Options, report func(Progress)) (*Plan, error) {
	held, err := find(ctx, from)
	if err != nil {
		return nil, err
	}
	m, err := cluster.Map(ctx)
	if err != nil {
		return nil, err
	}
	p := &Plan{Options: o, cluster: cluster, OtherCluster: held.cluster() != "" && held.cluster() != m.Cluster}
	p.Slots, err = scope(m, o.Shard)
	if err != nil {
		return nil, err
	}
	if p.OtherCluster && o.Shard != 0 {
		return nil, fmt.Errorf("%s is of another cluster, so one shard of it would not fit the rest of this one; restore all of it", from)
	}
	if held.catalog != nil {
		p.Source, err = fromArchive(ctx, from, held.catalog, m, p.Slots, o.Until, report)
	} else {
		p.Source, err = fromBackup(ctx, from, held.manifest, p.Slots, o.Until, report)
	}
	if err != nil {
		return nil, err
	}
	p.name = p.describe(from)
	if err := p.inspect(ctx, from); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

func scope(m *topology.Map, id topology.ShardID) (set slots.Set, err error) {
	switch shard := m.Shard(id); {
	case len(m.Shards) == 0:
		return set, errors.New("the cluster has no shards; run `clusterctl create` first")
	case id != 0 && shard == nil:
		return set, fmt.Errorf("there is no shard %d", id)
	case id == 0 && len(m.Moves) > 0, m.Moving(id):
		return set, errors.New("slots are moving; restore once `clusterctl status` shows no moves")
	case id == 0:
		return slots.Full(), nil
	case shard.Slots.Len() == 0:
		return set, fmt.Errorf("shard %d owns no slots", id)
	default:
		return shard.Slots, nil
	}
}

// describe names the restore in one short line, which is the same for another run with the same data.
func (p *Plan) describe(from place.Place) string {
	name := shortName(from)
	if !p.Newest.IsZero() {
		name += asOf + Moment(p.Newest)
	}
	return name + p.scopeName()
}

func shortName(from place.Place) string {
	const longest = 200
	name := strings.Trim(strconv.QuoteToASCII(from.String()), `"`)
	if len(name) > longest {
		return "..." + name[len(name)-longest:]
	}
	return name
}

// checkEnd refuses the end of the cluster's own archive if that has gone on over a restore from it that was interrupted.
func (p *Plan) checkEnd(from place.Place, unfinished []topology.Import) error {
	if !p.Archive || p.OtherCluster || !p.Until.IsZero() {
		return nil
	}
	for _, i := range unfinished {
		source := strings.TrimSuffix(i.Source, overKeys)
		rest, samePlace := strings.CutPrefix(source, shortName(from)+asOf)
		overlaps := p.Shard == 0 || strings.HasSuffix(rest, p.scopeName()) || strings.HasSuffix(rest, wholeScope)
		if moment, _, _ := strings.Cut(rest, " "); samePlace && overlaps && moment < Moment(p.Newest) {
			return fmt.Errorf("a restore from this archive has not finished, and the archive now ends with what that has left; add --until %s to finish it", moment)
		}
	}
	return nil
}

func (p *Plan) scopeName() string {
	if p.Shard == 0 {
		return wholeScope
	}
	return fmt.Sprintf("%s of shard %d)", admin.RestoreMark, p.Shard)
}

// Moment writes a time as --until takes it.
func Moment(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") }

// inspect looks at the cluster, after the reading, which may have taken long.
func (p *Plan) inspect(ctx context.Context, from place.Place) error {
	m, err := p.cluster.Map(ctx)
	if err != nil {
		return err
	}
	if now, err := scope(m, p.Shard); err != nil || now != p.Slots {
		return cmp.Or(err, errors.New("the shard's slots have changed meanwhile; run the restore again"))
	}
	if err := p.checkEnd(from, m.Imports); err != nil {
		return err
	}
	for _, shard := range m.Shards {
		if shard.Fenced() && shard.Slots.Intersect(p.Slots).Len() > 0 && p.cluster.OnProgress != nil {
			p.cluster.OnProgress(admin.Waiting{For: fmt.Sprintf("shard %d to have a primary; see `clusterctl status`", shard.ID)})
		}
	}
	occupancy, err := importer.Inspect(ctx, p.cluster, p.Slots)
	if err != nil {
		return err
	}
	p.Present = occupancy.Keys
	p.Resumes = len(m.Imports) > 0 && m.Imports[len(m.Imports)-1].Source == p.name // A later one may have left other keys.
	if p.OtherCluster {
		p.Settings, err = p.planSettings(ctx)
	}
	if planned, _ := strconv.Atoi(p.Settings.Options["cluster-databases"]); planned > 0 && m.Sharded() {
		occupancy.Databases = planned
	}
	if err == nil && p.Contents.Databases > occupancy.Databases {
		return fmt.Errorf("there are keys in database %d, and the cluster has %s; raise cluster-databases with `clusterctl config set`, "+
			"or databases if it is unsharded", p.Contents.Databases-1, admin.Count(occupancy.Databases, "database"))
	}
	if err != nil {
		return err
	}
	return p.load().Check(ctx, p.cluster, p.Settings.Options)
}

// planSettings finds out even under NoSettings whether data that a password has guarded is about to lie open, if it can.
func (p *Plan) planSettings(ctx context.Context) (plan admin.SettingsPlan, err error) {
	saved, err := p.settings(ctx)
	switch {
	case err != nil && p.NoSettings:
		return plan, nil
	case err != nil:
		return plan, fmt.Errorf("%w; --no-settings restores the keys without the options and users", err)
	}
	plan, err = p.cluster.PlanSettings(ctx, saved)
	if p.NoSettings {
		plan = admin.SettingsPlan{StaysOpen: plan.StaysOpen}
	}
	return plan, err
}

func (p *Plan) load() importer.Load {
	return importer.Load{Snapshots: p.snapshots, Bytes: p.bytes, Contents: p.Contents, Slots: p.Slots}
}

// Deletes reports whether the plan needs consent.
func (p *Plan) Deletes() bool { return p.Present > 0 && !p.Resumes }

// Apply carries out the plan, and returns how many keys it has written. With afresh, one that Resumes deletes the present keys too.
func (p *Plan) Apply(ctx context.Context, afresh bool, observer importer.Observer) (keys int64, err error) {
	load := p.load()
	load.Empty = p.Deletes() || afresh
	load.Record = topology.Import{ID: replication.NewID(), Source: p.name}
	if p.Deletes() {
		load.Record.Source += overKeys
	}
	m, err := p.cluster.Map(ctx)
	if err != nil {
		return 0, err
	}
	// It makes up for the imports into the same slots that have not finished.
	replaced := slices.DeleteFunc(m.Imports, func(i topology.Import) bool {
		return p.Shard != 0 && !strings.HasSuffix(strings.TrimSuffix(i.Source, overKeys), p.scopeName()) || p.Present > 0 && !load.Empty && i.Source != p.name
	})
	if i := slices.IndexFunc(replaced, func(i topology.Import) bool { return i.Source == load.Record.Source }); i >= 0 {
		load.Record = replaced[i]
	}
	if err := p.cluster.ApplySettings(ctx, p.Settings); err != nil {
		return 0, err
	}
	keys, err = load.Run(ctx, p.cluster, observer)
	if err != nil {
		return 0, fmt.Errorf("%w. The cluster may hold part of the data; run the restore again", err)
	}
	for _, unfinished := range replaced {
		err = cmp.Or(err, p.cluster.RecordImport(ctx, topology.ImportState{Import: unfinished, Finished: true}))
	}
	return keys, err
}

// Close removes the plan's temporary files.
func (p *Plan) Close() error {
	if p.closer == nil {
		return nil
	}
	return p.closer.Close()
}
