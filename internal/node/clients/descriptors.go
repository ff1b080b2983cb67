package clients

import (
	"math"
	"net"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/platform/listen"
)

const (
	// The last keptDescriptors, or a quarter of all if that is less, are never a client's: files and the
	// links that the node dials need them. A member of a cluster keeps one in peerShare more for its peers.
	keptDescriptors = 128
	peerShare       = 8
	// maxAccepts connections are taken from a listener in one turn. More wait in the system's queue, where
	// they take no descriptor.
	maxAccepts = 64
	// maxArriving TLS connections may be on their way to the loop.
	maxArriving = 8
	// maxHandshakes TLS handshakes may be under way. A further one replaces one that has stalled, or waits.
	maxHandshakes = 1024
)

// descriptorLimits share out a node's file descriptors among clients, peers and files.
type descriptorLimits struct {
	// handshakes are those of TLS, and overflowHandshakes those whose sockets are past lastClient.
	handshakes, overflowHandshakes listen.Lobby

	// These are the highest numbers that the sockets of a client and of a peer may have. The system hands out
	// the lowest free one, so a higher number means that few are left.
	lastClient, lastPeer int
	clientPlaces         int // that the descriptors allow
	overflowPlaces       int // 0 for a standalone node, which refuses at once
}

func newDescriptorLimits(cfg *config.Config) *descriptorLimits {
	all := listen.Descriptors()
	kept := min(keptDescriptors, all/4)
	d := &descriptorLimits{
		handshakes: listen.Lobby{Size: maxHandshakes, Silent: 100 * time.Millisecond, Talking: 3 * time.Second},
		lastClient: all - kept - 1, lastPeer: all - kept - 1, clientPlaces: math.MaxInt,
	}
	if len(cfg.Join) == 0 {
		return d
	}
	forPeers := all / peerShare
	d.lastClient -= forPeers
	d.lastPeer += kept / 2
	d.clientPlaces = d.lastClient
	d.overflowPlaces = min(max(forPeers/2, 1), maxOverflow)
	d.overflowHandshakes = listen.Lobby{Size: min(max(forPeers/4, 1), maxOverflow), Silent: 5 * time.Millisecond, Talking: time.Second}
	return d
}

// lobbyFor returns where a new TLS connection shakes hands, or nil if its descriptor is needed for files.
func (d *descriptorLimits) lobbyFor(conn *net.TCPConn) *listen.Lobby {
	socket := math.MaxInt
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { socket = int(fd) }) // after a failure it is refused
	}
	switch {
	case socket <= d.lastClient:
		return &d.handshakes
	case socket <= d.lastPeer:
		return &d.overflowHandshakes
	}
	return nil
}
