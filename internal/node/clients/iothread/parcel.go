package iothread

import (
	"errors"
	"io"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

const (
	readSize   = 64 << 10
	parcelSize = 8 * readSize
	// parcels may be with the loop at once. Then the relay stops reading, so the senders wait.
	parcels = 4
)

// A Delivery is news of one line: input, an error, or with neither, room to write.
type Delivery struct {
	Line  *Line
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

// A Parcel holds deliveries, of which at most one for each line has input.
type Parcel struct {
	Deliveries []Delivery

	input    []byte
	args     [][]byte
	requests []Request
}

func (p *Parcel) full() bool { return cap(p.input)-len(p.input) < readSize }

func (p *Parcel) reset() {
	clear(p.Deliveries)
	*p = Parcel{p.Deliveries[:0], p.input[:0], p.args[:0], p.requests[:0]}
}

// reserve returns the room for a read. The Parcel must not be full.
func (p *Parcel) reserve(size int) []byte {
	p.input = p.input[:len(p.input)+size]
	return p.input[len(p.input)-size:]
}

// add takes the results of a read.
func (p *Parcel) add(l *Line, t *netpoll.Op) {
	switch {
	case t.N > 0:
		l.room = t.NextRoom(readSize)
		p.Deliveries = append(p.Deliveries, Delivery{Line: l, Input: t.Buf[:t.N:t.N], Requests: p.parse(t.Buf[:t.N])})
	case errors.Is(t.Err, io.EOF):
		l.watch(netpoll.Readable, false)
		p.Deliveries = append(p.Deliveries, Delivery{Line: l, Err: t.Err})
	case t.Err != nil:
		l.fail(t.Err)
	}
}

// parse stops at anything but a whole array with arguments. The loop's own parser takes it from there.
func (p *Parcel) parse(input []byte) []Request {
	var parser resp.Parser
	first := len(p.requests)
	for at := 0; at < len(input) && input[at] == '*'; {
		args, size, _ := parser.Next(input[at:], p.args)
		if len(args) == len(p.args) {
			break
		}
		at += size
		p.requests, p.args = append(p.requests, Request{args[len(p.args):len(args):len(args)], at}), args
	}
	return p.requests[first:]
}
