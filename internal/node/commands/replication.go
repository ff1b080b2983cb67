package commands

import (
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/status"
	"github.com/slotkv/slotkv/pkg/replication"
)

// Replication is a node's side of the commands by which replicas attach and clients wait for them.
type Replication interface {
	// ReplicaOf gives a standalone node its role: that of a primary if addr is empty.
	ReplicaOf(addr string)
	// ReplicaOfAfterTransaction is ReplicaOf for a client's running transaction, which ends in the role that it began in.
	ReplicaOfAfterTransaction(c *clients.Client, addr string) error
	// Attach starts the stream to a replica whose log has this id and end. The error is a whole reply.
	Attach(c *clients.Client, id string, end replication.Offset) error
	// ReplayReplconf acts on a REPLCONF that stands in the log which a session replays.
	ReplayReplconf(s *engine.Session, option, value []byte)
	// Wait and WaitAOF reply, now or later, to the running command of a primary's client.
	Wait(c *clients.Client, replicas int64, timeout time.Duration)
	WaitAOF(c *clients.Client, local, replicas int64, timeout time.Duration)
}

type replicationCommands struct {
	config *config.Config
	status *status.Collector
	node   Replication
}

func (h *replicationCommands) table() []engine.HostCommand {
	const admin = engine.Admin | engine.NoScript
	return []engine.HostCommand{
		{Name: "replicaof", Arity: 3, Flags: admin | engine.Stale, Run: h.replicaOfCommand,
			Syntax: "host port | NO ONE", Summary: "Makes a standalone node a replica of another, or a primary."},
		{Name: "slaveof", Arity: 3, Flags: admin | engine.Stale, Run: h.replicaOfCommand,
			Syntax: "host port | NO ONE", Summary: "The older name of REPLICAOF."},
		{Name: "role", Arity: 1, Flags: engine.NoScript | engine.Loading | engine.Stale | engine.Fast, ACL: engine.Administrative, Run: h.roleCommand,
			Summary: "Says whether the node is a primary or a replica, and how far its log has got."},
		{Name: "replconf", Arity: -1, Flags: admin | engine.Loading | engine.Stale | engine.Replayable, Run: h.replconf,
			Syntax: "option value [option value ...]", Summary: "Sets up a replica's connection."},
		{Name: "psync", Arity: 3, Flags: admin | engine.NoMulti, Run: h.psync,
			Syntax: "replicationid offset", Summary: "Starts the stream to a replica."},
		{Name: "sync", Arity: 1, Flags: admin | engine.NoMulti, Run: h.sync, Summary: "Sends a snapshot, and then every write."},
		{Name: "wait", Arity: 3, Flags: engine.Blocking, ACL: engine.Connection, Tips: engine.AllShards | engine.AggMin, Run: h.wait,
			Syntax:  "numreplicas timeout",
			Summary: "Waits until replicas have the connection's writes."},
		{Name: "waitaof", Arity: 4, Flags: engine.Blocking, ACL: engine.Connection, Tips: engine.AllShards | engine.AggMin, Run: h.waitAOF,
			Syntax:  "numlocal numreplicas timeout",
			Summary: "Waits until the connection's writes are synced to disk, here and on replicas."},
	}
}

// REPLICAOF host port | NO ONE
func (h *replicationCommands) replicaOfCommand(s *engine.Session, args [][]byte) error {
	if h.status.Role().Member {
		return engine.Error("ERR REPLICAOF not allowed in cluster mode.")
	}
	var addr string
	if !engine.Is(args[1], "no") || !engine.Is(args[2], "one") {
		if _, ok := parsePort(args[2]); !ok {
			return engine.Error("ERR Invalid master port")
		}
		addr = net.JoinHostPort(string(args[1]), string(args[2]))
	}
	if addr != "" && addr == h.config.ReplicaOf {
		s.Reply.Status("OK Already connected to specified master")
		return nil
	}
	switch {
	case addr == h.config.ReplicaOf:
	case s.MayBlock():
		h.node.ReplicaOf(addr)
	default:
		if err := h.node.ReplicaOfAfterTransaction(clients.Of(s), addr); err != nil {
			return err
		}
	}
	s.Reply.OK()
	return nil
}

