package planner

import (
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// counterGap is the least by which a recovery raises the version, the epoch and the attempt.
	counterGap = 1_000_000
	// shardGap does the same for the shards' numbers, which people type: the next is 1001, or 2001.
	shardGap = 1000
	// lostTerm stands for the versions between the map that a recovery was made from and its own.
	lostTerm = "-"
	// closedDefault lets nobody in, until `clusterctl config set requirepass` gives it a password.
	closedDefault = "user default on ~* &* +@all"
	servedOthers  = "has taken writes under other sentinels"
)

// Recover makes the first map of sentinels that replace lost ones.
type Recover struct {
	topology.Copy
	Text string `json:"text"`
}

func (r *Recover) check(m *topology.Map) error {
	if m.Cluster != "" || r.Map == nil {
		return errOutdated
	}
	return nil
}

func (r *Recover) apply(m *topology.Map) {
	*m = *r.Map.Clone()
	m.SetSettings(r.Settings)
	m.Version-- // as every change is followed by the next version
}

func (r *Recover) describe(*topology.Map) string { return r.Text }

// PlanRecovery says how the cluster of a survey is to be recovered. The change is nil if there is no need.
// id is random. now is the time since 1970, which puts the new counters beyond those of a recovery that nobody
// who has answered knows of.
func PlanRecovery(s Survey, id string, now time.Duration) (plan topology.RecoveryPlan, change *Recover, err error) {
	holders := s.holders()
	cluster, err := s.cluster(holders)
	if err != nil {
		return plan, nil, err
	}
	holders = slices.DeleteFunc(holders, func(h holder) bool { return h.Holds.Cluster != cluster })
	plan.Nodes = len(holders)
	for _, sentinel := range s.Sentinels {
		plan.Sentinels = append(plan.Sentinels, sentinel.Addr)
	}
	plan.Map = s.currentMap(cluster, holders)
	if plan.Map != nil {
		plan.Needless = true
		return plan, nil, nil
	}
	if err := s.checkLeaderless(holders); err != nil {
		return plan, nil, err
	}
	sources := s.sources(cluster, holders)
	if len(holders) == 0 || len(sources) == 0 {
		return plan, nil, ErrNoMap
	}
	from := newest(sources, holders)
	if err := topology.Spoken().Check(from.Map.InUse()); err != nil {
		return plan, nil, err
	}

	r := recovery{from: from.Map.Indexed(), m: from.Map.Clone(), holders: map[topology.NodeID]*holder{}}
	for i := range holders {
		r.holders[holders[i].ID] = &holders[i]
	}
	r.leap(s, sources, id, uint64(max(0, now.Milliseconds())))
	r.takeSettings(newestSettings(r.from, sources))
	r.markNodes()
	for i := range r.m.Shards {
		r.fence(&r.m.Shards[i])
	}
	for i := range holders {
		r.doubtOutsider(&holders[i])
	}

	settings := r.m.Settings()
	plan.Map = r.m
	plan.Source = from.who
	plan.Version = from.Map.Version
	plan.Aborted = slices.DeleteFunc(slices.Clone(from.Map.Moves), func(move topology.Move) bool { return move.Attempt.ID == 0 })
	plan.Doubts = r.doubts
	plan.Users = max(1, len(settings.Users))
	plan.Options = len(settings.Options)
	text := fmt.Sprintf("recovered cluster %s from map %d of %s, and fenced every shard", cluster, plan.Version, plan.Source)
	if len(r.doubts) > 0 {
		text += "; an operator has accepted that data may be lost"
	}
	return plan, &Recover{topology.Copy{Map: r.m, Settings: settings}, text}, nil
}

// A recovery turns the newest map that anybody holds into the first of a new lineage.
type recovery struct {
	from, m *topology.Map
	holders map[topology.NodeID]*holder
	doubts  []topology.Doubt
}

