package archive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// prune forgets what no moment from horizon on needs, and reports whether there was any. The last data of a shard
// that is still in the map stays, however old it is.
func (c *Catalog) prune(horizon time.Time, m *topology.Map) (pruned bool) {
	var kept []*Chain
	for i, chain := range c.Chains {
		_, based := chain.from()
		replaced := slices.ContainsFunc(c.Chains[i+1:], func(next *Chain) bool {
			from, ok := next.from()
			return next.Shard == chain.Shard && (!based || ok && from.Before(horizon))
		})
		if chain.Until.Before(horizon) && (replaced || m.Shard(chain.Shard) == nil) {
			pruned = true
			continue
		}
		kept = append(kept, chain)
		pruned = chain.prune(horizon) || pruned
	}
	c.Chains = kept
	return pruned
}

func (c *Chain) prune(horizon time.Time) bool {
	older := c.basesFor(horizon, c.End)
	if len(older) == 0 || older[0].Offset == c.Start {
		return false
	}
	first := older[0]
	c.Start = first.Offset
	c.Bases = slices.DeleteFunc(c.Bases, func(b Base) bool { return b.Offset < first.Offset })
	for len(c.Claims) > 1 && c.Claims[1].Offset <= first.Offset && !c.Claims[1].Time.After(first.Time) {
		c.Claims = c.Claims[1:]
	}
	return true
}

// PrunedIn reports whether a later catalog lacks something of this one.
func (c *Catalog) PrunedIn(later *Catalog) bool {
	return slices.ContainsFunc(c.Chains, func(chain *Chain) bool {
		return !slices.ContainsFunc(later.Chains, func(same *Chain) bool { return same.Folder == chain.Folder && same.Start == chain.Start })
	})
}

// newPruner returns a task that removes files once the catalog in the place no longer names them. On a full disk it
// cannot wait for that, and removes those that neither catalog needs.
func (a *Archiver) newPruner() func(context.Context) error {
	unswept := true // The archiver before may have been stopped in the middle.
	return func(ctx context.Context) error {
		folders, err := a.place.List(ctx, chainPrefix, "") // first, so that the catalog has the chain of each
		if err != nil {
			return err
		}
		a.mu.Lock()
		// A clock that has jumped ahead, here or at one primary, must not empty the archive.
		now := time.Now()
		for _, chain := range a.catalog.Chains {
			if f := a.followers[chain.Shard]; f != nil && f.chain == chain && time.Since(f.heardAt) < time.Minute && !f.committedAt.IsZero() {
				now = earlier(now, f.committedAt)
			}
		}
		horizon, m := now.Add(-a.Keep), a.status.Map
		unswept = a.catalog.prune(horizon, m) || unswept
		starts := map[string]replication.Offset{}
		for _, chain := range a.catalog.Chains {
			starts[chain.Folder] = chain.Start
		}
		a.mu.Unlock()
		if !unswept {
			return nil
		}
		unstored := a.storeCatalog(ctx)
		err = unstored
		if errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) { // Only removing can make room for it.
			err = a.spareStored(ctx, starts, horizon, m)
		}
		if err != nil {
			return err
		}
		for _, folder := range folders {
			start, live := starts[folder]
			if err := a.sweep(ctx, folder, start, live); err != nil {
				return err
			}
		}
		unswept = unstored != nil
		return unstored
	}
}

// spareStored lowers the starts of the chains to what the catalog in the place needs from horizon on.
func (a *Archiver) spareStored(ctx context.Context, starts map[string]replication.Offset, horizon time.Time, m *topology.Map) error {
	stored, err := Read(ctx, a.place)
	if err != nil {
		return err
	}
	stored.prune(horizon, m)
	for _, chain := range stored.Chains {
		if start, live := starts[chain.Folder]; !live || chain.Start < start {
			starts[chain.Folder] = chain.Start
		}
	}
	return nil
}

// sweep removes a chain's files from before an offset, or all of one that is not live. It leaves others' files alone.
func (a *Archiver) sweep(ctx context.Context, folder string, start replication.Offset, live bool) error {
	if !strings.HasSuffix(folder, "/") {
		return nil
	}
	names, err := a.place.List(ctx, folder, "")
	if err != nil {
		return err
	}
	var unwanted []string
	for _, name := range names {
		var offset, unused replication.Offset
		if _, err := fmt.Sscanf(name[len(folder):], segmentName, &offset, &unused); err == nil && (offset <= start || !live) {
			unwanted = append(unwanted, name)
		} else if _, err := fmt.Sscanf(name[len(folder):], snapshotName, &offset); err == nil && (offset < start || !live) {
			unwanted = append(unwanted, name)
		}
	}
	if err := a.place.Remove(ctx, unwanted...); err != nil || live || len(unwanted) < len(names) {
		return err
	}
	return a.place.Remove(ctx, folder)
}
