package iothread

import (
	"errors"
	"io"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

const (
	readSize  = 64 << 10
	batchSize = 8 * readSize
	// maxBatches batches may be with the loop at once. Then the thread stops reading, so the senders wait.
	maxBatches = 4
)

// A Delivery is news of one connection: input, an error, or with neither, room to write.
type Delivery struct {
	Conn  *Conn
	Input []byte
	// Requests are the first of Input, if that begins where a request does. Only the loop knows whether it does.
	Requests []Request
	// Err is io.EOF if the peer has merely stopped sending.
	Err error
}

// A Request is one that has been parsed.
type Request struct {
	Args [][]byte
	End  int // in the Input
}

// A Batch holds deliveries, of which at most one for each connection has input.
type Batch struct {
	Deliveries []Delivery

	input    []byte
	args     [][]byte
	requests []Request
}

func (p *Batch) full() bool { return cap(p.input)-len(p.input) < readSize }

func (p *Batch) reset() {
	clear(p.Deliveries)
	*p = Batch{p.Deliveries[:0], p.input[:0], p.args[:0], p.requests[:0]}
}

// reserve returns the room for a read. The Batch must not be full.
func (p *Batch) reserve(size int) []byte {
	p.input = p.input[:len(p.input)+size]
	return p.input[len(p.input)-size:]
}

// add takes the results of a read.
func (p *Batch) add(c *Conn, op *netpoll.Op) {
	switch {
	case op.N > 0:
		c.room = op.NextRoom(readSize)
		p.Deliveries = append(p.Deliveries, Delivery{Conn: c, Input: op.Buf[:op.N:op.N], Requests: p.parse(op.Buf[:op.N])})
	case errors.Is(op.Err, io.EOF):
		c.watch(netpoll.Readable, false)
		p.Deliveries = append(p.Deliveries, Delivery{Conn: c, Err: op.Err})
	case op.Err != nil:
		c.fail(op.Err)
	}
}

// parse stops at anything but a whole array with arguments. The loop's own parser takes it from there.
func (p *Batch) parse(input []byte) []Request {
	var parser resp.Parser
	first := len(p.requests)
	for at := 0; at < len(input) && input[at] == '*'; {
		args, size, _ := parser.Next(input[at:], p.args)
		if len(args) == len(p.args) {
			break
		}
		at += size
		p.requests = append(p.requests, Request{args[len(p.args):len(args):len(args)], at})
		p.args = args
	}
	return p.requests[first:]
}
