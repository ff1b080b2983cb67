package sentinel

import (
	"errors"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/config"
)

const (
	// spreadTimeout is how long the reply to a change of users waits for the nodes to apply it. A client that has just
	// made a user will log in at any of them.
	spreadTimeout = 500 * time.Millisecond
	spreadPoll    = 2 * time.Millisecond
)

var errUsersNeedSecret = errors.New("a password, or a restricted default user, needs a cluster-secret at the sentinels and the nodes")

func setOption(v planner.View, request planner.SetOption) (change planner.Change, err error) {
	request.Name, err = config.SharedName(request.Name)
	if err == nil && request.Value != nil {
		values := []string{*request.Value}
		if present, isSet := v.Map.Settings().Options[request.Name]; isSet {
			values = []string{present.Value, *request.Value}
		}
		value, invalid := config.SharedValue(request.Name, values...)
		request.Value, err = &value, invalid
	}
	return planner.Change{SetOption: &request}, err
}

func place(_ planner.View, request planner.Place) (planner.Change, error) {
	return planner.Change{Place: &request}, nil
}

func drain(_ planner.View, request planner.Drain) (planner.Change, error) {
	return planner.Change{Drain: &request}, nil
}

func (s *sentinel) setUsers(argument []byte) (any, error) {
	var request planner.SetUsers
	if err := readRequest(argument, &request); err != nil {
		return nil, err
	}
	m, err := s.change(func(v planner.View) (planner.Change, error) {
		change := planner.Change{SetUsers: &request}
		after, err := planner.Apply(v.Map, change)
		if err == nil {
			err = s.checkSecret(after)
		}
		return change, err
	})
	switch {
	case errors.Is(err, planner.ErrUsersChanged):
		return topology.UsersOutcome{UsersVersion: s.raft.Map().Settings().UsersVersion, Outdated: true}, nil
	case errors.Is(err, errNeedsSecret):
		return nil, errUsersNeedSecret
	case err != nil:
		return nil, err
	}
	version := m.Settings().UsersVersion
	s.awaitSettings(m, version)
	return topology.UsersOutcome{UsersVersion: version}, nil
}

// awaitSettings returns once the nodes of a map that are up have applied a version, or have had their time.
func (s *sentinel) awaitSettings(m *topology.Map, version uint64) {
	for deadline := time.Now().Add(spreadTimeout); time.Now().Before(deadline); time.Sleep(spreadPoll) {
		health := s.nodes.health(m)
		if !slices.ContainsFunc(m.Nodes, func(node topology.Node) bool {
			h := health[node.ID]
			return h.Up && !h.Report.Joining && h.Report.Settings < version
		}) {
			return
		}
	}
}

// admits reports whether a user with a password may see more than health over HTTP.
func (s *sentinel) admits(user, password string) bool {
	m := s.lastKnown(s.raft.Map())
	return m == nil || !m.Restricted || m.Settings().Users.Accepts(user, password)
}
