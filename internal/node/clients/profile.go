package clients

import (
	"cmp"
	"fmt"
	"net"
	"time"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/trust"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A Profile is what is known of a client, or what it has said of itself.
type Profile struct {
	ID                        int64
	Addr, LocalAddr           string
	Unix                      bool // it came in on the Unix socket
	Outside                   bool // it came in on the outside listener
	Name, LibName, LibVersion string
	ReadOnly                  bool // it accepts stale reads from a replica
	NoEvict                   bool // maxmemory-clients does not apply
	Since, Active             time.Time
	Peer                      *Peer  // what another node has said of itself
	Capabilities              string // the letters of CLIENT CAPA

	link Kind // if it is a replication link

	User          *acl.User // nil if it is exempt from all rules
	Authenticated bool
	Protected     bool // by protected mode, unless it proves the cluster's secret
	Challenge     trust.Challenge
	Monitor       bool

	BytesIn, BytesOut, Commands int64
}

// A Peer is a node at the other end of a connection.
type Peer struct {
	Member  topology.Member   // zero outside a cluster
	Epoch   replication.Epoch // in which it takes this node for its primary
	Host    string
	Port    int
	Native  bool // it is slotkv
	EOFMark bool // it takes a snapshot that ends with a mark
	Legacy  bool // it has sent SYNC, so it expects no status line and need not acknowledge
	// SnapshotOnly says that it wants no log after the snapshot, and NoKeys that it wants only the function libraries.
	SnapshotOnly, NoKeys bool
}

// AsPeer returns what the client has said of itself as another node, and makes it one if it has said nothing yet.
func (c *Client) AsPeer() *Peer {
	if c.Peer == nil {
		c.Peer = &Peer{}
		c.Peer.Host, _, _ = net.SplitHostPort(c.Addr)
	}
	return c.Peer
}

// A Kind is a client's type, in the words of CLIENT LIST TYPE.
type Kind string

// The kinds.
const (
	Normal     Kind = "normal"
	Subscriber Kind = "pubsub"
	Primary    Kind = "master"
	Replica    Kind = "replica"
)

// SetLink says that the connection carries the log, and whether the other end is a Primary or a Replica.
func (c *Client) SetLink(other Kind) { c.link = other }

// Kind returns the client's type.
func (c *Client) Kind() Kind {
	switch {
	case c.link != "":
		return c.link
	case c.Session.Subscribed():
		return Subscriber
	}
	return Normal
}

// UserName returns the name of the client's user.
func (c *Client) UserName() string {
	if c.User == nil {
		return "(superuser)"
	}
	return c.User.Name
}

// Redirect returns the id of the client that gets this one's invalidations: 0 for itself, -1 for none.
func (c *Client) Redirect() int64 {
	if t := c.Session.Tracking(); t != nil {
		return t.RedirectID
	}
	return -1
}

// AddrOf returns the address at which the client can reach a node.
func (c *Client) AddrOf(node *topology.Node) string {
	switch {
	case node == nil:
		return ":0"
	case c.Outside && node.Outside != "":
		return node.Outside
	}
	return node.Addr
}

// Flags returns the letters that CLIENT LIST shows for the client.
func (c *Client) Flags() string {
	s, kind := c.Session, c.Kind()
	state, t := s.State(), s.Tracking()
	var letters []byte
	for _, flag := range []struct {
		letter byte
		isSet  bool
	}{
		{'O', c.Monitor}, {'S', kind == Replica}, {'M', kind == Primary}, {'P', kind == Subscriber}, {'x', state.Queued >= 0},
		{'b', c.Waiting()}, {'t', t != nil}, {'R', t != nil && t.Broken}, {'B', t != nil && t.Broadcast}, {'d', state.Dirty},
		{'U', c.Unix}, {'r', c.ReadOnly}, {'e', c.NoEvict}, {'T', s.NoTouch},
	} {
		if flag.isSet {
			letters = append(letters, flag.letter)
		}
	}
	return cmp.Or(string(letters), "N")
}

// Describe returns the client's line of CLIENT LIST, with Valkey's fields. A client has one buffer for
// output, not a list, and its arguments lie in its input.
func (c *Client) Describe() string {
	state := c.Session.State()
	input, output := c.Buffered()
	room := cap(c.Session.Reply.Buf)
	events := "r"
	if output > 0 {
		events = "rw"
	}
	return fmt.Sprintf("id=%d addr=%s laddr=%s fd=%d name=%s age=%d idle=%d flags=%s capa=%s db=%d sub=%d psub=%d ssub=%d multi=%d watch=%d "+
		"qbuf=%d qbuf-free=0 argv-mem=0 multi-mem=%d rbs=%d rbp=%d obl=%d oll=0 omem=%d tot-mem=%d events=%s cmd=%s user=%s redir=%d resp=%d "+
		"lib-name=%s lib-ver=%s tot-net-in=%d tot-net-out=%d tot-cmds=%d",
		c.ID, c.Addr, c.LocalAddr, c.Socket(), c.Name, c.server.SecondsSince(c.Since), c.server.SecondsSince(c.Active), c.Flags(), c.Capabilities,
		state.DB, state.Channels, state.Patterns, state.ShardChannels, state.Queued, state.Watched,
		input, state.QueuedBytes, room, room, output, output, input+state.QueuedBytes+room, events,
		state.LastCommand, c.UserName(), c.Redirect(), c.Session.Reply.Protocol(), c.LibName, c.LibVersion, c.BytesIn, c.BytesOut, c.Commands)
}
