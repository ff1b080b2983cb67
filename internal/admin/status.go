package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const watchEvery = 500 * time.Millisecond

// A Status is one sentinel's view of the cluster, and what follows from it.
type Status struct {
	View      *topology.Status // as the sentinel sent it; its map is nil until the sentinels have formed their group
	Sentinels Sentinels
	Created   bool          // the cluster has been given shards
	Nodes     []NodeStatus  // shard by shard, each primary first, and then the spares
	Shards    []ShardStatus // in the map's order
	Health    Health
}

// Sentinels sums up the group of sentinels.
type Sentinels struct {
	Up, Total int
	Leader    string // its address, or ""
}

// String returns, for example, "2 of 3 up".
func (s Sentinels) String() string { return fmt.Sprintf("%d of %d up", s.Up, s.Total) }

// A NodeStatus is a node of the map, with what it does and what it last reported.
type NodeStatus struct {
	Node   topology.Node
	Role   Role
	State  State
	Report *topology.Report // nil while the node is down or loading, when its figures mean nothing
}

// A ShardStatus says which slots a shard owns.
type ShardStatus struct {
	ID    topology.ShardID
	Slots slots.Set
	// Eventual is what it will own once the running moves are done.
	Eventual slots.Set
}

// A Role is a node's part in the cluster.
type Role string

// The roles.
const (
	Primary Role = "primary"
	Replica Role = "replica"
	Spare   Role = "spare"
)

// A State is how a node fares in its role, as the words that follow "is".
type State string

// The states of a sound node.
const (
	Serving   State = "serving" // a primary
	InSync    State = "in sync" // a replica
	NoPrimary State = "waiting" // a replica that is in sync, of a shard that is fenced
	Up        State = "up"      // a spare
)

// The states of a node that cannot play its role.
const (
	Down       State = "down"
	Loading    State = "loading"
	Restarting State = "restarting" // the map has yet to record its new run
	Leaving    State = "leaving"
	Faulty     State = "faulty" // the shard does not wait for it to sync
	Syncing    State = "syncing"
)

// Status waits for one sentinel that answers. It needs no leader.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	view, err := c.anyStatus(ctx, c.newWait())
	if err != nil {
		return nil, err
	}
	return StatusOf(view), nil
}

// WatchStatus calls visit with the Status, and then twice a second with a newer one or with the failure
// to get one. It returns nil when ctx ends, or the first error of visit.
func (c *Client) WatchStatus(ctx context.Context, visit func(*Status, error) error) error {
	status, err := c.Status(ctx)
	if err != nil {
		return err
	}
	err = visit(status, nil)
	for err == nil && sleep(ctx, watchEvery) == nil {
		view, failure := c.fetchStatus(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case failure != nil:
			err = visit(nil, failure)
		default:
			err = visit(StatusOf(view), nil)
		}
	}
	return err
}

// Events returns what the sentinels have decided, oldest first.
func (c *Client) Events(ctx context.Context) (events []topology.Event, err error) {
	if _, err := c.anyStatus(ctx, c.newWait()); err != nil {
		return nil, err
	}
	if err := c.askAny(ctx, &events, topology.CmdEvents); err != nil {
		return nil, err
	}
	return eventsAfter(events, 0), nil
}

// WatchEvents calls visit with each of the Events, and with each later one until ctx ends.
// Once a sentinel has answered, it outlasts their failures.
func (c *Client) WatchEvents(ctx context.Context, visit func(topology.Event)) error {
	if _, err := c.anyStatus(ctx, c.newWait()); err != nil {
		return err
	}
	var seen uint64
	for {
		var events []topology.Event
		_ = c.askAny(ctx, &events, topology.CmdEvents)
		for _, event := range eventsAfter(events, seen) {
			seen = event.Version
			visit(event)
		}
		if sleep(ctx, watchEvery) != nil {
			return nil
		}
	}
}

