package console

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
)

// usersFor is how long the users are shown before a node is asked again.
const usersFor = 5 * time.Second

type settingsView struct {
	Options []optionView `json:"options"`
	Users   []userView   `json:"users"`
	Problem string       `json:"problem"` // why the users are missing or old
}

// An optionView is one that a cluster can set. No secret is among those.
type optionView struct {
	Name    string      `json:"name"`
	Default string      `json:"default"`
	Cluster *string     `json:"cluster"`
	Nodes   []valueView `json:"nodes"` // none for an option that has its default everywhere
	Uniform bool        `json:"uniform"`
}

type valueView struct {
	Value string `json:"value"`
	Count int    `json:"count"`
	First string `json:"first"` // of the nodes that have it
}

type userView struct {
	Name      string `json:"name"`
	On        bool   `json:"on"`
	NoPass    bool   `json:"noPass"`
	Passwords int    `json:"passwords"`
	Rules     string `json:"rules"`
}

// A settingsCache asks for the users only while somebody looks, and once for all who do.
type settingsCache struct {
	client *admin.Client

	mu      sync.Mutex
	users   []admin.User
	failure error
	askedAt time.Time
}

func (c *settingsCache) get(ctx context.Context, status *admin.Status) settingsView {
	if status == nil || status.View.Map == nil {
		return settingsView{Options: []optionView{}, Users: []userView{}, Problem: "no sentinel has named a node yet"}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.askedAt) > usersFor {
		ctx, cancel := context.WithTimeout(ctx, roundTimeout)
		defer cancel()
		users, err := c.client.Users(ctx, status)
		if err == nil {
			c.users = users
		}
		c.failure = err
		c.askedAt = time.Now()
	}
	return settingsView{Options: each(status.AllOptions(), viewOption), Users: each(c.users, viewUser), Problem: problem(c.failure)}
}

func viewOption(o admin.OptionStatus) optionView {
	return optionView{
		Name: legible(o.Name), Default: o.Default(), Cluster: given(o.IsSet, legible(o.Value)), Uniform: o.Uniform(),
		Nodes: each(slices.Sorted(maps.Keys(o.Nodes)), func(value string) valueView {
			return valueView{legible(value), len(o.Nodes[value]), legible(o.Nodes[value][0])}
		}),
	}
}

func viewUser(u admin.User) userView {
	return userView{shown(u.Name, maxName, 0), u.On, u.NoPass, u.Passwords, shown(u.Rules, maxMessage, 0)}
}
