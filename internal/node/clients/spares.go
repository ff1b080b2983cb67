package clients

import "time"

const (
	largestSpare = 256 << 10
	spareBytes   = 8 << 20 // of all together; a further buffer stays with its client
)

// spares are empty output buffers, which clients borrow from a request until its reply has been sent. So
// there are only as many as one turn needs, they stay in cache, and a new connection need not grow its own.
type spares struct {
	buffers [][]byte
	bytes   int
	used    time.Time
}

// lend passes over clients that get output without asking: they are better off keeping a buffer.
func (f *Front) lend(c *Client) {
	s, out := &f.spares, &c.Session.Reply.Buf
	c.borrows = !c.Trusted && !c.listens() && !f.budget.scarce
	if !c.borrows {
		return
	}
	s.used = f.Now
	if last := len(s.buffers) - 1; last >= 0 && cap(*out) == 0 {
		*out, s.buffers[last] = s.buffers[last], nil
		s.buffers, s.bytes = s.buffers[:last], s.bytes-cap(*out)
	}
}

// takeBack is for a client whose output has all been sent.
func (f *Front) takeBack(c *Client) {
	s, out := &f.spares, &c.Session.Reply.Buf
	if size := cap(*out); c.borrows && size > 0 && size <= largestSpare && s.bytes+size <= spareBytes {
		s.buffers, s.bytes, *out = append(s.buffers, *out), s.bytes+size, nil
	}
	c.borrows = false
}
