package clients

import (
	"errors"
	"io"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

// The ready sockets are read together, each into its own part of the shared buffer.
const (
	readSize   = 256 << 10 // of one part, at most
	batchInput = 128 << 10 // no further socket joins those that have been given this much
	smallInput = 16 << 10  // stashed input up to this size is copied to the shared buffer, so that reads stay in cache
	stashRead  = 64 << 10  // the least room for a read straight into a larger stash
)

// Serve reads the ready sockets and executes their requests.
func (f *Front) Serve(events []netpoll.Event) {
	for _, event := range events {
		if int(event.Socket) >= len(f.bySocket) || f.bySocket[event.Socket] == nil {
			continue
		}
		c := f.bySocket[event.Socket]
		if event.Ready&netpoll.Writable != 0 {
			c.Touch()
		}
		if event.Ready&netpoll.Readable != 0 && !c.ended {
			f.makeRoom(c)
		}
		if f.reads.Full() || f.filled > batchInput {
			f.read()
		}
	}
	f.read()
	f.serveRelays()

	resumes := f.resumes
	f.resumes = nil
	for _, c := range resumes {
		c.resumes = false
		if c.halt == yielding {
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
		end := f.filled + len(input) + c.room
		input, f.filled = append(f.shared[f.filled:f.filled:end], input...), end
	} else {
		c.growStash(stashRead)
		input = c.stash
	}
	f.take(c, input)
	f.reads.Add(c, c.socket, input[len(input):min(cap(input), len(input)+turnInput)])
}

// growStash makes room for more input. It doubles the stash, but goes straight to the end of an argument
// once an eighth of that has come. So a large value is copied little, and a mere announcement takes nothing.
// It adds at least a quarter, or each of many large arguments would copy all before it.
func (c *Client) growStash(room int) {
	size := len(c.stash)
	if cap(c.stash)-size >= room {
		return
	}
	if rest := resp.Awaited(c.stash) - size; rest > turnInput && rest <= 7*size {
		c.stash = bulk.Grow(c.stash, max(rest+max(room, stashRead), size/4))
	} else {
		c.stash = bulk.Grow(c.stash, max(room, size))
	}
}

// read gives every client its input before it runs any command, since a busy script sets all of that aside.
func (f *Front) read() {
	r := &f.reads
	f.poller.Read(r.Ops)
	for i, c := range r.Owners {
		t := &r.Ops[i]
		if t.N == 0 {
			f.noInput(c, t.Err)
			continue
		}
		c.countInput(t.N)
		c.room = t.NextRoom(readSize)
		c.input = c.input[:len(c.input)+t.N]
		if len(c.stash) > smallInput {
			c.stash = c.input
		}
	}
	for i, c := range r.Owners {
		if r.Ops[i].N > 0 && c.input != nil {
			f.parse(c, nil)
		}
	}
	r.Reset()
	f.drain()
}

// noInput lets a client that has merely stopped sending have its requests answered.
func (f *Front) noInput(c *Client, err error) {
	switch {
	case err == nil:
	case errors.Is(err, io.EOF) && !c.Trusted:
		c.ended = true
		c.want(netpoll.Readable, false)
		c.Touch()
	default:
		c.Close()
	}
}
