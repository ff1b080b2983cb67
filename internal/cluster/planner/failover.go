package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// reasonToFence returns "" unless the primary has lost its role, or is down and has a successor that is not.
func (v View) reasonToFence(shard *topology.Shard) string {
	switch primary := v.Map.Node(shard.Primary.ID); {
	case primary.Member != shard.Primary:
		return "has restarted"
	case primary.Down && slices.ContainsFunc(shard.InSync, func(member topology.Member) bool { return v.report(member) != nil }):
		return "is down"
	}
	return ""
}

// hasOrphan reports whether a node is a primary whose heartbeats an in-sync replica has lost. If the node's
// connection to a sentinel has closed too, and no sentinel hears it, there is no need to wait and see whether it
// dials again: a fence is safe even if it is alive.
func (v View) hasOrphan(node topology.Node) bool {
	shard := v.Map.Shard(node.Shard)
	return shard != nil && shard.Primary == node.Member && slices.ContainsFunc(shard.InSync, func(member topology.Member) bool {
		report := v.report(member)
		return report != nil && report.Orphaned == shard.Epoch
	})
}

// elect returns a fenced shard's promotion, or the members that it has to wait for.
func (v View) elect(shard *topology.Shard) (*Promote, []topology.Member) {
	promote, missing := v.electFromSet(shard)
	if promote != nil && promote.Position.Compare(v.requiredPosition(shard)) < 0 {
		promote, missing = v.electFromAll(shard)
	}
	if promote == nil && shard.AcceptsLoss {
		ready, coming := v.candidates(shard, v.remaining(shard))
		if len(coming) > 0 {
			return nil, coming
		}
		promote = v.promoteAlone(shard, ready)
	}
	if promote == nil {
		return nil, missing
	}
	promote.Loss = v.describeLoss(shard, promote)
	if shard.KnownUpTo != 0 {
		return v.electAfterRecovery(shard, promote)
	}
	return promote, nil
}

// remaining returns the nodes of a shard that are not down, and hold no keys of another.
func (v View) remaining(shard *topology.Shard) (members []topology.Member) {
	for _, node := range v.Map.NodesOf(shard.ID) {
		if report := v.report(node.Member); !node.Down && (!node.Foreign || report != nil && report.Keys == 0) {
			members = append(members, node.Member)
		}
	}
	return members
}

// maxEarlierEpochs is how many a shard remembers. Only handovers with no write between them add up.
const maxEarlierEpochs = 64

// beginPrimaryEpoch records that a shard has a new primary, in its present epoch.
func beginPrimaryEpoch(shard *topology.Shard) {
	earlier := slices.DeleteFunc(append(shard.EarlierEpochs, shard.PrimaryEpoch), func(e replication.Epoch) bool { return e <= shard.HighWater.Epoch })
	shard.EarlierEpochs = latest(earlier, maxEarlierEpochs)
	shard.PrimaryEpoch = shard.Epoch
}

// isForeign reports whether a position is that of a folder which was restored from when its node was in another
// shard. All shards draw their epochs from one counter, so it may seem the highest.
func isForeign(shard *topology.Shard, at replication.Position) bool {
	earlier := shard.EarlierEpochs
	forgotten := len(earlier) == maxEarlierEpochs && at.Epoch < earlier[0]
	own := at.Epoch == shard.PrimaryEpoch || slices.Contains(earlier, at.Epoch)
	unknown := shard.KnownUpTo != 0 && at.Epoch > shard.KnownUpTo
	return shard.PrimaryEpoch != 0 && at.Epoch > shard.HighWater.Epoch && !own && !forgotten && !unknown
}

// promoteAlone promotes the best of the candidates with no other in its set, or returns nil if there is none.
func (v View) promoteAlone(shard *topology.Shard, candidates []*topology.Report) *Promote {
	if len(candidates) == 0 {
		return nil
	}
	winner := v.best(shard, candidates)
	return &Promote{ShardVersion: versionOf(shard), Primary: winner.Member, InSync: []topology.Member{winner.Member}, Position: winner.Position}
}

