package front

import (
	"errors"
	"io"
	"slices"

	"github.com/slotkv/slotkv/internal/netloop"
)

// The ready sockets are read together, each into its own part of the shared buffer. That part has room for
// twice what the client sent last, or for readSize if it has filled the last one.
const (
	leastRead  = 2 << 10
	readSize   = 256 << 10
	batchInput = 128 << 10 // no further socket joins those that have been given this much
	smallInput = 16 << 10  // stashed input up to this size is copied to the shared buffer, so that reads stay in cache
	stashRead  = 64 << 10  // the least room for a read straight into a larger stash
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
			f.makeRoom(c)
		}
		if len(f.reads.clients) == netloop.BatchSize || f.filled > batchInput {
			f.read()
		}
	}
	f.read()
	f.serveRelays()

	resumes := f.resumes
	f.resumes = nil
	for _, c := range resumes {
		if c.resumes = false; c.halt == yielding {
			c.halt = running
			f.take(c, c.stash)
			f.parse(c, nil)
			f.drain()
		}
	}
}

// makeRoom adds a client to the next read. Its input starts as its stash, and has the room behind that.
func (f *Front) makeRoom(c *Client) {
	input := c.stash
	if len(input) <= smallInput {
		end := f.filled + len(input) + max(c.expect, leastRead)
		input, f.filled = append(f.shared[f.filled:f.filled:end], input...), end
	} else if cap(input)-len(input) < stashRead {
		c.stash = slices.Grow(input, max(stashRead, len(input)))
		input = c.stash
	}
	f.take(c, input)
	f.reads.add(c, input[len(input):min(cap(input), len(input)+turnInput)])
}

// read gives every client its input before it runs any command, since a busy script sets all of that aside.
func (f *Front) read() {
	r := &f.reads
	f.sockets.Read(r.transfers)
	for i, c := range r.clients {
		t := &r.transfers[i]
		if t.N == 0 {
			f.noInput(c, t.Err)
			continue
		}
		c.countInput(t.N)
		if c.expect = min(2*t.N, readSize); t.N == len(t.Buf) {
			c.expect = readSize
		}
		if c.input = c.input[:len(c.input)+t.N]; len(c.stash) > smallInput {
			c.stash = c.input
		}
	}
	for i, c := range r.clients {
		if r.transfers[i].N > 0 && c.input != nil {
			f.parse(c, nil)
		}
	}
	r.reset()
	f.drain()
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
