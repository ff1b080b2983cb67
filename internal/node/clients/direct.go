package clients

// sendDirect is a session's SendDirect. It does nothing unless the gate lets all of the output go now.
func (c *Client) sendDirect(value, end []byte) int {
	s, f := c.Session, c.front
	if len(c.holds) > 0 || c.sent < c.released || c.line != nil || c.Mute != 0 || !f.ReadGate().passes(hold{needs: s.Needs, served: true}) {
		return 0
	}
	n, _ := c.socket.WriteAll(s.Reply.Buf[c.sent:], value, end) // the next write meets the error again
	c.countOutput(n)
	buffered := min(n, c.pending())
	c.sent += buffered
	c.released, c.seen = c.sent, c.sent
	return n - buffered
}
