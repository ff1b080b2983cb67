package console

import (
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// staleAfter is the age at which a status is said to be out of date, though the next has not failed yet.
const staleAfter = 6 * time.Second

// An overview is the cluster as it was last seen.
type overview struct {
	Now    int64 `json:"now"`
	SeenAt int64 `json:"seenAt"` // 0 if no sentinel has ever answered
	// Away says why no sentinel answers now. All else is then as old as SeenAt, but for what the nodes tell.
	Away    string `json:"away"`
	Led     bool   `json:"led"`
	Created bool   `json:"created"`
	// Astray is set if the sentinels have lost the cluster's map, or have an old one. What they say of shards then means little.
	Astray    bool           `json:"astray"`
	Name      string         `json:"name"` // of an unsharded cluster
	Problems  []warningView  `json:"problems"`
	Advice    []warningView  `json:"advice"`
	Sentinels []sentinelView `json:"sentinels"`
	Shards    []shardView    `json:"shards"`
	Nodes     []nodeView     `json:"nodes"`
	Moves     []moveView     `json:"moves"`
}

type warningView struct {
	Kind      admin.WarningKind `json:"kind"`
	Text      string            `json:"text"`
	Remedy    string            `json:"remedy"`
	Operation string            `json:"operation"`
	// Grave is set if clients are turned away, or have lost writes.
	Grave bool `json:"grave"`
}

var grave = []admin.WarningKind{admin.ShardDown, admin.WritesRefused, admin.DataLost, admin.SlotsUnowned, admin.SlotsOwnedTwice}

// waysOut are for the warnings that leave it to the reader to mend what they name.
var waysOut = map[admin.WarningKind]string{
	admin.MovesStalled:      "they go on by themselves once that is mended",
	admin.SettingsUnapplied: "if that lasts, read the node's log",
	admin.SentinelDown:      "start it again; if it is gone for good, use `clusterctl remove-node`, and start another",
	admin.ShardDown:         "if it does not fail over by itself, start the nodes that it waits for; if they are lost, use `clusterctl failover --accept-data-loss`",
	admin.PrimaryAlone:      "bring its replicas back, or use `clusterctl add-replica`",
	admin.NodeDown:          "start it again; if it is gone for good, use `clusterctl remove-node`",
	admin.NodeStuck:         "if the command does not end, use `SCRIPT KILL`, `SHUTDOWN NOSAVE` or SIGKILL",
	admin.DiskFault:         "free some space on its disk, or replace that",
	admin.NotInSync:         "if that lasts, read the node's log",
}

type sentinelView struct {
	Addr    string `json:"addr"`
	Up      bool   `json:"up"`
	Leader  bool   `json:"leader"`
	Version string `json:"version"`
}

type shardView struct {
	ID       topology.ShardID `json:"id"`
	Slots    int              `json:"slots"`
	Ranges   slots.Set        `json:"ranges"`
	Serving  bool             `json:"serving"`
	Commands *float64         `json:"commands"` // in a second
}

type nodeView struct {
	ID      topology.NodeID  `json:"id"`
	Addr    string           `json:"addr"`
	Host    string           `json:"host"`
	Zone    string           `json:"zone"`
	Shard   topology.ShardID `json:"shard"`
	Role    admin.Role       `json:"role"`
	State   admin.State      `json:"state"`
	Drained string           `json:"drained"` // "", "node" or "host"
	Version string           `json:"version"`
	Keys    *int64           `json:"keys"`
	Memory  *int64           `json:"memory"`
	Limit   int64            `json:"limit"`   // maxmemory
	Lag     *int64           `json:"lag"`     // bytes
	Unheard string           `json:"unheard"` // why the console cannot measure a primary that is up
}

type moveView struct {
	From   topology.ShardID `json:"from"`
	To     topology.ShardID `json:"to"`
	Slots  int              `json:"slots"`
	Ranges slots.Set        `json:"ranges"`
	Done   int              `json:"done"` // of an operation's move
}

func (s *sampler) overview() overview {
	s.mu.Lock()
	status, seenAt, away, readings := s.status, s.statusAt, s.away, s.readings
	s.mu.Unlock()
	o := overview{
		Now: time.Now().UnixMilli(), Away: problem(away),
		Problems: []warningView{}, Advice: []warningView{}, Sentinels: []sentinelView{}, Shards: []shardView{}, Nodes: []nodeView{}, Moves: []moveView{},
	}
	if status == nil {
		return o
	}
	if away == nil && time.Since(seenAt) > staleAfter {
		o.Away = fmt.Sprintf("waiting for a sentinel; none has answered for %s", time.Since(seenAt).Round(time.Second))
	}
	o.SeenAt = seenAt.UnixMilli()
	o.Led = status.Sentinels.Leader != ""
	o.Created = status.Created
	o.Astray = status.View.Forgotten != "" || status.View.Outdated != ""
	o.Problems = each(status.Health.Problems(), viewWarning)
	o.Advice = each(status.Health.Advice, viewWarning)
	o.Sentinels = each(status.View.Sentinels, func(s topology.SentinelStatus) sentinelView {
		return sentinelView{legible(s.Addr), s.Up, s.Leader, legible(s.Build)}
	})
	if m := status.View.Map; m != nil {
		o.Name = legible(m.Name)
		o.Moves = each(m.Moves, viewMove)
		o.Shards = viewShards(status, readings)
		o.Nodes = each(status.Nodes, func(n admin.NodeStatus) nodeView { return viewNode(m, &n, readings) })
	}
	return o
}

// each never returns nil, which JSON would make null.
func each[T, V any](items []T, view func(T) V) []V {
	views := make([]V, len(items))
	for i, item := range items {
		views[i] = view(item)
	}
	return views
}

func viewWarning(w admin.Warning) warningView {
	if w.Remedy == "" {
		w.Remedy = waysOut[w.Kind]
	}
	return warningView{w.Kind, legible(w.Text), legible(w.Remedy), w.Operation, slices.Contains(grave, w.Kind)}
}

func viewMove(move topology.Move) moveView {
	return moveView{From: move.From, To: move.To, Slots: move.Slots.Len(), Ranges: move.Slots}
}

func viewShards(status *admin.Status, readings map[topology.NodeID]admin.Reading) []shardView {
	down := map[topology.ShardID]bool{}
	for _, warning := range status.Health.Warnings {
		down[warning.Shard] = down[warning.Shard] || warning.Kind == admin.ShardDown
	}
	return each(status.View.Map.Shards, func(shard topology.Shard) shardView {
		view := shardView{ID: shard.ID, Slots: shard.Slots.Len(), Ranges: shard.Slots, Serving: !down[shard.ID]}
		if traffic := readings[shard.Primary.ID].Traffic; traffic != nil {
			view.Commands = new(traffic.Commands.Total())
		}
		return view
	})
}

func viewNode(m *topology.Map, n *admin.NodeStatus, readings map[topology.NodeID]admin.Reading) nodeView {
	node := &n.Node
	view := nodeView{
		ID: node.ID, Addr: legible(node.Addr), Host: legible(node.Host()), Zone: legible(node.Zone), Shard: node.Shard, Role: n.Role, State: n.State,
	}
	if slices.Contains(m.Drained, node.Host()) {
		view.Drained = "host"
	} else if m.IsDrained(node) {
		view.Drained = "node"
	}
	if n.Report == nil {
		return view
	}
	view.Version = legible(n.Report.Build)
	view.Keys = &n.Report.Keys
	view.Memory = &n.Report.Memory
	view.Limit = n.Report.MaxMemory
	view.Unheard = problem(readings[node.ID].Err)
	if n.Role == admin.Replica {
		lag, known := readings[m.Shard(node.Shard).Primary.ID].Lag[node.Addr]
		view.Lag = given(known, lag)
	}
	return view
}
