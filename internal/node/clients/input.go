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
	keptArgs   = 4096

	// unauthenticatedBuffer is the input, and the output, at which a client that has yet to authenticate is closed.
	unauthenticatedBuffer = 256 << 10
)

// take makes input the client's, until the next drain.
func (f *Front) take(c *Client, input []byte) {
	c.input, c.done = input, 0
	f.reading = append(f.reading, c)
	f.lend(c)
}

// parse adds the requests of a client's input to the batch. A relay may have parsed the first.
func (f *Front) parse(c *Client, parsed []iothread.Request) {
	input := c.input
	if c.Consume != nil {
		f.execute()
		if !c.closed && c.halt != held {
			c.done = c.Consume(input)
		}
		return
	}
	c.parser.MaxBulk = f.config.MaxBulk
	large := cap(input) > bulk.Large
	for at := f.batchParsed(c, parsed); c.halt == running && at < len(input); {
		args, size, err := c.parser.Next(input[at:], f.args)
		if size == 0 && err == nil {
			return
		}
		at += size
		if len(args) > len(f.args) {
			f.batch = append(f.batch, engine.Request{Session: c.Session, Args: args[len(f.args):], Frame: input[at-size : at]})
			f.args, f.ends, f.large = args, append(f.ends, at), f.large || large
			if len(f.batch) < batchSize && !c.parser.Unauthenticated { // AUTH lifts the limits for the very next request
				continue
			}
		}
		f.execute()
		switch {
		case c.halt != running:
		case err != nil:
			c.Session.Reply.Error(err.Error())
			c.Finish()
		case at > turnInput:
			c.done = at
			f.resume(c)
		default:
			c.done = at
		}
	}
}

func (f *Front) execute() {
	if len(f.batch) == 0 {
		return
	}
	f.engine.SetTime(time.Now())
	f.engine.Prepare(f.batch)
	for i := range f.batch {
		request := &f.batch[i]
		if c := Of(request.Session); c.halt == running && f.run(c, request) {
			c.done = f.ends[i]
		}
	}
	if f.large { // or they would keep a large buffer alive
		clear(f.batch)
		clear(f.args)
	}
	f.batch, f.ends, f.args, f.large = f.batch[:0], f.ends[:0], f.args[:0], false
	if cap(f.args) > keptArgs {
		f.args = nil
		clear(f.batch[:cap(f.batch)])
	}
}

// run reports whether the request was executed.
func (f *Front) run(c *Client, request *engine.Request) bool {
	if request.Frame[0] != '*' && isHTTP(request.Args[0]) {
		f.log.Warn("closed a connection that spoke HTTP, as a web page attacking this port would", "client", c.Addr)
		c.Close()
		return false
	}
	if muted := c.Mute != 0; muted && !f.executeMuted(c, request) || !muted && !f.engine.Execute(request) {
		c.halt, f.held = held, append(f.held, c)
		if !c.wasHeld {
			c.wasHeld, c.heldSince = true, f.Now
		}
		return false
	}
	c.wasHeld = false
	c.Commands++
	if c.halt == running {
		if c.Session.Blocked() {
			c.halt = blocked
		} else if c.pending() > scarcePending && !c.Trusted {
			f.throttle(c)
		}
	}
	return true
}

// executeMuted drops a request's reply, but not the messages and invalidations that come with it.
func (f *Front) executeMuted(c *Client, request *engine.Request) bool {
	s := c.Session
	mark := s.Reply.Mark()
	s.Pushes = &f.pushes
	executed := f.engine.Execute(request)
	if executed && c.Mute != 0 {
		s.Reply.Rewind(mark)
		if c.Mute > 0 {
			c.Mute--
		}
	}
	s.Reply.Raw(f.pushes.Buf)
	s.Pushes, f.pushes = nil, resp.Writer{}
	return executed
}

func isHTTP(name []byte) bool {
	return bytes.EqualFold(name, []byte("post")) || bytes.EqualFold(name, []byte("host:"))
}

// drain executes the batch and frees the shared buffer.
func (f *Front) drain() {
	f.execute()
	for _, c := range f.reading {
		f.stash(c)
		f.charge(c)
		c.Touch()
	}
	f.reading, f.filled = f.reading[:0], 0
}

// stash keeps the input that has not been executed.
func (f *Front) stash(c *Client) {
	rest := c.input[c.done:]
	switch own := len(c.stash) > 0 && &c.stash[0] == &c.input[0]; {
	case c.halt == closing:
		c.stash = nil
	case own && len(rest) > smallInput && (c.done <= bulk.Large || len(rest) > c.done): // or it would keep a large buffer alive
		c.stash = rest
	case len(c.input) > turnInput || cap(c.stash) > turnInput:
		c.stash = bulk.Append(nil, rest)
	default:
		c.stash = append(c.stash[:0], rest...)
	}
	c.input = nil
	if c.halt != running {
		c.parser.Reset() // it may have run ahead
	}
	c.setDeaf(c.halt == held && len(c.stash) >= heldInput)
	if int64(len(c.stash)) > f.config.QueryBufferLimit && !c.Trusted || len(c.stash) > unauthenticatedBuffer && c.Unauthenticated() {
		f.log.Warn("closed a client that is over client-query-buffer-limit", "client", c.Addr)
		f.Stats.OverInputLimit++
		c.Close()
	}
}
