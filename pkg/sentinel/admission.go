package sentinel

import (
	"cmp"
	"errors"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/listen"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/gossip"
)

// A new connection counts against the clients' quota or, if that is full, waits in the lobby. It moves to the
// peers' quota when it proves the secret or, where there is none, sends what only nodes, sentinels and clusterctl send.
const (
	maxClients = 4096                 // or half of the descriptors
	maxPeers   = 2 * planner.MaxNodes // further ones get an error and are closed
	maxLobby   = 1024                 // or an eighth of the descriptors

	lobbySilence = 250 * time.Millisecond // for a connection's first bytes
	lobbyTimeout = 3 * time.Second        // for showing that it is a peer
	evictTimeout = time.Millisecond       // for taking the error
)

var errFull = errors.New(errTooMany)

// A quota counts connections, up to its size.
type quota struct {
	size  int
	taken atomic.Int64
}

func (r *quota) take() bool {
	if r.taken.Add(1) > int64(r.size) {
		r.taken.Add(-1)
		return false
	}
	return true
}

// quotas keep clients from using up the connections that nodes and sentinels need.
type quotas struct {
	clients, peers quota
	lobby          listen.Lobby
}

// An admission says what one connection counts against. At most one of its fields is set.
type admission struct {
	quota  *quota
	ticket *listen.Ticket
}

func newQuotas(c Config) *quotas {
	descriptors := cmp.Or(c.descriptors, listen.Descriptors())
	return &quotas{
		clients: quota{size: min(maxClients, descriptors/2)},
		peers:   quota{size: maxPeers},
		lobby:   listen.Lobby{Size: min(maxLobby, descriptors/8), Silent: 20 * time.Millisecond, Talking: 500 * time.Millisecond},
	}
}

// admit counts a new connection as a client, or puts it in the lobby.
func (s *sentinel) admit(conn *net.TCPConn) admission {
	if s.quotas.clients.take() {
		return admission{quota: &s.quotas.clients}
	}
	return admission{ticket: s.quotas.lobby.Enter(conn, func() {
		s.refuseUnread(conn)
		_ = conn.Close()
	})}
}

// refuseUnread tells a connection that there is no room, unless that would take a TLS handshake.
func (s *sentinel) refuseUnread(conn net.Conn) {
	if s.access.Certs == nil {
		_ = conn.SetWriteDeadline(time.Now().Add(evictTimeout)) // If it fails, so does the write.
		_, _ = conn.Write(errorReply(errTooMany))               // The connection closes either way.
	}
}

func (a *admission) releaseQuota() {
	if a.quota != nil {
		a.quota.taken.Add(-1)
		a.quota = nil
	}
	if a.ticket != nil {
		a.ticket.Leave()
		a.ticket = nil
	}
}

// admitPeer moves a connection to the peers' quota. An error has been sent, and ends the connection.
func (s *sentinel) admitPeer(c *client) error {
	peers := &s.quotas.peers
	if c.quota == peers {
		return nil
	}
	if !peers.take() {
		c.refuse(errTooMany)
		return errFull
	}
	c.releaseQuota()
	c.quota = peers
	return nil
}

// isPeerCommand reports whether a request is one of a node, a sentinel or clusterctl.
func isPeerCommand(args [][]byte) bool {
	_, is, _ := findCommand(strings.ToUpper(string(args[0])))
	return is || isCommand(args, topology.MsgReport) || isCommand(args, gossip.CmdPeer)
}
