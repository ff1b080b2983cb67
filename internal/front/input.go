package front

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/netloop"
	"github.com/slotkv/slotkv/internal/relay"
	"github.com/slotkv/slotkv/pkg/engine"
)

const (
	batchSize  = 64        // requests whose keys are fetched together
	batchInput = 64 << 10  // a batch is executed once its clients have sent more
	readSize   = 256 << 10 // of one read into the shared buffer
	smallInput = 16 << 10  // stashed input up to this size is copied to the shared buffer, so that reads stay in cache
	turnInput  = 1 << 20   // a client that has had this much executed lets the others take a turn
	maxPending = 4 << 20   // a client with more unsent output has no further requests executed
	keptArgs   = 4096

	// strangerBuffer is the input, and the output, at which a client that has yet to authenticate is closed.
	strangerBuffer = 256 << 10
)

// Serve reads the ready sockets and executes their requests.
func (f *Front) Serve(events []netloop.Event) {
	for _, event := range events {
		if int(event.Socket) >= len(f.bySocket) || f.bySocket[event.Socket] == nil {
			continue
		}
		c := f.bySocket[event.Socket]
		if event.Ready&netloop.Writable != 0 {
			c.Touch()
		}
		if event.Ready&netloop.Readable != 0 && !c.ended {
			f.read(c)
		}
		if len(f.batch) >= batchSize*3/4 || f.filled > batchInput {
			f.drain()
		}
	}
	f.drain()
	f.serveRelays()

	resumes := f.resumes
	f.resumes = nil
	for _, c := range resumes {
		if c.resumes = false; c.halt == yielding {
			c.halt = running
			f.parse(c, c.stash, nil)
			f.drain()
		}
	}
}

func (f *Front) read(c *Client) {
	var input []byte
	shared := len(c.stash) <= smallInput
	if shared {
		input = f.shared[f.filled : f.filled : f.filled+len(c.stash)+readSize]
		input = append(input, c.stash...)
	} else {
		if cap(c.stash)-len(c.stash) < batchInput {
			c.stash = slices.Grow(c.stash, max(batchInput, len(c.stash)))
		}
		input = c.stash
	}
	n, err := c.socket.Read(input[len(input):min(cap(input), len(input)+turnInput)])
	if n == 0 {
		f.noInput(c, err)
		return
	}
	input = input[:len(input)+n]
	if shared {
		f.filled += len(input)
	} else {
		c.stash = input
	}
	c.countInput(n)
	f.parse(c, input, nil)
}

// noInput lets a client that has merely stopped sending have its requests answered.
func (f *Front) noInput(c *Client, err error) {
	switch {
	case err == nil:
	case errors.Is(err, io.EOF) && !c.Trusted:
		c.ended = true
		c.want(netloop.Readable, false)
		c.Touch()
	default:
		c.Close()
	}
}

// parse adds the requests of a client's input to the batch. A relay may have parsed the first.
func (f *Front) parse(c *Client, input []byte, parsed []relay.Request) {
	c.input, c.done = input, 0
	f.reading = append(f.reading, c)
	if c.Consume != nil {
		f.execute()
		if !c.closed {
			c.done = c.Consume(input)
		}
		return
	}
	c.parser.MaxBulk = f.config.MaxBulk
	for at := f.batchParsed(c, parsed); c.halt == running && at < len(input); {
		args, size, err := c.parser.Next(input[at:], f.args)
		if size == 0 && err == nil {
			return
		}
		if at += size; len(args) > len(f.args) {
			f.batch = append(f.batch, engine.Request{Session: c.Session, Args: args[len(f.args):], Frame: input[at-size : at]})
			f.args, f.ends = args, append(f.ends, at)
			if len(f.batch) < batchSize && !c.parser.Stranger { // AUTH lifts the limits for the very next request
				continue
			}
		}
		switch f.execute(); {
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
	f.batch, f.ends, f.args = f.batch[:0], f.ends[:0], f.args[:0]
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
		if s.Reply.Rewind(mark); c.Mute > 0 {
			c.Mute--
		}
	}
	s.Reply.Buf, s.Pushes, f.pushes.Buf = append(s.Reply.Buf, f.pushes.Buf...), nil, nil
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
	case own && len(rest) > smallInput:
		c.stash = rest
	case len(c.input) > turnInput || cap(c.stash) > turnInput:
		c.stash = bytes.Clone(rest)
	default:
		c.stash = append(c.stash[:0], rest...)
	}
	if c.input = nil; c.halt != running {
		c.parser.Reset() // it may have run ahead
	}
	if int64(len(c.stash)) > f.config.QueryBufferLimit && !c.Trusted || len(c.stash) > strangerBuffer && c.Stranger() {
		f.log.Warn("closed a client that is over client-query-buffer-limit", "client", c.Addr)
		f.Stats.OverInputLimit++
		c.Close()
	}
}
