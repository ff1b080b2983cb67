package commands

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/status"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

const errNoCluster engine.Error = "ERR This instance has cluster support disabled"

// Cluster is a node's side of CLUSTER, and of the commands that members send each other.
type Cluster interface {
	// Membership returns false for a standalone node.
	Membership() (Membership, bool)
	// Greet replies to a hello once this node has acted on a map as new as the sender's.
	Greet(c *clients.Client, g Greeting)
	// StartHeartbeats turns a replica's connection over to the lease. The error is a whole reply.
	StartHeartbeats(c *clients.Client) error
	// Export starts to send the slots of an attempt to its target, and reports whether there is one to serve.
	Export(c *clients.Client, attempt string) bool
	// Archive starts to send a primary's log to an archiver. The error is a whole reply.
	Archive(c *clients.Client, request topology.ArchiveRequest) error
}

// A Membership is what a member knows of its place in the cluster.
type Membership struct {
	Self     topology.Member
	Map      *topology.Map   // nil until it has acted on one
	Shard    *topology.Shard // nil if it has none
	Epoch    replication.Epoch
	Sharded  bool
	Loading  bool
	OffsetOf func(topology.NodeID) replication.Offset // as the sentinels last told it
}

type clusterCommands struct {
	engine  *engine.Engine
	config  *config.Config
	cluster Cluster
}

// A view is the cluster as one client is told of it: in Redis Cluster's shapes, with the addresses that suit it.
type view struct {
	*topology.Map
	own    Membership
	engine *engine.Engine
	client *clients.Client
	w      *resp.Writer
}

func (h *clusterCommands) table() []engine.HostCommand {
	sub := func(name string, arity int, syntax, summary string, run func(view, [][]byte) error) engine.HostCommand {
		return engine.HostCommand{Name: name, Arity: arity, Flags: engine.Loading | engine.Stale, Syntax: syntax, Summary: summary,
			Run: func(s *engine.Session, args [][]byte) error {
				own, _ := h.cluster.Membership()
				if !own.Sharded {
					return errNoCluster
				}
				return run(h.viewFor(clients.Of(s), own), args[2:])
			}}
	}
	admin := func(c engine.HostCommand) engine.HostCommand {
		c.Flags |= engine.Admin
		return c
	}
	refuse := func(name, instead string) engine.HostCommand {
		return admin(sub(name, -2, "", "Is refused: use clusterctl "+instead+".", func(view, [][]byte) error {
			return engine.Errorf("ERR the sentinels keep this cluster's topology, and CLUSTER %s cannot change it; use `clusterctl %s`",
				strings.ToUpper(name), instead)
		}))
	}
	slotStats := sub("slot-stats", -4, "SLOTSRANGE first last | ORDERBY metric [LIMIT count] [ASC|DESC]",
		"Returns the keys, memory and load of some slots of this node's shard.", view.slotStats)
	slotStats.Tips = engine.AllShards
	return []engine.HostCommand{{Name: "cluster", Arity: -2, Summary: "Describes the cluster. clusterctl changes it.", Subcommands: []engine.HostCommand{
		refuse("addslots", "create"), refuse("addslotsrange", "create"), refuse("set-config-epoch", "create"),
		refuse("delslots", "move"), refuse("delslotsrange", "move"), refuse("setslot", "move"), refuse("migrateslots", "move"),
		refuse("flushslots", "remove-shard"), refuse("meet", "add-shard"), refuse("replicate", "add-replica"),
		refuse("forget", "remove-node"), refuse("reset", "remove-node"), refuse("failover", "failover"), refuse("bumpepoch", "failover"),
		sub("slots", 2, "", "Returns each range of slots with its primary and in-sync replicas.", view.slots),
		sub("shards", 2, "", "Returns each shard with its slots and nodes.", view.shards),
		sub("nodes", 2, "", "Describes each node in a line.", view.nodes),
		admin(sub("replicas", 3, "node-id", "Describes the replicas of a primary.", view.replicas)),
		admin(sub("slaves", 3, "node-id", "The older name of CLUSTER REPLICAS.", view.replicas)),
		sub("info", 2, "", "Sums up the cluster's state.", view.info),
		sub("myid", 2, "", "Returns this node's id.", view.myID),
		sub("myshardid", 2, "", "Returns the id of this node's shard.", view.myShardID),
		sub("keyslot", 3, "key", "Returns a key's slot.", view.keySlot),
		sub("countkeysinslot", 3, "slot", "Returns the number of keys that this node has in a slot of the database.", view.countKeys),
		sub("getkeysinslot", 4, "slot count", "Returns some keys that this node has in a slot of the database.", view.getKeys),
		slotStats,
	}}}
}