// eventsAfter returns one event for each version of the map that is later than the given one.
func eventsAfter(events []topology.Event, version uint64) (later []topology.Event) {
	for _, event := range events {
		if event.Version > version {
			version = event.Version
			later = append(later, event)
		}
	}
	return later
}

// StatusOf interprets a sentinel's view.
func StatusOf(view *topology.Status) *Status {
	status := &Status{View: view, Sentinels: sentinelsOf(view), Created: created(view.Map), Health: healthOf(view)}
	m := view.Map
	if m == nil {
		return status
	}
	add := func(node topology.Node, role Role, state State) {
		entry := NodeStatus{Node: node, Role: role, State: state}
		if health := view.Nodes[node.ID]; health.Up && !health.Report.Loading {
			entry.Report = &health.Report
		}
		status.Nodes = append(status.Nodes, entry)
	}
	for _, shard := range m.Shards {
		status.Shards = append(status.Shards, ShardStatus{ID: shard.ID, Slots: shard.Slots, Eventual: eventualSlots(m, &shard)})
		if primary := m.Node(shard.Primary.ID); primary != nil {
			add(*primary, Primary, cmp.Or(memberTrouble(view, &shard, *primary), Serving))
		}
		sound := InSync
		if shard.Fenced() {
			sound = NoPrimary
		}
		for _, node := range byAddr(m.NodesOf(shard.ID)) {
			if node.ID != shard.Primary.ID {
				add(node, Replica, cmp.Or(memberTrouble(view, &shard, node), sound))
			}
		}
	}
	for _, node := range byAddr(m.NodesOf(0)) {
		add(node, Spare, cmp.Or(trouble(view, node), Up))
	}
	return status
}

func sentinelsOf(view *topology.Status) Sentinels {
	group := Sentinels{Total: max(view.Expected, len(view.Sentinels))}
	for _, sentinel := range view.Sentinels {
		if sentinel.Up {
			group.Up++
		}
		if sentinel.Leader && group.Leader == "" {
			group.Leader = sentinel.Addr
		}
	}
	return group
}

// trouble says why a node cannot play a role, or returns "".
func trouble(status *topology.Status, node topology.Node) State {
	switch health := status.Nodes[node.ID]; {
	case !health.Up:
		return Down
	case health.Report.Loading:
		return Loading
	case health.Report.Member != node.Member:
		return Restarting
	}
	return ""
}

// memberTrouble is trouble for a node that belongs in its shard's in-sync set.
func memberTrouble(status *topology.Status, shard *topology.Shard, node topology.Node) State {
	switch what := trouble(status, node); {
	case what != "":
		return what
	case node.Retiring || status.Nodes[node.ID].Report.Stopping:
		return Leaving
	case shard.IsInSync(node.Member):
		return ""
	case node.Excused:
		return Faulty
	}
	return Syncing
}

// outage says why a shard cannot serve, or returns "".
func outage(status *topology.Status, shard *topology.Shard) string {
	if whom := status.Waiting[shard.ID]; whom != "" {
		return whom
	}
	primary := status.Map.Node(shard.Primary.ID)
	if primary == nil {
		return "it is between primaries"
	}
	if primary.Member != shard.Primary {
		return fmt.Sprintf("its primary %s has restarted", primary.Addr)
	}
	if what := trouble(status, *primary); what != "" {
		return fmt.Sprintf("its primary %s is %s", primary.Addr, what)
	}
	return ""
}

func untroubled(status *topology.Status, nodes []topology.Node) []topology.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(node topology.Node) bool { return trouble(status, node) != "" })
}

// behind says which of the nodes have yet to act on a version of the map, or returns "".
func behind(status *topology.Status, nodes []topology.Node, version uint64) string {
	var addrs []string
	for _, node := range byAddr(nodes) {
		if status.Nodes[node.ID].Report.MapVersion < version {
			addrs = append(addrs, node.Addr)
		}
	}
	if len(addrs) == 0 {
		return ""
	}
	return list(addrs) + " to act on the new map"
}
