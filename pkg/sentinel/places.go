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
	"github.com/slotkv/slotkv/pkg/sentinel/internal/mesh"
)

// A new connection takes a client's place or, if there is none, waits in the lobby. It moves on to a peer's
// place when it proves the secret or, where there is none, sends what only nodes, sentinels and clusterctl send.
const (
	maxClients = 4096                 // or half of the descriptors
	maxPeers   = 2 * planner.MaxNodes // further ones get an error and are closed
	maxLobby   = 1024                 // or an eighth of the descriptors

	lobbySilence = 250 * time.Millisecond // for a connection's first bytes
	lobbyTimeout = 3 * time.Second        // for showing that it is a peer
	evictTimeout = time.Millisecond       // for taking the error
)

var errNoPlace = errors.New(errTooMany)

// A room counts connections, up to its size.
type room struct {
	size  int
	taken atomic.Int64
}

func (r *room) take() bool {
	if r.taken.Add(1) > int64(r.size) {
		r.taken.Add(-1)
		return false
	}
	return true
}

// places are what a sentinel's connections share.
type places struct {
	clients, peers room
	lobby          listen.Lobby
}

// A place is where one connection is. At most one of its fields is set.
type place struct {
	room   *room
	ticket *listen.Ticket
}

func newPlaces(c Config) *places {
	descriptors := cmp.Or(c.descriptors, listen.Descriptors())
	return &places{
		clients: room{size: min(maxClients, descriptors/2)},
		peers:   room{size: maxPeers},
		lobby:   listen.Lobby{Size: min(maxLobby, descriptors/8), Silent: 20 * time.Millisecond, Talking: 500 * time.Millisecond},
	}
}

// place finds a place for a new connection.
func (s *sentinel) place(conn *net.TCPConn) place {
	if s.places.clients.take() {
		return place{room: &s.places.clients}
	}
	return place{ticket: s.places.lobby.Enter(conn, func() {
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

func (p *place) vacate() {
	if p.room != nil {
		p.room.taken.Add(-1)
		p.room = nil
	}
	if p.ticket != nil {
		p.ticket.Leave()
		p.ticket = nil
	}
}

// admitPeer moves a connection to a peer's place. An error has been sent, and ends the connection.
func (s *sentinel) admitPeer(c *client) error {
	peers := &s.places.peers
	if c.room == peers {
		return nil
	}
	if !peers.take() {
		c.refuse(errTooMany)
		return errNoPlace
	}
	c.vacate()
	c.room = peers
	return nil
}

// isForMembers reports whether a request is one of a node, a sentinel or clusterctl.
func isForMembers(args [][]byte) bool {
	_, is := commands[strings.ToUpper(string(args[0]))]
	return is || isCommand(args, topology.MsgReport) || isCommand(args, mesh.CmdPeer)
}