// ROLE
func (h *replicationCommands) roleCommand(s *engine.Session, _ [][]byte) error {
	w, st := &s.Reply, h.status.Collect()
	if !st.Primary {
		w.Array(5)
		w.String("slave")
		w.String(st.Upstream.Host)
		w.Count(st.Upstream.Port)
		w.String(string(st.Upstream.State))
		w.Int(choose(st.Upstream.Connected(), int64(st.Offset), -1))
		return nil
	}
	online := slices.DeleteFunc(st.Replicas, func(r status.Replica) bool { return !r.Online })
	w.Array(3)
	w.String("master")
	w.Int(int64(st.Offset))
	w.Array(len(online))
	for _, r := range online {
		w.Strings(r.Host, strconv.Itoa(r.Port), strconv.FormatInt(int64(r.Acked), 10))
	}
	return nil
}

// REPLCONF option value [option value ...]
func (h *replicationCommands) replconf(s *engine.Session, args [][]byte) error {
	if len(args)%2 == 0 {
		return engine.ErrSyntax
	}
	c := clients.Of(s)
	if c == nil {
		if len(args) > 1 {
			h.node.ReplayReplconf(s, args[1], args[2])
		}
		return nil
	}
	for p := c.AsPeer(); len(args) > 1; args = args[2:] {
		switch option, value := args[1], args[2]; {
		case engine.Is(option, "listening-port"):
			port, ok := parsePort(value)
			if !ok {
				return engine.ErrNotInteger
			}
			p.Port = port
		case engine.Is(option, "ip-address"):
			if err := resp.CheckName(value, "Addresses"); err != nil {
				return err
			}
			p.Host = string(value)
		case engine.Is(option, "capa"):
			p.Native = p.Native || engine.Is(value, "slotkv")
			p.EOFMark = p.EOFMark || engine.Is(value, "eof")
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

// SYNC
func (h *replicationCommands) sync(s *engine.Session, _ [][]byte) error {
	p := clients.Of(s).AsPeer()
	p.Legacy = true
	err := h.psync(s, [][]byte{nil, []byte("?"), []byte("-1")})
	p.Legacy = err == nil
	return err
}

// PSYNC replicationid offset
func (h *replicationCommands) psync(s *engine.Session, args [][]byte) error {
	c := clients.Of(s)
	p := c.AsPeer()
	next, ok := resp.ParseInt(args[2])
	switch {
	case !ok:
		return engine.ErrNotInteger
	case p.NoKeys && !p.SnapshotOnly:
		return engine.Error("ERR Filtered replicas are only supported for RDB-only mode")
	}
	return h.node.Attach(c, string(args[1]), replication.Offset(next-1))
}

// WAIT numreplicas timeout
func (h *replicationCommands) wait(s *engine.Session, args [][]byte) error {
	replicas, ok := resp.ParseInt(args[1])
	switch {
	case !h.status.Role().Leading:
		return engine.Error("ERR WAIT cannot be used with replica instances. Please also note that if a replica is configured to be writable (which is not the default) writes to replicas are just local and are not propagated.")
	case !ok:
		return engine.ErrNotInteger
	}
	timeout, err := parseMilliseconds(args[2])
	if err != nil {
		return err
	}
	h.node.Wait(clients.Of(s), replicas, timeout)
	return nil
}

// WAITAOF numlocal numreplicas timeout
func (h *replicationCommands) waitAOF(s *engine.Session, args [][]byte) error {
	local, localOK := resp.ParseInt(args[1])
	replicas, replicasOK := resp.ParseInt(args[2])
	switch {
	case !localOK:
		return engine.ErrNotInteger
	case local != 0 && local != 1:
		return engine.Error("ERR value is out of range, value must between 0 and 1")
	case !replicasOK || replicas < 0:
		return engine.Error("ERR value is out of range, must be positive")
	case !h.status.Role().Leading:
		return engine.Error("ERR WAITAOF cannot be used with replica instances. Please also note that writes to replicas are just local and are not propagated.")
	case local == 1 && !h.status.Collect().Files.Logs:
		return engine.Error("ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled.")
	}
	timeout, err := parseMilliseconds(args[3])
	if err != nil {
		return err
	}
	h.node.WaitAOF(clients.Of(s), local, replicas, timeout)
	return nil
}
