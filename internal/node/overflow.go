package node

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/front"
	"github.com/slotkv/slotkv/internal/peer"
	"github.com/slotkv/slotkv/internal/trust"
	"github.com/slotkv/slotkv/pkg/engine"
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
var peerOpenings = [][]byte{opening(1, trust.CmdProve), opening(peer.HelloArity, peer.CmdHello)}

func opening(arity int, name string) []byte {
	return fmt.Appendf(nil, "*%d\r\n$%d\r\n%s\r\n", arity, len(name), name)
}

// overflow takes a new connection for which there is no client's place.
func (n *node) overflow(c *front.Client) {
	e := n.entrance
	c.SetPlace(front.OverflowPlace)
	if e.overflowPlaces == 0 || c.Socket() > e.lastPeer || e.busy { // a peer would have to wait for the script anyway
		n.refuse(c, errTooMany)
		return
	}
	e.overflow = slices.DeleteFunc(e.overflow, func(c *front.Client) bool { return c.Closed() || c.Place() != front.OverflowPlace })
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

func hasNotOpened(c *front.Client) bool { return c.Consume != nil }

// screen passes a connection on to the parser if its input starts as a peer's does.
func (n *node) screen(c *front.Client, input []byte) {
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
func (n *node) endOverflow(c *front.Client) {
	e := n.entrance
	i := slices.Index(e.overflow, c)
	if i < 0 {
		return
	}
	e.overflow = slices.Delete(e.overflow, i, i+1)
	if !c.Closed() && c.Place() == front.OverflowPlace {
		n.refuse(c, errTooMany)
	}
}

// refuseOverflow guards a connection that has opened as a peer, and has yet to turn out one.
func refuseOverflow(r *acl.Request) error {
	if r != nil && (r.Command.Name == trust.CmdProve || r.Command.Name == peer.CmdHello) {
		return nil
	}
	return engine.Error(errTooMany)
}

// admitPeer gives a connection a peer's place, which frees the one that it had.
func (n *node) admitPeer(c *front.Client) {
	if c.Place() == front.OverflowPlace {
		n.Front.Stats.Accepted++
	}
	c.SetPlace(front.PeerPlace)
	n.guard(c)
}
