package archive

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/admin/backup"
	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/pkg/slots"
)

// maxFlushes is how many of the latest are reported.
const maxFlushes = 20

// Findings are the result of reading a whole archive.
type Findings struct {
	// Sound is the catalog without what the damage has spoilt.
	Sound   *Catalog
	Damage  []error
	Flushes []Flush // oldest first
}

// A Flush is a FLUSHALL or FLUSHDB in the log.
type Flush struct {
	Command string
	Shard   topology.ShardID
	// Before is a moment that is restored without it, and with all that came a little earlier.
	Before time.Time
}

// Verify reads every file that the catalog names.
func (c *Catalog) Verify(ctx context.Context, from place.Place, work *Work) (all Findings, err error) {
	each := make([]Findings, len(c.Chains))
	err = task.Each(ctx, len(c.Chains), backup.ShardsAtOnce, func(ctx context.Context, i int) (err error) {
		each[i], err = c.Chains[i].verify(ctx, from, work)
		return err
	})
	if err != nil {
		return all, err
	}
	all.Sound = &Catalog{Cluster: c.Cluster}
	for _, found := range each {
		all.Sound.Chains = append(all.Sound.Chains, found.Sound.Chains...)
		all.Damage = append(all.Damage, found.Damage...)
		all.Flushes = append(all.Flushes, found.Flushes...)
	}
	slices.SortStableFunc(all.Flushes, func(a, b Flush) int { return a.Before.Compare(b.Before) })
	all.Flushes = all.Flushes[max(0, len(all.Flushes)-maxFlushes):]
	if _, err = Settings(ctx, from); place.IsDamage(err) {
		all.Damage = append(all.Damage, err)
		err = nil
	}
	return all, err
}

func (c *Chain) verify(ctx context.Context, from place.Place, work *Work) (found Findings, err error) {
	found.Sound = new(Catalog)
	rest := *c // what follows the last damage
	rest.Bases = nil
	for _, base := range c.Bases {
		var err error
		if base.File.Name != "" {
			_, err = base.File.Check(ctx, from, &work.Read, slots.Set{}, nil)
		}
		switch {
		case err == nil:
			rest.Bases = append(rest.Bases, base)
		case place.IsDamage(err):
			found.Damage = append(found.Damage, err)
			rest.Cause = "a snapshot is damaged"
		default:
			return found, err
		}
	}
	var marked time.Time
	err = readLog(ctx, from, c.Folder, c.Start, c.End, &work.Read, func(p piece) error {
		err := p.eachRecord(func(args [][]byte, _ []byte) error {
			if mark, is := engine.ParseMark(args); is {
				marked = mark.Before.UTC()
			} else if (engine.Is(args[0], "flushall") || engine.Is(args[0], "flushdb")) && !marked.IsZero() {
				found.Flushes = append(found.Flushes[max(0, len(found.Flushes)-maxFlushes):],
					Flush{strings.ToUpper(string(args[0])), c.Shard, marked.Add(-engine.MarkEvery)})
			}
			return nil
		})
		if !place.IsDamage(err) {
			return err
		}
		found.Damage = append(found.Damage, err)
		found.Sound.Chains = append(found.Sound.Chains, rest.splitAt(p, marked))
		return nil
	})
	found.Sound.Chains = append(found.Sound.Chains, &rest)
	return found, err
}

// splitAt leaves the chain what follows a damaged piece, and returns what comes before. A replay ends in time
// only if its moment is before the last mark that is sound.
func (c *Chain) splitAt(damaged piece, marked time.Time) *Chain {
	before := *c
	before.End = damaged.start
	before.Until = marked.Add(-slack - time.Millisecond)
	before.Claims = slices.DeleteFunc(slices.Clone(c.Claims), func(claim Claim) bool { return claim.Offset > damaged.start })
	c.Bases = slices.DeleteFunc(slices.Clone(c.Bases), func(b Base) bool { return b.Offset < damaged.end })
	c.Claims = slices.Clone(c.Claims)
	for i := range c.Claims { // or they would prevail over the same claims of what comes before
		c.Claims[i].Time = later(c.Claims[i].Time, marked)
	}
	c.Cause = "the log is damaged"
	return &before
}
