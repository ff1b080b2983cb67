package admin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// sizingOptions suit one shape of cluster, and in another could evict keys or refuse writes.
var sizingOptions = []string{"maxmemory", "min-replicas-to-write"}

// SavedSettings are a cluster's options and users, as a backup keeps them.
type SavedSettings struct {
	Options map[string]string `json:"options"`
	Users   topology.Users    `json:"users"`
}

// SavedSettings returns the cluster's. Several goroutines may call it at once.
func (c *Client) SavedSettings(ctx context.Context) (s SavedSettings, err error) {
	status, err := c.LeaderStatus(ctx)
	if err != nil {
		return s, err
	}
	s.Options = map[string]string{}
	for name, option := range status.Options {
		s.Options[name] = option.Value
	}
	err = c.atCurrentNode(ctx, status, func(node *redis.Client) error {
		lines, err := node.Do(ctx, "ACL", "LIST").StringSlice()
		for _, line := range lines {
			s.Users = append(s.Users, topology.User(line))
		}
		return err
	})
	slices.SortFunc(s.Users, func(a, b topology.User) int { return bytes.Compare(a.Name(), b.Name()) })
	return s, err
}

// atCurrentNode tries the nodes that are up, those with the newest settings first.
func (c *Client) atCurrentNode(ctx context.Context, status *topology.Status, do func(*redis.Client) error) error {
	nodes := slices.DeleteFunc(slices.Clone(status.Map.Nodes), func(node topology.Node) bool {
		health := status.Nodes[node.ID]
		return !health.Up || health.Report.Joining
	})
	slices.SortStableFunc(nodes, func(a, b topology.Node) int {
		return cmp.Compare(status.Nodes[b.ID].Report.Settings, status.Nodes[a.ID].Report.Settings)
	})
	failure := errors.New("no node is up")
	for i := range nodes {
		client, err := c.reach(ctx, &nodes[i])
		if err == nil {
			err = errors.Join(do(client), client.Close())
		}
		if err == nil {
			return nil
		}
		failure = fmt.Errorf("%s: %w", nodes[i].Addr, err)
	}
	return fmt.Errorf("the cluster's users: %w", failure)
}

// A SettingsPlan gives a cluster the saved options and users that it lacks. It changes none that it has.
type SettingsPlan struct {
	Options map[string]string
	Users   topology.Users
	// LeftOut are the saved options that depend on the cluster's shape, and that it lacks.
	LeftOut map[string]string
	// StaysOpen says that the saved cluster needed a password, and this one does not.
	StaysOpen bool
}

// PlanSettings compares saved settings with the cluster's.
func (c *Client) PlanSettings(ctx context.Context, saved SavedSettings) (SettingsPlan, error) {
	own, err := c.SavedSettings(ctx)
	plan := SettingsPlan{Options: map[string]string{}, LeftOut: map[string]string{}, StaysOpen: saved.Users.Restricted() && !own.Users.Restricted()}
	for name, value := range saved.Options {
		switch _, has := own.Options[name]; {
		case has:
		case slices.Contains(sizingOptions, name):
			plan.LeftOut[name] = value
		default:
			plan.Options[name] = value
		}
	}
	for _, user := range saved.Users {
		if _, has := own.Users.Find(user.Name()); !has && user.IsSound() {
			plan.Users = append(plan.Users, user)
		}
	}
	return plan, err
}

// ApplySettings carries out the plan.
func (c *Client) ApplySettings(ctx context.Context, plan SettingsPlan) error {
	for _, name := range slices.Sorted(maps.Keys(plan.Options)) {
		if _, err := c.SetOption(ctx, name, new(plan.Options[name])); err != nil {
			return fmt.Errorf("the saved option %.100q: %w", name, err)
		}
	}
	if len(plan.Users) == 0 {
		return nil
	}
	status, err := c.LeaderStatus(ctx)
	if err != nil {
		return err
	}
	return c.atCurrentNode(ctx, status, func(node *redis.Client) error {
		for _, user := range plan.Users {
			command := []any{"ACL", "SETUSER", user.Name(), "reset"}
			for _, rule := range bytes.Split(user, []byte(" "))[2:] {
				command = append(command, rule)
			}
			if err := node.Do(ctx, command...).Err(); err != nil {
				return fmt.Errorf("the saved user %.100q: %w", user.Name(), err)
			}
		}
		return nil
	})
}
