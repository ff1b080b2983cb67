package clients

// A Place is the limit that a connection counts against.
type Place uint8

// The places. A new connection has a peer's until it is given another.
const (
	PeerPlace     Place = iota // another process of the cluster, or a replica
	ClientPlace                // one of maxclients
	OverflowPlace              // past maxclients, until it has shown whether it is a peer
	places
)

// Place returns the connection's place.
func (c *Client) Place() Place { return c.place }

// SetPlace moves the connection to another place.
func (c *Client) SetPlace(p Place) {
	if !c.closed {
		c.front.counts[c.place]--
		c.front.counts[p]++
	}
	c.place = p
}

// Count returns the number of connections that have a place.
func (f *Front) Count(p Place) int { return f.counts[p] }
