package node

import (
	"cmp"
	"math"
	"net"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/migration"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/pkg/replication"
)

// standalonePause is how long a standalone replica waits before it dials its primary again.
const standalonePause = 250 * time.Millisecond

const errNoLink engine.Error = "NOMASTERLINK Can't SYNC while not connected with my master"

func (n *node) replicationCommands() []engine.HostCommand {
	const admin = engine.Admin | engine.NoScript
	return []engine.HostCommand{
		{Name: "replicaof", Arity: 3, Flags: admin | engine.Stale | engine.NoMulti, Run: n.replicaOfCommand,
			Syntax: "host port | NO ONE", Summary: "Makes a standalone node a replica of another, or a primary."},
		{Name: "slaveof", Arity: 3, Flags: admin | engine.Stale | engine.NoMulti, Run: n.replicaOfCommand,
			Syntax: "host port | NO ONE", Summary: "The older name of REPLICAOF."},
		{Name: "role", Arity: 1, Flags: engine.NoScript | engine.Loading | engine.Stale | engine.Fast, ACL: engine.Administrative, Run: n.roleCommand,
			Summary: "Says whether the node is a primary or a replica, and how far its log has got."},
		{Name: "replconf", Arity: -1, Flags: admin | engine.Loading | engine.Stale | engine.Replayable, Run: n.replconf,
			Syntax: "option value [option value ...]", Summary: "Sets up a replica's connection."},
		{Name: "psync", Arity: 3, Flags: admin | engine.NoMulti, Run: n.psync,
			Syntax: "replicationid offset", Summary: "Starts the stream to a replica."},
		{Name: "sync", Arity: 1, Flags: admin | engine.NoMulti, Run: n.sync, Summary: "Sends a snapshot, and then every write."},
	}
}

// REPLICAOF host port | NO ONE
func (n *node) replicaOfCommand(s *engine.Session, args [][]byte) error {
	if n.cluster != nil {
		return engine.Error("ERR REPLICAOF not allowed in cluster mode.")
	}
	var addr string
	if !engine.Is(args[1], "no") || !engine.Is(args[2], "one") {
		if _, ok := parsePort(args[2]); !ok {
			return engine.Error("ERR Invalid master port")
		}
		addr = net.JoinHostPort(string(args[1]), string(args[2]))
	}
	if addr != "" && addr == n.Config.ReplicaOf {
		s.Reply.Status("OK Already connected to specified master")
		return nil
	}
	if addr != n.Config.ReplicaOf {
		n.replicaOf(addr)
	}
	s.Reply.OK()
	return nil
}

func parsePort(arg []byte) (int, bool) {
	port, ok := resp.ParseInt(arg)
	return int(port), ok && port >= 0 && port <= math.MaxUint16
}

// replicaOf gives a standalone node its role: that of a primary if addr is empty.
func (n *node) replicaOf(addr string) {
	n.stopReplicating()
	n.Config.ReplicaOf, n.leading = addr, addr == ""
	if !n.leading {
		n.Log.Info("now a replica", "primary", addr)
		n.follow(peers.Target{Addr: addr}, standalonePause)
		for _, c := range n.Front.Clients() {
			n.Engine.Unblock(c.Session, engine.Error("UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)"))
		}
	} else if n.hub.History.ID != "" || n.hub.Store.Logs() {
		n.hub.Lead(0)
	}
	n.refresh()
}

// keepLog makes a standalone primary start its log, if nothing has needed one so far.
func (n *node) keepLog() {
	if n.leading && !n.Engine.Log.On {
		n.hub.Lead(0)
	}
}

// ROLE
func (n *node) roleCommand(s *engine.Session, _ [][]byte) error {
	w, end := &s.Reply, int64(n.Engine.Log.End())
	if n.isPrimary() {
		w.Array(3)
		w.String("master")
		w.Int(end)
		mark, online := w.Mark(), 0
		for _, r := range n.hub.Replicas {
			if r.Online {
				w.Strings(r.Host, strconv.Itoa(r.Port), strconv.FormatInt(int64(r.Acked), 10))
				online++
			}
		}
		w.ArrayAt(mark, online)
		return nil
	}
	host, port, state := n.primary()
	if state != replicas.Connected {
		end = -1
	}
	w.Array(5)
	w.String("slave")
	w.String(host)
	w.Count(port)
	w.String(string(state))
	w.Int(end)
	return nil
}

// isPrimary is what clients are told. A node of a cluster that has no role is a replica whose link is down.
func (n *node) isPrimary() bool { return n.leading || n.cluster == nil && n.Config.ReplicaOf == "" }

