package sentinel

import (
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
)

var sentinelSubcommands = map[string]clientCommand{
	"GET-MASTER-ADDR-BY-NAME": {1, 1, request.primaryAddr}, "GET-PRIMARY-ADDR-BY-NAME": {1, 1, request.primaryAddr},
	"MASTERS": {0, 0, request.primaries}, "PRIMARIES": {0, 0, request.primaries},
	"MASTER": named((*service).primaryRecord), "PRIMARY": named((*service).primaryRecord),
	"REPLICAS": named((*service).replicaRecords), "SLAVES": named((*service).replicaRecords),
	"SENTINELS": named((*service).sentinelRecords), "CKQUORUM": named((*service).checkQuorum), "FAILOVER": privileged(named((*service).failover)),
	"MYID": {0, 0, request.myID},
}

// A service is an unsharded cluster, as Redis Sentinel's clients are told of it.
type service struct {
	topology.Status
	r       request
	shard   *topology.Shard
	primary *topology.Node // the last one, until there is another
}

// service returns nil unless the cluster is unsharded. It asks the leader, whose map is never behind a
// node's, so that a client which a deposed primary has closed is not sent back to it. Without a leader
// it gives the last map that this sentinel has known.
func (r request) service() (*service, error) {
	v := &service{r: r}
	if m := r.raft.Map(); m != nil && m.Sharded() && m.LastShard > 0 {
		return nil, nil
	}
	if err := r.call(r.ctx, &v.Status, []byte(cmdQuickStatus)); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(v.Sentinels, func(s topology.SentinelStatus) bool { return s.Leader }) {
		v.Map = r.lastKnown(v.Map)
	}
	if v.Map == nil || v.Map.Sharded() {
		return nil, nil
	}
	v.shard = &v.Map.Shards[0]
	v.primary = primaryOf(v.Map)
	return v, nil
}

func primaryOf(unsharded *topology.Map) *topology.Node {
	return unsharded.Node(unsharded.Shards[0].LastPrimary)
}

func split(addr string) (host, port string) {
	host, port, _ = net.SplitHostPort(addr) // The map takes no other kind of address.
	return host, port
}

// named makes a subcommand whose argument is the cluster's name.
func named(run func(*service, *resp.Writer) error) clientCommand {
	return clientCommand{1, 1, func(r request) error {
		v, err := r.service()
		if err != nil {
			return err
		}
		if v == nil || v.Map.Name != string(r.args[0]) {
			return errors.New("ERR No such master with that name")
		}
		return run(v, r.w)
	}}
}

// SENTINEL MYID
func (r request) myID() error {
	r.w.String(r.id)
	return nil
}

// SENTINEL GET-MASTER-ADDR-BY-NAME name
func (r request) primaryAddr() error {
	v, err := r.service()
	if v != nil && v.Map.Name == string(r.args[0]) {
		r.w.Strings(split(v.primary.Addr))
	} else if err == nil {
		r.w.NullArray()
	}
	return err
}

// SENTINEL MASTERS
func (r request) primaries() error {
	v, err := r.service()
	if v != nil {
		r.w.Array(1)
		return v.primaryRecord(r.w)
	} else if err == nil {
		r.w.Array(0)
	}
	return err
}

// record describes a process. Every value is a string, as Sentinel has it.
func (v *service) record(w *resp.Writer, name, addr, run, flags string, down bool, more ...any) {
	if down {
		flags = "s_down," + flags + ",disconnected"
	}
	host, port := split(addr)
	fields := append([]any{"name", name, "ip", host, "port", port, "runid", run, "flags", flags,
		"down-after-milliseconds", v.Map.DownAfter.Milliseconds()}, more...)
	w.Map(len(fields) / 2)
	for _, field := range fields {
		w.String(fmt.Sprint(field))
	}
}

// flaggedDown reports whether a node's record has the flag s_down. Clients go by the flags alone, so a
// replica that is out of sync, and may refuse reads, has it too.
func flaggedDown(unsharded *topology.Map, node *topology.Node) bool {
	shard := &unsharded.Shards[0]
	if node.ID == shard.LastPrimary {
		return node.Down || shard.Fenced()
	}
	return node.Down || !shard.IsInSync(node.Member)
}