// viewFor shows a node that the map does not have, yet or any more, as one without a role.
func (h *clusterCommands) viewFor(c *clients.Client, own Membership) view {
	m := cmp.Or(own.Map, &topology.Map{})
	if m.Node(own.Self.ID) == nil {
		m = m.Clone()
		m.Nodes = append(m.Nodes, topology.Node{Member: own.Self, Addr: c.LocalAddr, Outside: h.config.OutsideAddr})
	}
	return view{Map: m, own: own, engine: h.engine, client: c, w: &c.Session.Reply}
}

func (v view) address(node *topology.Node) (host string, port int) {
	host, digits, _ := net.SplitHostPort(v.client.AddrOf(node))
	port, _ = strconv.Atoi(digits)
	return host, port
}

// members returns a shard's nodes, with its primary first.
func (v view) members(shard *topology.Shard) []topology.Node {
	nodes := v.NodesOf(shard.ID)
	if i := slices.IndexFunc(nodes, func(n topology.Node) bool { return n.ID == shard.LastPrimary }); i > 0 {
		nodes[0], nodes[i] = nodes[i], nodes[0]
	}
	return nodes
}

// errNoShards stands for an empty list of slots, which clients would keep, and fail on, long after the node has a map.
const errNoShards engine.Error = "CLUSTERDOWN This node does not know the cluster's slots yet"

func (v view) slots([][]byte) error {
	if len(v.Shards) == 0 {
		return errNoShards
	}
	type entry struct {
		slots.Range
		nodes []topology.Node
	}
	var entries []entry
	for _, shard := range v.Shards {
		nodes := slices.DeleteFunc(v.members(&shard), func(n topology.Node) bool {
			return n.ID != shard.LastPrimary && (n.Down || !shard.IsInSync(n.Member))
		})
		for _, r := range shard.Slots.Ranges() {
			entries = append(entries, entry{r, nodes})
		}
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.First, b.First) })
	v.w.Array(len(entries))
	for _, e := range entries {
		v.w.Array(2 + len(e.nodes))
		v.bounds(e.Range)
		for _, node := range e.nodes {
			host, port := v.address(&node)
			v.w.Array(4)
			v.w.String(host)
			v.w.Count(port)
			v.w.String(string(node.ID))
			v.w.Map(0)
		}
	}
	return nil
}

func (v view) bounds(r slots.Range) {
	v.w.Int(int64(r.First))
	v.w.Int(int64(r.Last))
}

func (v view) field(name, value string) {
	v.w.String(name)
	v.w.String(value)
}

// shardName gives a shard's number the form of Redis's shard ids.
func shardName(id topology.ShardID) string { return fmt.Sprintf("%040x", int(id)) }

func (v view) shards([][]byte) error {
	if len(v.Shards) == 0 {
		return errNoShards
	}
	v.w.Array(len(v.Shards))
	for _, shard := range v.Shards {
		ranges, nodes := shard.Slots.Ranges(), v.members(&shard)
		v.w.Map(3)
		v.w.String("slots")
		v.w.Array(2 * len(ranges))
		for _, r := range ranges {
			v.bounds(r)
		}
		v.w.String("nodes")
		v.w.Array(len(nodes))
		for _, node := range nodes {
			v.shardNode(&shard, &node)
		}
		v.field("id", shardName(shard.ID))
	}
	return nil
}

func (v view) shardNode(shard *topology.Shard, node *topology.Node) {
	host, port := v.address(node)
	offset := v.own.OffsetOf(node.ID)
	if node.ID == v.own.Self.ID {
		offset = v.engine.Log.End()
	}
	v.w.Map(7)
	v.field("id", string(node.ID))
	v.w.String("port")
	v.w.Count(port)
	v.field("ip", host)
	v.field("endpoint", host)
	v.field("role", choose(node.ID == shard.LastPrimary, "master", "replica"))
	v.w.String("replication-offset")
	v.w.Int(int64(offset))
	v.field("health", choose(node.Down, "fail", choose(shard.IsInSync(node.Member), "online", "loading")))
}