// leap raises the counters beyond any that the lost sentinels may have handed out, and begins the lineage.
func (r *recovery) leap(s Survey, sources []source, id string, floor uint64) {
	var version, epoch, attempt, shard uint64
	for _, sentinel := range s.Sentinels {
		version = max(version, min(sentinel.Recovery.Version, maxCounter))
	}
	for _, held := range sources {
		version = max(version, held.Map.Version)
		epoch = max(epoch, uint64(held.Map.Epoch))
		attempt = max(attempt, uint64(held.Map.LastAttempt))
		shard = max(shard, uint64(held.Map.LastShard))
	}
	m, from := r.m, r.from
	m.Version = max(version+counterGap, floor)
	m.Epoch = replication.Epoch(max(epoch+counterGap, floor))
	m.LastAttempt = topology.AttemptID(max(attempt+counterGap, floor))
	if m.LastShard > 0 { // Otherwise the cluster has yet to be created.
		m.LastShard = topology.ShardID(((shard+shardGap/2)/shardGap + 1) * shardGap)
	}
	m.Recovery.First = topology.MapID{Version: m.Version, Term: id}
	m.Recovery.SkippedEpochs += uint64(m.Epoch - from.Epoch)
	m.Recovery.SkippedAttempts += uint64(m.LastAttempt - from.LastAttempt)
	m.Recovery.SkippedShards += uint64(m.LastShard - from.LastShard)

	used := slices.DeleteFunc(m.Terms, func(term topology.Term) bool { return term.Since > from.Version })
	m.Terms = latest(append(used, topology.Term{ID: lostTerm, Since: from.Version + 1}, topology.Term{ID: id, Since: m.Version}), topology.MaxTerms)
}

// takeSettings gives them the new version, so that every node stores them again. If the latest are lost, and they
// had a password that these lack, the cluster is locked and not opened.
func (r *recovery) takeSettings(held *topology.Settings) {
	settings := *held
	if settings.Version < r.from.SettingsVersion {
		r.doubtSettings("no node has stored the last change of the users and options")
	}
	if settings.Version <= r.from.SettingsVersion && r.from.Restricted && !settings.Users.Restricted() {
		settings.Users, _ = (&SetUsers{Put: topology.Users{topology.User(closedDefault)}}).result(settings.Users)
		settings.UsersVersion = r.m.Version
		r.doubtSettings("the default user's password is lost, so it lets nobody in until `clusterctl config set requirepass`")
	}
	if settings.Version != 0 || r.from.SettingsVersion != 0 || r.from.Restricted {
		settings.Version = r.m.Version
	}
	r.m.SetSettings(&settings)
}

func (r *recovery) doubtSettings(text string) {
	r.doubts = append(r.doubts, topology.Doubt{Text: text})
	r.m.Losses = append(r.m.Losses, topology.Loss{Text: "may have lost a change of its users or options in a recovery: " + text, Version: r.m.Version})
}

// markNodes records who has answered. A node that has not is down, and whichever run of it comes back is new.
func (r *recovery) markNodes() {
	for i := range r.m.Nodes {
		node := &r.m.Nodes[i]
		h := r.holders[node.ID]
		node.Down = h == nil
		node.Surveyed = h != nil && r.from.Includes(h.Holds.Seen)
		switch {
		case h == nil:
			node.Run = ""
		case !node.Surveyed: // Other sentinels may have registered this run, which must not count as superseded.
			node.Run = h.Run
		}
		if r.hasForked(h) && !sharesSettings(r.from, h.Copy) {
			r.doubtSettings(fmt.Sprintf("other sentinels have changed them at the node at %s", node.Addr))
		}
	}
}

// hasForked reports whether a node, which may be nil, has followed other sentinels than those that made the map.
func (r *recovery) hasForked(h *holder) bool {
	return h != nil && h.Map != nil && !r.from.Replaces(h.Holds.Seen, h.ID)
}

