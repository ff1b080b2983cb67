package node

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

// Peers come in on the clients' port, so a member that has no room for another client still accepts the
// connection, into an overflow place. Its first bytes tell what it is. A peer leaves that place by proving the
// secret or, where there is none, by a hello that names this cluster and node. Anything else is refused at once.
const (
	maxOverflow     = 256                    // connections; a further one takes the place of another
	overflowSilence = 250 * time.Millisecond // for the first bytes
	overflowTimeout = 5 * time.Second        // for the whole greeting
)

// peerOpenings are how a peer's connection starts.
var peerOpenings = [][]byte{opening(1, trust.CmdProve), opening(peers.HelloArity, peers.CmdHello)}

func opening(arity int, name string) []byte {
	return fmt.Appendf(nil, "*%d\r\n$%d\r\n%s\r\n", arity, len(name), name)
}

// overflow takes a new connection for which there is no client's place.
func (n *node) overflow(c *clients.Client) {
	e := n.entrance
	c.SetPlace(clients.OverflowPlace)
	if e.overflowPlaces == 0 || c.Socket() > e.lastPeer || e.busy { // a peer would have to wait for the script anyway
		n.refuse(c, errTooMany)
		return
	}
	e.overflow = slices.DeleteFunc(e.overflow, func(c *clients.Client) bool { return c.Closed() || c.Place() != clients.OverflowPlace })
	if len(e.overflow) >= e.overflowPlaces {
		n.endOverflow(e.overflow[max(0, slices.IndexFunc(e.overflow, hasNotOpened))])
	}
	e.overflow = append(e.overflow, c)
	c.Consume = func(input []byte) int {
		n.screen(c, input)
		return 0
	}
	n.guard(c)
	n.after(overflowSilence, func() {
		if hasNotOpened(c) {
			n.endOverflow(c)
		} else {
			n.after(overflowTimeout, func() { n.endOverflow(c) })
		}
	})
}

func (n *node) after(d time.Duration, do func()) { time.AfterFunc(d, func() { n.Mailbox.Post(do) }) }

func hasNotOpened(c *clients.Client) bool { return c.Consume != nil }

// screen passes a connection on to the parser if its input starts as a peer's does.
func (n *node) screen(c *clients.Client, input []byte) {
	switch {
	case slices.ContainsFunc(peerOpenings, func(opening []byte) bool { return bytes.HasPrefix(input, opening) }):
		c.Consume = nil
		c.Suspend()
		c.Resume()
	case !slices.ContainsFunc(peerOpenings, func(opening []byte) bool { return bytes.HasPrefix(opening, input) }):
		n.endOverflow(c)
	}
}

// endOverflow refuses a connection, unless it has left its overflow place.
func (n *node) endOverflow(c *clients.Client) {
	e := n.entrance
	i := slices.Index(e.overflow, c)
	if i < 0 {
		return
	}
	e.overflow = slices.Delete(e.overflow, i, i+1)
	if !c.Closed() && c.Place() == clients.OverflowPlace {
		n.refuse(c, errTooMany)
	}
}

// refuseOverflow guards a connection that has opened as a peer, and has yet to turn out one.
func refuseOverflow(r *acl.Request) error {
	if r != nil && (r.Command.Name == trust.CmdProve || r.Command.Name == peers.CmdHello) {
		return nil
	}
	return engine.Error(errTooMany)
}

// admitPeer gives a connection a peer's place, which frees the one that it had.
func (n *node) admitPeer(c *clients.Client) {
	if c.Place() == clients.OverflowPlace {
		n.Front.Stats.Accepted++
	}
	c.SetPlace(clients.PeerPlace)
	n.guard(c)
}
