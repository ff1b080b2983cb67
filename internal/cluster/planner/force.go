package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// cacheWait is how many times down-after a shard of a cache waits for its data.
const cacheWait = 5

// Refusals of a failover that Sentinel's clients know by name.
var (
	ErrInProgress  = errors.New("a failover is in progress")
	ErrNoSuccessor = errors.New("no replica is up and in sync")
)

// NewFailover turns a request into a change.
func NewFailover(v View, request topology.Failover) (Change, error) {
	shard := v.Map.Shard(request.Shard)
	switch {
	case shard == nil:
		return Change{}, fmt.Errorf("there is no shard %d", request.Shard)
	case shard.Epoch != request.Epoch:
		return Change{}, fmt.Errorf("shard %d has failed over meanwhile; look at the status and ask again", shard.ID)
	case shard.Handover.ID != 0:
		return Change{}, fmt.Errorf("%w in shard %d", ErrInProgress, shard.ID)
	case v.lacksPrimary(shard):
		return v.force(shard, request)
	}
	successors := v.successors(shard)
	if len(successors) == 0 {
		return Change{}, fmt.Errorf("%w in shard %d; wait for one, or use `clusterctl add-replica`", ErrNoSuccessor, shard.ID)
	}
	i := slices.IndexFunc(successors, func(member topology.Member) bool { return request.To == "" || member.ID == request.To })
	if i < 0 {
		return Change{}, fmt.Errorf("%s is no replica of shard %d that is up and in sync; choose among %s",
			name(v.Map, request.To), shard.ID, names(v.Map, successors))
	}
	if v.isDrained(successors[i]) && !v.isDrained(shard.Primary) {
		return Change{}, fmt.Errorf("%w in shard %d: %s is drained; use `clusterctl undrain` first", ErrNoSuccessor, shard.ID, name(v.Map, successors[i].ID))
	}
	return Change{StartHandover: &StartHandover{versionOf(shard), successors[i], "was asked to"}}, nil
}

// lacksPrimary reports whether a shard has no primary that is up.
func (v View) lacksPrimary(shard *topology.Shard) bool {
	return shard.Fenced() || v.Map.Node(shard.Primary.ID).Down
}

// electing reports whether a fenced shard waits only for members that are about to give their positions.
func (v View) electing(shard *topology.Shard) bool {
	_, missing := v.elect(shard)
	return shard.Fenced() && !slices.ContainsFunc(missing, func(member topology.Member) bool {
		report := v.report(member)
		return report == nil || report.Loading
	})
}

func (v View) force(shard *topology.Shard, request topology.Failover) (Change, error) {
	switch waits := v.Waiting()[shard.ID]; {
	case waits == "" || v.electing(shard):
		return Change{}, fmt.Errorf("%w in shard %d", ErrInProgress, shard.ID)
	case !request.AcceptDataLoss:
		return Change{}, fmt.Errorf("%w: shard %d %s, and any other primary could lack acknowledged writes; "+
			"bring that back, or pass --accept-data-loss", ErrNoSuccessor, shard.ID, waits)
	case request.To != "":
		return Change{}, errors.New("when data loss is accepted, the node that has the most data is promoted; leave out --to")
	case len(v.remaining(shard)) == 0:
		return Change{}, fmt.Errorf("no node of shard %d is up; give it an empty one with `clusterctl add-replica` first", shard.ID)
	}
	return Change{ForceFailover: &ForceFailover{versionOf(shard), "an operator has accepted that"}}, nil
}

// forceCacheFailover lets the shard of a cache go on without its data, once it has waited for cacheWait.
func (p *Planner) forceCacheFailover(s *step, shard *topology.Shard) {
	if s.Map.Cache && !shard.AcceptsLoss && s.lacksPrimary(shard) &&
		p.outages.lasted(shard.ID, s.now) >= cacheWait*s.Map.DownAfter && len(s.remaining(shard)) > 0 {
		s.propose(Change{ForceFailover: &ForceFailover{versionOf(shard), "it is a cache, and has waited long enough"}})
	}
}

// ForceFailover fences a shard, if it has a primary, and lets it promote a node that may lack acknowledged writes.
type ForceFailover struct {
	ShardVersion
	Reason string `json:"reason"`
}

func (f *ForceFailover) check(m *topology.Map) error {
	shard := m.Shard(f.Shard)
	return f.compare(m, shard != nil && shard.Fenced())
}

func (f *ForceFailover) apply(m *topology.Map) {
	if !m.Shard(f.Shard).Fenced() {
		(&Fence{ShardVersion: f.ShardVersion}).apply(m)
	}
	f.bump(m).AcceptsLoss = true
}

func (f *ForceFailover) describe(*topology.Map) string {
	return fmt.Sprintf("shard %d: may lose data to get a primary: %s", f.Shard, f.Reason)
}
