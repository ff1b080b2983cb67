package clients

import (
	"bytes"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients/iothread"
	"github.com/slotkv/slotkv/internal/platform/bulk"
)

const (
	batchSize  = 64       // requests whose keys are fetched together
	turnInput  = 1 << 20  // a client that has had this much executed lets the others take a turn
	maxPending = 4 << 20  // a client with more unsent output has no further requests executed
	heldInput  = 64 << 10 // a held client with this much input is not read
	batchArgs  = 2048     // a batch with this many arguments takes no more requests
	keptArgs   = 32 << 10 // room for arguments beyond this is given back after each batch

	// unauthenticatedBuffer is the input, and the output, at which a client that has yet to authenticate is closed.
	unauthenticatedBuffer = 256 << 10
)

// take makes input the client's, until the next drain.
func (srv *Server) take(c *Client, input []byte) {
	c.input, c.done = input, 0
	srv.reading = append(srv.reading, c)
	srv.lend(c)
}

// parse adds the requests of a client's input to the batch. An I/O thread may have parsed the first.
func (srv *Server) parse(c *Client, parsed []iothread.Request) {
	input := c.input
	if c.Consume != nil {
		srv.execute()
		if !c.closed && c.halt != held {
			c.done = c.Consume(input)
		}
		return
	}
	c.parser.MaxBulk = srv.config.MaxBulk
	large := cap(input) > bulk.Large
	for at := srv.batchParsed(c, parsed); c.halt == running && at < len(input); {
		args, size, err := c.parser.Next(input[at:], srv.args)
		if size == 0 && err == nil {
			return
		}
		at += size
		if len(args) > len(srv.args) {
			srv.addToBatch(c, args[len(srv.args):], input[at-size:at], at)
			srv.args = args
			srv.large = srv.large || large
			if len(srv.batch) < batchSize && len(args) < batchArgs && !c.parser.Unauthenticated { // AUTH lifts the limits for the very next request
				continue
			}
		}
		srv.execute()
		switch {
		case c.halt != running:
		case err != nil:
			c.Session.Reply.Error(err.Error())
			c.Finish()
		case at > turnInput:
			c.done = at
			srv.resume(c)
		default:
			c.done = at
		}
	}
}

// addToBatch adds a request that ends at a place of its client's input. It fills the request in where
// it is to be: copying one that has just been written would stall the processor.
func (srv *Server) addToBatch(c *Client, args [][]byte, frame []byte, end int) {
	srv.batch = append(srv.batch, engine.Request{})
	r := &srv.batch[len(srv.batch)-1]
	r.Session = c.Session
	r.Args = args
	r.Frame = frame
	srv.ends = append(srv.ends, end)
}

func (srv *Server) execute() {
	if len(srv.batch) == 0 {
		return
	}
	srv.engine.SetTime(time.Now())
	srv.engine.Prepare(srv.batch)
	for i := range srv.batch {
		request := &srv.batch[i]
		if c := Of(request.Session); c.halt == running && srv.run(c, request) {
			c.done = srv.ends[i]
		}
		if srv.engine.TimeIsStale() {
			srv.engine.SetTime(time.Now())
		}
	}
	if srv.large { // or they would keep a large buffer alive
		clear(srv.batch)
		clear(srv.args)
	}
	srv.batch = srv.batch[:0]
	srv.ends = srv.ends[:0]
	srv.args = srv.args[:0]
	srv.large = false
	if cap(srv.args) > keptArgs {
		srv.args = nil
		clear(srv.batch[:cap(srv.batch)])
	}
}

// run reports whether the request was executed.
func (srv *Server) run(c *Client, request *engine.Request) bool {
	if request.Frame[0] != '*' && isHTTP(request.Args[0]) {
		srv.log.Warn("closed a connection that spoke HTTP, as a web page attacking this port would", "client", c.Addr)
		c.Close()
		return false
	}
	if muted := c.Mute != 0; muted && !srv.executeMuted(c, request) || !muted && !srv.engine.Execute(request) {
		c.halt = held
		srv.held = append(srv.held, c)
		if !c.wasHeld {
			c.wasHeld, c.heldSince = true, srv.Now
		}
		return false
	}
	c.wasHeld = false
	c.Commands++
	if c.halt == running {
		if c.Session.Blocked() {
			c.halt = blocked
		} else if c.pending() > scarcePending && !c.Trusted {
			srv.throttle(c)
		}
	}
	return true
}

// executeMuted drops a request's reply, but not the messages and invalidations that come with it.
func (srv *Server) executeMuted(c *Client, request *engine.Request) bool {
	s := c.Session
	mark := s.Reply.Mark()
	s.Pushes = &srv.pushes
	executed := srv.engine.Execute(request)
	if executed && c.Mute != 0 {
		s.Reply.Rewind(mark)
		if c.Mute > 0 {
			c.Mute--
		}
	}
	s.Reply.Raw(srv.pushes.Buf)
	s.Pushes, srv.pushes = nil, resp.Writer{}
	return executed
}

func isHTTP(name []byte) bool {
	return bytes.EqualFold(name, []byte("post")) || bytes.EqualFold(name, []byte("host:"))
}

// drain executes the batch and frees the shared buffer.
func (srv *Server) drain() {
	srv.execute()
	for _, c := range srv.reading {
		srv.keepRest(c)
		srv.charge(c)
		c.Touch()
	}
	srv.reading, srv.filled = srv.reading[:0], 0
}

// keepRest keeps the input that has not been executed.
func (srv *Server) keepRest(c *Client) {
	rest := c.input[c.done:]
	switch own := len(c.queryBuf) > 0 && &c.queryBuf[0] == &c.input[0]; {
	case c.halt == closing:
		c.queryBuf = nil
	case own && len(rest) > smallInput && (c.done <= bulk.Large || len(rest) > c.done): // or it would keep a large buffer alive
		c.queryBuf = rest
	case len(c.input) > turnInput || cap(c.queryBuf) > turnInput:
		c.queryBuf = bulk.Append(nil, rest)
	default:
		c.queryBuf = append(c.queryBuf[:0], rest...)
	}
	c.input = nil
	if c.halt != running {
		c.parser.Reset() // it may have run ahead
	}
	c.pauseReading(c.halt == held && len(c.queryBuf) >= heldInput)
	if int64(len(c.queryBuf)) > srv.config.QueryBufferLimit && !c.Trusted || len(c.queryBuf) > unauthenticatedBuffer && c.Unauthenticated() {
		srv.log.Warn("closed a client that is over client-query-buffer-limit", "client", c.Addr)
		srv.Stats.OverInputLimit++
		c.Close()
	}
}
