package backup

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// ManifestName is that of the document that makes a backup one.
const ManifestName = "manifest.json"

// A Manifest says what a backup holds. For a backup that has none, only the names of the files are set.
type Manifest struct {
	Cluster  string              `json:"cluster"`
	Program  string              `json:"program"`
	Began    time.Time           `json:"began"`
	Ended    time.Time           `json:"ended"`
	Shards   []Shard             `json:"shards"`
	Settings admin.SavedSettings `json:"settings"`
}

// A Shard is one that had slots.
type Shard struct {
	ID    topology.ShardID `json:"id"`
	Slots slots.Set        `json:"slots"`
	// Missing, if set, says why it could not be saved. The rest is then empty.
	Missing  string               `json:"missing,omitempty"`
	File     File                 `json:"file,omitzero"`
	Time     time.Time            `json:"time,omitzero"`
	Node     string               `json:"node,omitempty"` // that was read
	Position replication.Position `json:"position,omitzero"`
}

// Numbered reports whether the backup has no manifest, so that its files do not say which slots they have.
func (m *Manifest) Numbered() bool { return m.Cluster == "" }

// Saved returns the slots that the backup has.
func (m *Manifest) Saved() (set slots.Set) {
	for _, shard := range m.Shards {
		if shard.Missing == "" {
			set = set.Union(shard.Slots)
		}
	}
	return set
}

// Lacks returns an error that names the shards with some of these slots that could not be saved, or nil.
func (m *Manifest) Lacks(wanted slots.Set) error {
	var gaps []error
	for _, shard := range m.Shards {
		if lacking := shard.Slots.Intersect(wanted); shard.Missing != "" && lacking.Len() > 0 {
			gaps = append(gaps, fmt.Errorf("the backup lacks slots %s, since shard %d could not be read: %.200q", admin.Ranges(lacking), shard.ID, shard.Missing))
		}
	}
	return errors.Join(gaps...)
}

// Read returns the manifest of the backup in a place. It fails with fs.ErrNotExist if there is no trace of one.
func Read(ctx context.Context, from place.Place) (*Manifest, error) {
	m := new(Manifest)
	err := place.Load(ctx, from, ManifestName, m)
	if err == nil && (m.Numbered() || m.Lacks(slots.Full()) == nil && m.Saved() != slots.Full()) {
		err = place.Damaged(ManifestName, errors.New("it does not account for all slots"))
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return m, err
	}
	names, err := from.List(ctx, "", "")
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		count := CountFromName(name)
		for _, file := range numberedFiles("", count) {
			m.Shards = append(m.Shards, Shard{Slots: slots.Full(), File: File{Name: file}})
		}
		if count == 0 {
			continue
		}
		if i := slices.IndexFunc(names, func(other string) bool { return isShardFile(other) && CountFromName(other) != count }); i >= 0 {
			return nil, fmt.Errorf("%s and %s are of different backups; keep each in a folder of its own", name, names[i])
		}
		return m, nil
	}
	if slices.ContainsFunc(names, isOwn) {
		return nil, fmt.Errorf("%s has no %s, so the backup has not finished, or was not copied whole", from, ManifestName)
	}
	return nil, fs.ErrNotExist
}

// Needed returns the shards whose files may have keys of some slots.
func (m *Manifest) Needed(wanted slots.Set) []Shard {
	return slices.DeleteFunc(slices.Clone(m.Shards), func(s Shard) bool { return s.Missing != "" || s.Slots.Intersect(wanted).Len() == 0 })
}

// Check reads all files that may have keys of some slots, and counts those keys. It returns each damage that it finds.
func (m *Manifest) Check(ctx context.Context, from place.Place, wanted slots.Set, size *atomic.Int64) (all Contents, err error) {
	shards := m.Needed(wanted)
	contents, damages := make([]Contents, len(shards)), make([]error, len(shards))
	err = task.Each(ctx, len(shards), ShardsAtOnce, func(ctx context.Context, i int) error {
		contents[i], damages[i] = shards[i].File.Check(ctx, from, size, wanted, nil)
		if place.IsDamage(damages[i]) {
			return nil
		}
		return damages[i]
	})
	if err != nil {
		return all, err
	}
	for i, c := range contents {
		if damages[i] == nil && c.Slots.Intersect(all.Slots).Len() > 0 {
			damages[i] = place.Damaged(shards[i].File.Name, errors.New("it has keys of slots that another file has too, so they are of different backups"))
		}
		all.Add(c)
	}
	return all, errors.Join(damages...)
}
