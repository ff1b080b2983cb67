package clients

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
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
var peerOpenings = [][]byte{opening(1, trust.CmdProve), opening(topology.HelloArity, topology.CmdHello)}

func opening(arity int, name string) []byte {
	return fmt.Appendf(nil, "*%d\r\n$%d\r\n%s\r\n", arity, len(name), name)
}

// overflow takes a new connection for which there is no client's place.
func (a *Acceptor) overflow(c *Client) {
	limits := a.limits
	c.SetQuota(OverflowQuota)
	if limits.overflowPlaces == 0 || c.Socket() > limits.lastPeer || a.busy { // a peer would have to wait for the script anyway
		a.refuse(c, errTooMany)
		return
	}
	a.overflowing = slices.DeleteFunc(a.overflowing, func(c *Client) bool { return c.Closed() || c.Quota() != OverflowQuota })
	if len(a.overflowing) >= limits.overflowPlaces {
		a.endOverflow(a.overflowing[max(0, slices.IndexFunc(a.overflowing, hasNotOpened))])
	}
	a.overflowing = append(a.overflowing, c)
	c.Consume = func(input []byte) int {
		a.screen(c, input)
		return 0
	}
	a.access.guard(c)
	a.server.After(overflowSilence, func() {
		if hasNotOpened(c) {
			a.endOverflow(c)
		} else {
			a.server.After(overflowTimeout, func() { a.endOverflow(c) })
		}
	})
}

func hasNotOpened(c *Client) bool { return c.Consume != nil }

// screen passes a connection on to the parser if its input starts as a peer's does.
func (a *Acceptor) screen(c *Client, input []byte) {
	switch {
	case slices.ContainsFunc(peerOpenings, func(opening []byte) bool { return bytes.HasPrefix(input, opening) }):
		c.Consume = nil
		c.Suspend()
		c.Resume()
	case !slices.ContainsFunc(peerOpenings, func(opening []byte) bool { return bytes.HasPrefix(opening, input) }):
		a.endOverflow(c)
	}
}

// endOverflow refuses a connection, unless it has left its overflow place.
func (a *Acceptor) endOverflow(c *Client) {
	i := slices.Index(a.overflowing, c)
	if i < 0 {
		return
	}
	a.overflowing = slices.Delete(a.overflowing, i, i+1)
	if !c.Closed() && c.Quota() == OverflowQuota {
		a.refuse(c, errTooMany)
	}
}