// line describes a node as CLUSTER NODES does. Peers use the clients' port, so that stands for the bus's too.
func (v view) line(node *topology.Node) string {
	host, port := v.address(node)
	role, primary, owned := "slave", "-", ""
	shard := cmp.Or(v.Shard(node.Shard), &topology.Shard{})
	if shard.LastPrimary == node.ID {
		role = "master"
		for _, r := range shard.Slots.Ranges() {
			owned += " " + r.String()
		}
	} else if shard.LastPrimary != "" {
		primary = string(shard.LastPrimary)
	}
	self := node.ID == v.own.Self.ID
	down := node.Down && !self
	return fmt.Sprintf("%s %s:%d@%d %s%s%s %s 0 0 %d %s%s", node.ID, host, port, port, choose(self, "myself,", ""), role,
		choose(down, ",fail", ""), primary, shard.Epoch, choose(down, "disconnected", "connected"), owned)
}

func (v view) nodes([][]byte) error {
	var lines strings.Builder
	for _, node := range v.Nodes {
		if node.Shard != 0 || node.ID == v.own.Self.ID { // clients would take a spare for a broken replica
			lines.WriteString(v.line(&node) + "\n")
		}
	}
	v.w.Text(lines.String())
	return nil
}

func (v view) replicas(args [][]byte) error {
	node := v.Node(topology.NodeID(args[0]))
	if node == nil {
		return engine.Errorf("ERR Unknown node %.128s", args[0])
	}
	shard := v.Shard(node.Shard)
	if shard == nil || shard.LastPrimary != node.ID {
		return engine.Error("ERR The specified node is not a master")
	}
	replicas := v.members(shard)[1:]
	v.w.Array(len(replicas))
	for _, replica := range replicas {
		v.w.String(v.line(&replica))
	}
	return nil
}

func (v view) info([][]byte) error {
	var assigned, failed, size, down int
	ownFailed := false
	for _, shard := range v.Shards {
		owned := shard.Slots.Len()
		assigned, size = assigned+owned, size+min(owned, 1)
		if primary := v.Node(shard.Primary.ID); primary == nil || primary.Down {
			failed += owned
			ownFailed = ownFailed || owned > 0 && shard.ID == v.Node(v.own.Self.ID).Shard
		}
	}
	for _, node := range v.Nodes {
		down += choose(node.Down, 1, 0)
	}
	var s status.Sheet
	ok := assigned > failed && !ownFailed // Another shard's outage must not keep clients from this one.
	s.Add("cluster_state", choose(ok, "ok", "fail"), "cluster_slots_assigned", assigned,
		"cluster_slots_ok", assigned-failed, "cluster_slots_pfail", 0, "cluster_slots_fail", failed, "cluster_nodes_pfail", 0,
		"cluster_nodes_fail", down, "cluster_known_nodes", len(v.Nodes), "cluster_size", size, "cluster_current_epoch", v.Epoch,
		"cluster_my_epoch", v.own.Epoch)
	v.w.Text(s.String())
	return nil
}

func (v view) myID([][]byte) error {
	v.w.String(string(v.own.Self.ID))
	return nil
}

func (v view) myShardID([][]byte) error {
	v.w.String(shardName(v.Node(v.own.Self.ID).Shard))
	return nil
}

func (v view) keySlot(args [][]byte) error {
	v.w.Int(int64(slots.Of(args[0])))
	return nil
}

// shows reports whether the node lets clients see what it holds of a slot.
func (v view) shows(slot slots.Slot) bool {
	shown := v.own.shown()
	return shown.Has(slot)
}

func (v view) countKeys(args [][]byte) error {
	slot, ok := resp.ParseInt(args[0])
	switch {
	case !ok:
		return engine.ErrNotInteger
	case slot < 0 || slot >= slots.Count:
		return engine.Error("ERR Invalid slot")
	}
	v.engine.Reveal(v.client.Session)
	v.w.Count(choose(v.shows(slots.Slot(slot)), v.engine.SlotSize(v.client.Session.State().DB, slots.Slot(slot)), 0))
	return nil
}

func (v view) getKeys(args [][]byte) error {
	slot, slotOK := resp.ParseInt(args[0])
	count, countOK := resp.ParseInt(args[1])
	switch {
	case !slotOK || !countOK:
		return engine.ErrNotInteger
	case slot < 0 || slot >= slots.Count || count < 0:
		return engine.Error("ERR Invalid slot or number of keys")
	}
	v.engine.Reveal(v.client.Session)
	v.w.Bulks(v.engine.SlotKeys(v.client.Session.State().DB, slots.Slot(slot), choose(v.shows(slots.Slot(slot)), int(count), 0))...)
	return nil
}