// fence deposes a shard's primary, which aborts its attempt. That is safe whatever became of the attempt: nobody
// serves or deletes slots on a flip before storing it, and no map that has answered has this one.
func (r *recovery) fence(shard *topology.Shard) {
	m := r.m
	atRisk := shard.Slots
	if move := r.from.ActiveMove(shard.ID); move != nil {
		atRisk = atRisk.Union(move.Attempt.Slots)
	}
	switch {
	case shard.KnownUpTo != 0:
	case shard.Fenced(): // A promotion keeps the epoch of its fence.
		shard.KnownUpTo = max(shard.Epoch, 2) - 1
	default:
		shard.KnownUpTo = max(r.from.Epoch, 1)
	}
	(&Fence{ShardVersion: versionOf(shard)}).apply(m)
	shard.Version = m.Version

	var doubts []topology.Doubt
	hasCandidate := false
	for _, node := range r.from.NodesOf(shard.ID) {
		h := r.holders[node.ID]
		hasCandidate = hasCandidate || h != nil && !node.Foreign
		if why := r.doubt(shard, node, h); why != "" {
			doubts = append(doubts, topology.Doubt{Shard: shard.ID, Text: fmt.Sprintf("the node at %s %s", node.Addr, why)})
		}
		if r.hasForked(h) { // What it has written in the epochs of the fork is not this shard's.
			shard.KnownUpTo = max(shard.KnownUpTo, h.Map.Epoch)
		}
	}
	if len(doubts) == 0 {
		return
	}
	// A shard that has no node to go on with waits as usual, or the first to come back would win.
	shard.AcceptsLoss = shard.AcceptsLoss || hasCandidate
	r.doubtWrites(atRisk, doubts...)
}

// doubtOutsider is for a node that has had a role only under other sentinels.
func (r *recovery) doubtOutsider(h *holder) {
	if node := r.from.Node(h.ID); (node == nil || node.Shard == 0) && r.hasForked(h) && h.hasRole() && h.knowsOfWritesBeyond(r.from) {
		r.doubtWrites(h.shard().Slots, topology.Doubt{Shard: h.shard().ID, Text: fmt.Sprintf("the node at %s %s", h.Addr, servedOthers)})
	}
}

// doubtWrites takes doubts about one shard.
func (r *recovery) doubtWrites(atRisk slots.Set, doubts ...topology.Doubt) {
	m := r.m
	r.doubts = append(r.doubts, doubts...)
	recordLoss(m, &topology.Shard{ID: doubts[0].Shard, Slots: atRisk}, "may have lost acknowledged writes in a recovery: "+doubts[0].Text)
	if !m.Cache {
		m.Losses[len(m.Losses)-1].Version = m.Version
	}
}

// doubt says why a node of a shard may have acknowledged writes that the recovered cluster lacks, or returns "".
// One that was down and outside the in-sync set could not have come to do so unknown to the others.
func (r *recovery) doubt(shard *topology.Shard, node topology.Node, h *holder) string {
	switch {
	case r.hasForked(h):
		if own := h.Map.Shard(shard.ID); own != nil && own.LastPrimary == node.ID && (own.PrimaryEpoch != shard.PrimaryEpoch || own.Slots != shard.Slots) {
			return "has been a primary under other sentinels"
		}
		if h.hasRole() && h.knowsOfWritesBeyond(r.from) {
			return servedOthers
		}
	case node.Down && !shard.Lists(node.ID):
	case h == nil:
		return "did not answer"
	case h.Map == nil:
		return "has lost its map.json"
	}
	return ""
}

// electAfterRecovery is for a shard whose map may lack its last failovers and changes of the in-sync set, since nodes
// act on those before they have stored them. So it waits for every node that is known to run, and one that is
// ahead of the usual winner wins.
func (v View) electAfterRecovery(shard *topology.Shard, usual *Promote) (*Promote, []topology.Member) {
	var members []topology.Member
	for _, node := range v.Map.NodesOf(shard.ID) {
		if node.Run != "" && (!node.Down || !shard.AcceptsLoss) {
			members = append(members, node.Member)
		}
	}
	ready, missing := v.candidates(shard, members)
	if len(missing) > 0 {
		return nil, missing
	}
	winner, _ := v.candidates(shard, []topology.Member{usual.Primary})
	ahead := slices.DeleteFunc(ready, func(r *topology.Report) bool {
		return r.Position.Compare(winner[0].Position) <= 0 || v.Map.Node(r.ID).Foreign && r.Position.Epoch <= shard.KnownUpTo
	})
	promote := usual
	if len(ahead) > 0 {
		promote = v.promoteAlone(shard, ahead)
		promote.OfAll = true
	}
	if usual.Loss != "" {
		promote.Loss = v.describeLoss(shard, promote)
	}
	if promote.Loss == possibleLoss && slices.ContainsFunc(v.Map.Losses, func(loss topology.Loss) bool { return loss.Shard == shard.ID }) {
		promote.Loss = "" // The recovery has recorded as much, with a better reason.
	}
	return promote, nil
}