func (n *node) primary() (host string, port int, state replicas.State) {
	addr, state := n.Config.ReplicaOf, replicas.Connecting
	if n.link != nil {
		addr, state = n.link.Primary.Addr, n.link.State
	}
	host, digits, _ := net.SplitHostPort(addr)
	port, _ = strconv.Atoi(digits)
	return cmp.Or(host, "?"), port, state
}

func peerOf(c *clients.Client) *clients.Peer {
	if c.Peer == nil {
		c.Peer = &clients.Peer{}
		c.Peer.Host, _, _ = net.SplitHostPort(c.Addr)
	}
	return c.Peer
}

// REPLCONF option value [option value ...]
func (n *node) replconf(s *engine.Session, args [][]byte) error {
	if len(args)%2 == 0 {
		return engine.ErrSyntax
	}
	c := clients.Of(s)
	if c == nil {
		n.replayReplconf(s, args)
		return nil
	}
	for p := peerOf(c); len(args) > 1; args = args[2:] {
		switch option, value := args[1], args[2]; {
		case engine.Is(option, "listening-port"):
			port, ok := parsePort(value)
			if !ok {
				return engine.ErrNotInteger
			}
			p.Port = port
		case engine.Is(option, "ip-address"):
			if err := checkName(value, "Addresses"); err != nil {
				return err
			}
			p.Host = string(value)
		case engine.Is(option, "capa"):
			p.Native = p.Native || engine.Is(value, "slotkv")
			p.Marks = p.Marks || engine.Is(value, "eof")
		case engine.Is(option, "rdb-only"):
			p.SnapshotOnly = string(value) != "0"
		case engine.Is(option, "rdb-filter-only") && (len(value) == 0 || engine.Is(value, "functions")):
			p.NoKeys = len(value) > 0
		default:
			return engine.Errorf("ERR Unrecognized REPLCONF option: %.128s", option)
		}
	}
	s.Reply.OK()
	return nil
}

// replayReplconf acts on a REPLCONF that stands in a log.
func (n *node) replayReplconf(s *engine.Session, args [][]byte) {
	target, importing := s.Owner.(*migration.Target)
	switch {
	case len(args) == 1:
	case importing:
		target.Mark(string(args[1]), string(args[2]))
	case n.link != nil && engine.Is(args[1], "getack") && engine.Is(args[2], migration.Filed):
		n.link.FileNow()
	case n.link != nil && engine.Is(args[1], "getack"):
		n.link.AckNow(engine.Is(args[2], migration.Synced))
	}
}

// SYNC
func (n *node) sync(s *engine.Session, _ [][]byte) error {
	p := peerOf(clients.Of(s))
	p.Mute = true
	err := n.psync(s, [][]byte{nil, []byte("?"), []byte("-1")})
	p.Mute = err == nil
	return err
}

// PSYNC replicationid offset
func (n *node) psync(s *engine.Session, args [][]byte) error {
	c, id := clients.Of(s), string(args[1])
	p := peerOf(c)
	next, ok := resp.ParseInt(args[2])
	switch {
	case !ok:
		return engine.ErrNotInteger
	case p.NoKeys && !p.SnapshotOnly:
		return engine.Error("ERR Filtered replicas are only supported for RDB-only mode")
	case !n.leading && (p.Epoch != 0 || n.link == nil || n.link.State != replicas.Connected):
		return errNoLink
	}
	n.keepLog()
	end := replication.Offset(next - 1)
	if p.Epoch == 0 {
		n.admitPeer(c)
		n.hub.Attach(c, id, end, func() {})
		return nil
	}
	if err := n.checkReplica(p); err != nil {
		return err
	}
	return n.attachMember(c, id, end)
}

func (n *node) attachMember(c *clients.Client, id string, end replication.Offset) error {
	cl, member := n.cluster, c.Peer.Member
	quorum := cl.gate.Quorum
	for _, r := range n.hub.Replicas {
		if r.Member == member {
			r.Client.Close()
		}
	}
	unlink := func() {
		quorum.Unlinked(member)
		cl.nextCheck = time.Time{}
	}
	if !shard.Link(quorum, member, n.hub.CanResume(id, end)) {
		cl.nextCheck = time.Time{}
		return engine.Error("TRYAGAIN the replica must leave the in-sync set before it discards its data")
	}
	r := n.hub.Attach(c, id, end, unlink)
	r.OnAck = func() {
		quorum.Acked(member, r.Acked)
		quorum.Filed(member, r.Synced, r.Persists)
	}
	return nil
}
