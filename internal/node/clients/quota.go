package clients

// A Quota is the limit that a connection counts against.
type Quota uint8

// The quotas. A new connection counts as a peer until it is given another.
const (
	PeerQuota     Quota = iota // another process of the cluster, or a replica
	ClientQuota                // one of maxclients
	OverflowQuota              // past maxclients, until it has shown whether it is a peer
	quotas
)

// Quota returns the connection's quota.
func (c *Client) Quota() Quota { return c.quota }

// SetQuota moves the connection to another quota.
func (c *Client) SetQuota(p Quota) {
	if !c.closed {
		c.server.counts[c.quota]--
		c.server.counts[p]++
	}
	c.quota = p
}

// Count returns the number of connections that count against a quota.
func (srv *Server) Count(p Quota) int { return srv.counts[p] }