// electFromSet promotes the in-sync member with the highest position, once all that are up have reported theirs.
func (v View) electFromSet(shard *topology.Shard) (*Promote, []topology.Member) {
	members := survivors(v.Map, shard)
	if len(members) == 0 {
		return v.electFromDisks(shard)
	}
	ready, missing := v.candidates(shard, members)
	if len(ready) == 0 {
		return nil, missing
	}
	// Each survivor holds every acknowledged write, so there is no need for those that are down, or busy for long.
	missing = slices.DeleteFunc(missing, func(member topology.Member) bool { return v.Map.Node(member.ID).Down })
	stays := func(r *topology.Report) bool { return reasonToLeave(v.Map.Node(r.ID), r) == "" }
	if len(missing) > 0 && (!v.overdue || !slices.ContainsFunc(ready, stays)) {
		return nil, missing
	}
	// A member that cannot log would hold up every write, and may be ahead of the winner.
	if slices.ContainsFunc(ready, func(r *topology.Report) bool { return r.DiskFault == "" }) {
		ready = slices.DeleteFunc(ready, func(r *topology.Report) bool { return r.DiskFault != "" })
	}
	winner := v.best(shard, ready)
	promote := &Promote{ShardVersion: versionOf(shard), Primary: winner.Member, Position: winner.Position}
	for _, report := range ready {
		if report.Position.Compare(shard.HighWater) < 0 && report != winner {
			continue
		}
		promote.InSync = append(promote.InSync, report.Member)
		if report.Position.Compare(promote.Position) < 0 {
			promote.Position = report.Position
		}
	}
	return promote, nil
}

// electFromAll is for a shard whose in-sync set has lost writes. A node that has left the set may have them.
func (v View) electFromAll(shard *topology.Shard) (*Promote, []topology.Member) {
	var members []topology.Member
	for _, node := range v.Map.NodesOf(shard.ID) {
		if !node.Foreign {
			members = append(members, node.Member)
		}
	}
	ready, missing := v.candidates(shard, members)
	if len(missing) > 0 || len(ready) == 0 {
		return nil, missing
	}
	promote := v.promoteAlone(shard, ready)
	promote.OfAll = true
	return promote, nil
}

// electFromDisks is for a shard whose in-sync members have all restarted. Any of them may have lost
// the tail of its log, so only all of them together tell where the log ended.
func (v View) electFromDisks(shard *topology.Shard) (*Promote, []topology.Member) {
	var lastSet, others []topology.Member
	for _, node := range v.Map.NodesOf(shard.ID) {
		if shard.Lists(node.ID) {
			lastSet = append(lastSet, node.Member)
		} else if !node.Foreign {
			others = append(others, node.Member)
		}
	}
	ready, missing := v.candidates(shard, lastSet)
	othersReady, othersMissing := v.candidates(shard, others)
	if slices.ContainsFunc(ready, func(r *topology.Report) bool { return r.Position == replication.Position{} }) {
		missing = append(missing, othersMissing...)
	}
	if len(missing) > 0 || len(ready) == 0 {
		return nil, missing
	}
	return v.promoteAlone(shard, append(ready, othersReady...)), nil
}

// candidates divides members into those that have reported their final position for the shard's epoch, and the rest.
func (v View) candidates(shard *topology.Shard, members []topology.Member) (ready []*topology.Report, missing []topology.Member) {
	for _, member := range members {
		if report := v.report(member); report != nil && !report.Loading && report.Candidacy == shard.Epoch {
			if isForeign(shard, report.Position) {
				report = new(*report)
				report.Position = replication.Position{}
			}
			ready = append(ready, report)
		} else {
			missing = append(missing, member)
		}
	}
	return ready, missing
}

// best picks the highest position. A tie goes to a sound disk, then to a node that is not drained, then to the
// last primary, then to the first.
func (v View) best(shard *topology.Shard, candidates []*topology.Report) *topology.Report {
	rank := func(r *topology.Report) int {
		switch {
		case r.DiskFault != "":
			return 0
		case v.isDrained(r.Member):
			return 1
		case r.ID != shard.LastPrimary:
			return 2
		}
		return 3
	}
	return slices.MaxFunc(candidates, func(a, b *topology.Report) int {
		return cmp.Or(a.Position.Compare(b.Position), cmp.Compare(rank(a), rank(b)))
	})
}

// Waiting says, for each shard that cannot serve, whom it waits for.
func (v View) Waiting() map[topology.ShardID]string {
	waiting := make(map[topology.ShardID]string)
	for i := range v.Map.Shards {
		shard := &v.Map.Shards[i]
		var missing []topology.Member
		if shard.Fenced() {
			_, missing = v.elect(shard)
		} else if v.Map.Node(shard.Primary.ID).Down {
			missing = survivors(v.Map, shard)
		}
		var whom []string
		for _, member := range missing {
			whom = append(whom, fmt.Sprintf("%s (%s)", name(v.Map, member.ID), v.absence(member)))
		}
		if len(whom) > 0 {
			waiting[shard.ID] = "waits for " + strings.Join(whom, ", ")
		}
	}
	return waiting
}

func (v View) absence(member topology.Member) string {
	switch report := v.report(member); {
	case v.Map.Node(member.ID).Down:
		return "down"
	case report == nil:
		return "silent"
	case report.Loading:
		return "loading"
	}
	return "yet to give its position"
}
