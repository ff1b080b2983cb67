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
	readSize     = 256 << 10 // of one part, at most
	batchInput   = 128 << 10 // no further socket joins those that have been given this much
	smallInput   = 16 << 10  // buffered input up to this size is copied to the shared buffer, so that reads stay in cache
	queryBufRead = 64 << 10  // the least room for a read straight into a larger query buffer
)

// Serve reads the ready sockets and executes their requests.
func (srv *Server) Serve(events []netpoll.Event) {
	for _, event := range events {
		if int(event.Socket) >= len(srv.bySocket) || srv.bySocket[event.Socket] == nil {
			continue
		}
		c := srv.bySocket[event.Socket]
		if event.Ready&netpoll.Writable != 0 {
			c.Touch()
		}
		if event.Ready&netpoll.Readable != 0 && !c.ended {
			srv.makeRoom(c)
		}
		if srv.reads.Full() || srv.filled > batchInput {
			srv.read()
		}
	}
	srv.read()
	srv.serveIOThreads()

	resumes := srv.resumes
	srv.resumes = nil
	for _, c := range resumes {
		c.resumes = false
		if c.halt == yielding {
			c.halt = running
			srv.take(c, c.queryBuf)
			srv.parse(c, nil)
			srv.drain()
		}
	}
}

// makeRoom adds a client to the next read. Its input starts as its query buffer, and has the room behind that.
func (srv *Server) makeRoom(c *Client) {
	input := c.queryBuf
	if len(input) <= smallInput {
		end := srv.filled + len(input) + c.conn.Room(c.room)
		input = append(srv.shared[srv.filled:srv.filled:end], input...)
		srv.filled = end
	} else {
		c.growQueryBuf(queryBufRead)
		input = c.queryBuf
	}
	srv.take(c, input)
	srv.reads.Add(c, c.conn, input[len(input):min(cap(input), len(input)+turnInput)])
}

// growQueryBuf makes room for more input. It doubles the query buffer, but goes straight to the end of an argument
// once an eighth of that has come. So a large value is copied little, and a mere announcement takes nothing.
// It adds at least a quarter, or each of many large arguments would copy all before it.
func (c *Client) growQueryBuf(room int) {
	size := len(c.queryBuf)
	if cap(c.queryBuf)-size >= room {
		return
	}
	if rest := resp.Awaited(c.queryBuf) - size; rest > turnInput && rest <= 7*size {
		c.queryBuf = bulk.Grow(c.queryBuf, max(rest+max(room, queryBufRead), size/4))
	} else {
		c.queryBuf = bulk.Grow(c.queryBuf, max(room, size))
	}
}

// read gives every client its input before it runs any command, since a busy script sets all of that aside.
func (srv *Server) read() {
	r := &srv.reads
	srv.poller.Read(r.Ops)
	for i, c := range r.Owners {
		t := &r.Ops[i]
		if t.N == 0 {
			srv.noInput(c, t.Err)
			continue
		}
		c.countInput(t.N)
		c.room = t.NextRoom(readSize)
		c.input = c.input[:len(c.input)+t.N]
		if len(c.queryBuf) > smallInput {
			c.queryBuf = c.input
		}
	}
	for i, c := range r.Owners {
		if r.Ops[i].N > 0 && c.input != nil {
			srv.parse(c, nil)
		}
	}
	r.Reset()
	srv.drain()
}

// noInput lets a client that has merely stopped sending have its requests answered.
func (srv *Server) noInput(c *Client, err error) {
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
