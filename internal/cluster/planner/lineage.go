package planner

import (
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// Outdated says why nothing may be decided on this view, or returns nil.
func (v View) Outdated() error {
	if v.Ahead == nil {
		return nil
	}
	why := "their folders are an old copy. Start them on their latest folders or, if those are lost, run `clusterctl recover`"
	if v.Ahead.Recovered > v.Map.Version {
		why = "the cluster has been recovered without them. Stop them, or start them with a --join that names the present sentinels; " +
			"if those are lost too, run `clusterctl recover`"
	}
	return fmt.Errorf("the sentinels decide nothing, since the node at %s has had a newer map than theirs (version %d; theirs is %d): %s",
		v.Ahead.Addr, v.Ahead.Seen.Version, v.Map.Version, why)
}

// BeginTerm says that the next versions of the map are made in a term.
type BeginTerm struct {
	Term string `json:"term"`
}

// InTerm returns what the leader of a term commits in order to make changes to a map, which may be nil.
func InTerm(m *topology.Map, term string, changes []Change) []Change {
	if m == nil || len(m.Terms) > 0 && m.Terms[len(m.Terms)-1].ID == term {
		return changes
	}
	return slices.Concat([]Change{{BeginTerm: &BeginTerm{term}}}, changes)
}

func (*BeginTerm) check(*topology.Map) error { return nil }

func (l *BeginTerm) apply(m *topology.Map) {
	used := slices.DeleteFunc(m.Terms, func(term topology.Term) bool { return term.Since > m.Version })
	m.Terms = latest(append(used, topology.Term{ID: l.Term, Since: m.Version + 1}), topology.MaxTerms)
}

func (l *BeginTerm) describe(*topology.Map) string { return "term " + l.Term + " has begun" }
