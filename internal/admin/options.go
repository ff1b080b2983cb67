package admin

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/config"
)

// ErrNotSet is why there is nothing to unset.
var ErrNotSet = errors.New("it is not set for the cluster")

// An OptionStatus says what value an option has for the cluster, and at its nodes.
type OptionStatus struct {
	Name  string
	Value string
	IsSet bool // for the cluster; otherwise each node has its own
	// Nodes are the addresses of the nodes that are up, by the value that they have. Down are those of the others.
	Nodes map[string][]string
	Down  []string
}

// Uniform reports whether all nodes that are up have one value, and that is the cluster's if it has one.
func (o OptionStatus) Uniform() bool {
	return len(o.Nodes) == 0 || len(o.Nodes) == 1 && (!o.IsSet || o.Nodes[o.Value] != nil)
}

// Default returns the value at a member that was given none.
func (o OptionStatus) Default() string { return config.MemberDefaults()[o.Name] }

func optionStatus(status *topology.Status, nodes []topology.Node, name string) OptionStatus {
	option, isSet := status.Options[name]
	o := OptionStatus{Name: name, Value: option.Value, IsSet: isSet, Nodes: map[string][]string{}}
	for _, node := range nodes {
		health := status.Nodes[node.ID]
		value, departs := health.Report.Options[name]
		if !departs {
			value = config.MemberDefaults()[name]
		}
		if health.Up && !health.Report.Joining {
			o.Nodes[value] = append(o.Nodes[value], node.Addr)
		} else {
			o.Down = append(o.Down, node.Addr)
		}
	}
	return o
}

// optionStatuses returns the options that the cluster has set, or that do not have their default at some node.
func optionStatuses(status *topology.Status) (all []OptionStatus) {
	names := slices.Collect(maps.Keys(status.Options))
	for _, health := range status.Nodes {
		names = slices.AppendSeq(names, maps.Keys(health.Report.Options))
	}
	nodes := byAddr(status.Map.Nodes)
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		all = append(all, optionStatus(status, nodes, name))
	}
	return all
}

// AllOptions returns the options that are set for the cluster or at some node, and then by name all others that
// a cluster can set, without their Nodes. The status must have a map.
func (s *Status) AllOptions() []OptionStatus {
	all := optionStatuses(s.View)
	for _, name := range slices.Sorted(maps.Keys(config.MemberDefaults())) {
		if !slices.ContainsFunc(all, func(o OptionStatus) bool { return o.Name == name }) {
			all = append(all, OptionStatus{Name: name})
		}
	}
	return all
}

// Options returns the option with a name or, without one, those that are set for the cluster or at some node.
func (c *Client) Options(ctx context.Context, name string) (all []OptionStatus, err error) {
	if name != "" {
		name, err = config.SharedName(name)
		if err != nil {
			return nil, err
		}
	}
	status, err := c.anyStatus(ctx, c.newWait())
	if err == nil && status.Map == nil {
		status, err = c.leaderStatus(ctx, c.newWait())
	}
	switch {
	case err != nil:
		return nil, err
	case name == "":
		return optionStatuses(status), nil
	}
	return []OptionStatus{optionStatus(status, byAddr(status.Map.Nodes), name)}, nil
}

// SetOption gives an option a value on all nodes, present and future, or with nil leaves it to each. It returns when
// the nodes that are up have applied that.
func (c *Client) SetOption(ctx context.Context, name string, value *string) (result OptionStatus, err error) {
	name, err = config.SharedName(name)
	if err == nil && value != nil {
		_, err = config.SharedValue(name, *value)
	}
	if err != nil {
		return result, err
	}
	before, err := c.leaderStatus(ctx, c.newWait())
	if err != nil {
		return result, fmt.Errorf("%w; nothing has been changed", err)
	}
	if _, isSet := before.Options[name]; !isSet && value == nil {
		return result, ErrNotSet
	}
	m, err := c.change(ctx, topology.CmdSetOption, topology.SetOption{Name: name, Value: value}, never)
	if err != nil {
		return result, err
	}
	status, err := c.awaitFrom(ctx, m, func(status *topology.Status) string {
		var waiting []string
		for _, node := range byAddr(status.Map.Nodes) {
			switch health := status.Nodes[node.ID]; {
			case !health.Up:
			case health.Report.Settings < m.SettingsVersion:
				waiting = append(waiting, node.Addr)
			case health.Report.UnappliedOptions[name] != "":
				waiting = append(waiting, node.Addr+" ("+health.Report.UnappliedOptions[name]+")")
			}
		}
		if len(waiting) == 0 {
			return ""
		}
		return list(waiting) + " to apply it"
	})
	if err != nil {
		return result, carriedOn(err)
	}
	for _, node := range byAddr(status.Map.Nodes) {
		if before.Nodes[node.ID].Up && !status.Nodes[node.ID].Up {
			return result, fmt.Errorf("%s is set, but %s has gone down meanwhile; if its log blames the option, use `clusterctl config unset`", name, node.Addr)
		}
	}
	return optionStatus(status, byAddr(status.Map.Nodes), name), nil
}

// never is for a change that is not refused when it is repeated.
func never(*topology.Map) bool { return false }

// SetPassword gives the default user one password, or none. It works with the secret alone, so also where clients are locked out.
func (c *Client) SetPassword(ctx context.Context, password string) error {
	status, err := c.leaderStatus(ctx, c.newWait())
	if err != nil {
		return fmt.Errorf("%w; nothing has been changed", err)
	}
	i := slices.IndexFunc(status.Map.Nodes, func(node topology.Node) bool { return trouble(status, node) == "" })
	if i < 0 {
		return errors.New("a node must be up to change the password")
	}
	addr, err := c.AddrOf(ctx, &status.Map.Nodes[i])
	if err == nil {
		_, err = send(ctx, c.Access.Options(), addr, "CONFIG", "SET", "requirepass", password)
	}
	return err
}
