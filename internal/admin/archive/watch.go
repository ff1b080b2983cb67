package archive

import (
	"context"
	"errors"
	"time"
)

// The map is fetched this often, and after lookEvery if a follower has news of another, or hears nothing for lateAfter.
const mapEvery, lookEvery, lateAfter = 5 * time.Second, 50 * time.Millisecond, 500 * time.Millisecond

var (
	errOtherCluster   = errors.New("the sentinels are now those of another cluster, which needs an archive of its own")
	errBlankSentinels = errors.New("the sentinels have no cluster; if they have lost their folders, run `clusterctl recover`")
)

func (a *Archiver) newWatcher() func(context.Context) error {
	var askedAt time.Time
	var took time.Duration
	return func(ctx context.Context) error {
		if since := time.Since(askedAt); since < min(4*took, time.Second) || since < mapEvery && !a.wantsMap() {
			return nil
		}
		askedAt = time.Now()
		status, err := a.cluster.LeaderStatus(ctx)
		took = time.Since(askedAt)
		a.mu.Lock()
		defer a.mu.Unlock()
		switch {
		case err != nil:
			return err
		case status.Map.Cluster != a.catalog.Cluster && status.Map.LastShard == 0:
			return errBlankSentinels
		case status.Map.Cluster != a.catalog.Cluster:
			return errOtherCluster
		case status.Map.Version >= a.status.Map.Version:
			a.status = status
		}
		return nil
	}
}

func (a *Archiver) wantsMap() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, f := range a.followers {
		// After a minute the shard is down for good, and the usual pace will do.
		if silent := time.Since(f.heardAt); (f.hangUp == nil || silent > lateAfter) && silent < time.Minute || f.mapVersion > a.status.Map.Version {
			return true
		}
	}
	return len(a.followers) == 0
}

// followMap ends the links to primaries that have been replaced, and returns a follower for each new shard.
func (a *Archiver) followMap() (fresh []*follower) {
	a.mu.Lock()
	defer a.mu.Unlock()
	m := a.status.Map
	for id, f := range a.followers {
		// One that hands over sends its last commit, and closes the link itself.
		shard, silent := m.Shard(id), time.Since(f.heardAt)
		replaced := shard != nil && shard.Primary != f.primary
		if replaced && !shard.Fenced() && f.supersededAt.IsZero() {
			f.supersededAt = time.Now()
		}
		// One that is alone and cut off from the sentinels goes on committing, though the shard's writes go elsewhere.
		lingers := !f.supersededAt.IsZero() && time.Since(f.supersededAt) > lastWait
		if f.hangUp != nil && (shard == nil && silent > lastWait || replaced && silent > lateAfter || lingers) {
			f.hangUp()
		}
	}
	for i := range m.Shards {
		if id := m.Shards[i].ID; a.followers[id] == nil {
			a.followers[id] = a.newFollower(id)
			fresh = append(fresh, a.followers[id])
		}
	}
	return fresh
}