func failingOver(shard *topology.Shard) bool { return shard.Fenced() || shard.Handover.ID != 0 }

func (v *service) down() bool { return flaggedDown(v.Map, v.primary) }

func (v *service) replicas() []topology.Node {
	return slices.DeleteFunc(v.Map.NodesOf(v.shard.ID), func(node topology.Node) bool { return node.ID == v.primary.ID })
}

// voters returns how many sentinels with a vote are up, and how many make a majority.
func (v *service) voters() (up, majority int) {
	all := 0
	for _, s := range v.Sentinels {
		if s.Voter {
			all++
		}
		if s.Voter && s.Up {
			up++
		}
	}
	return up, all/2 + 1
}

// summary is the cluster's line in INFO.
func (v *service) summary() string {
	status := "ok"
	if v.down() {
		status = "odown"
	}
	return fmt.Sprintf("master0:name=%s,status=%s,address=%s,slaves=%d,sentinels=%d", v.Map.Name, status, v.primary.Addr, len(v.replicas()), len(v.Sentinels))
}

// SENTINEL MASTER name
func (v *service) primaryRecord(w *resp.Writer) error {
	flags := "master"
	if v.down() {
		flags = "o_down," + flags
	}
	if failingOver(v.shard) {
		flags += ",failover_in_progress"
	}
	_, quorum := v.voters()
	v.record(w, v.Map.Name, v.primary.Addr, string(v.primary.Run), flags, v.down(), "role-reported", "master", "config-epoch", v.shard.Epoch,
		"num-slaves", len(v.replicas()), "num-other-sentinels", len(v.Sentinels)-1, "quorum", quorum,
		"failover-timeout", (topology.HandoverLimit * v.Map.DownAfter).Milliseconds(), "parallel-syncs", len(v.replicas()))
	return nil
}

// SENTINEL REPLICAS name
func (v *service) replicaRecords(w *resp.Writer) error {
	host, port := split(v.primary.Addr)
	w.Array(len(v.replicas()))
	for _, node := range v.replicas() {
		link := "err"
		if v.shard.IsInSync(node.Member) && !v.down() {
			link = "ok"
		}
		v.record(w, node.Addr, node.Addr, string(node.Run), "slave", flaggedDown(v.Map, &node), "role-reported", "slave",
			"master-link-status", link, "master-host", host, "master-port", port, "slave-priority", 100,
			"slave-repl-offset", v.Nodes[node.ID].Report.Position.Offset, "replica-announced", 1)
	}
	return nil
}

// SENTINEL SENTINELS name
func (v *service) sentinelRecords(w *resp.Writer) error {
	others := slices.DeleteFunc(v.Sentinels, func(s topology.SentinelStatus) bool { return s.ID == v.r.id || s.Addr == "" })
	w.Array(len(others))
	for _, s := range others {
		v.record(w, s.ID, s.Addr, s.ID, "sentinel", !s.Up)
	}
	return nil
}

// SENTINEL CKQUORUM name
func (v *service) checkQuorum(w *resp.Writer) error {
	up, majority := v.voters()
	if up < majority {
		return fmt.Errorf("NOQUORUM %d usable Sentinels. Not enough available Sentinels to reach the majority and authorize a failover", up)
	}
	w.Status(fmt.Sprintf("OK %d usable Sentinels. Quorum and failover authorization can be reached", up))
	return nil
}

// SENTINEL FAILOVER name
func (v *service) failover(w *resp.Writer) error {
	body, _ := json.Marshal(topology.Failover{Shard: v.shard.ID, Epoch: v.shard.Epoch}) // It has no field that can fail.
	switch err := v.r.call(v.r.ctx, new(topology.Map), []byte(topology.CmdFailover), body); {
	case err == nil:
		w.OK()
		return nil
	case strings.Contains(err.Error(), planner.ErrInProgress.Error()):
		return errors.New("INPROG Failover already in progress")
	case strings.Contains(err.Error(), planner.ErrNoSuccessor.Error()):
		return errors.New("NOGOODSLAVE No suitable replica to promote")
	default:
		return err
	}
}
