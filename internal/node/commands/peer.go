package commands

import (
	"encoding/json"
	"errors"
	"strconv"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/pkg/replication"
)

// ErrNotPeer refuses a command that only another member may send.
const ErrNotPeer engine.Error = "ERR only the nodes of this cluster may send this command"

// A Greeting is what another member says of itself in its hello.
type Greeting struct {
	Cluster    string
	MapVersion uint64
	Member     topology.Member
	Epoch      replication.Epoch // in which it takes this node for its primary, or 0
}

type peerCommands struct {
	engine  *engine.Engine
	access  *clients.Access
	cluster Cluster
}

func (h *peerCommands) table() []engine.HostCommand {
	const flags = engine.Admin | engine.NoScript | engine.Loading | engine.Stale | engine.NoMulti
	return []engine.HostCommand{
		{Name: topology.CmdHello, Arity: topology.HelloArity, Flags: flags, Run: h.withSecret(h.peerHello),
			Syntax: "cluster receiver sender run epoch version", Summary: "Between nodes: says who is calling whom."},
		{Name: topology.CmdLease, Arity: 1, Flags: flags, Run: h.withSecret(h.peerLease),
			Summary: "Between nodes: starts a primary's heartbeats."},
		{Name: topology.CmdExport, Arity: 2, Flags: flags, Run: h.withSecret(h.peerExport),
			Syntax: "attempt", Summary: "Between nodes: starts the stream of slots that are moving."},
		{Name: topology.CmdArchive, Arity: 2, Flags: flags, Run: h.withSecret(h.archive),
			Syntax: "request", Summary: "For clusterctl archive: starts the stream of a primary's log."},
		{Name: topology.CmdPublish, Arity: -3, Flags: flags, Run: h.withSecret(h.peerPublish),
			Syntax: "channel message [SHARD]", Summary: "Between nodes: passes on a published message."},
	}
}

// withSecret makes a command need the cluster's secret, if it has one.
func (h *peerCommands) withSecret(run func(*clients.Client, [][]byte) error) func(*engine.Session, [][]byte) error {
	return func(s *engine.Session, args [][]byte) error {
		c := clients.Of(s)
		if err := h.access.RequireSecret(c); err != nil {
			return err
		}
		return run(c, args)
	}
}

func (h *peerCommands) peerHello(c *clients.Client, args [][]byte) error {
	epoch, epochErr := strconv.ParseUint(string(args[5]), 10, 64)
	version, versionErr := strconv.ParseUint(string(args[6]), 10, 64)
	switch own, isMember := h.cluster.Membership(); {
	case !isMember:
		return errNoCluster
	case errors.Join(epochErr, versionErr) != nil:
		return engine.ErrNotInteger
	case string(args[2]) != string(own.Self.ID):
		return engine.Errorf("ERR this is node %s, not %.40s", own.Self.ID, args[2])
	}
	h.cluster.Greet(c, Greeting{
		Cluster: string(args[1]), MapVersion: version, Epoch: replication.Epoch(epoch),
		Member: topology.Member{ID: topology.NodeID(args[3]), Run: topology.RunID(args[4])},
	})
	return nil
}

func (h *peerCommands) peerLease(c *clients.Client, _ [][]byte) error {
	return h.cluster.StartHeartbeats(c)
}

func hasGreeted(c *clients.Client) bool { return c.Peer != nil && c.Peer.Member.ID != "" }

func (h *peerCommands) peerExport(c *clients.Client, args [][]byte) error {
	if !hasGreeted(c) {
		return ErrNotPeer
	}
	if !h.cluster.Export(c, string(args[1])) {
		return engine.Errorf("ERR this node has no attempt %.20s to serve", args[1])
	}
	return nil
}

func (h *peerCommands) archive(c *clients.Client, args [][]byte) error {
	var request topology.ArchiveRequest
	if json.Unmarshal(args[1], &request) != nil {
		return engine.ErrSyntax
	}
	return h.cluster.Archive(c, request)
}

func (h *peerCommands) peerPublish(c *clients.Client, args [][]byte) error {
	if !hasGreeted(c) {
		return ErrNotPeer
	}
	switch {
	case len(args) == 3:
		h.engine.Publish(args[1], args[2])
	case len(args) == 4 && engine.Is(args[3], "shard"):
		h.engine.ShardPublish(args[1], args[2])
	default:
		return engine.ErrSyntax
	}
	return nil
}
