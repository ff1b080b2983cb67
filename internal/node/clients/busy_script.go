package clients

import (
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients/iothread"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A BusyRule is what the host says of a request that comes while a script is busy.
type BusyRule uint8

// The rules.
const (
	AsDeclared BusyRule = iota // it runs if its command is AllowBusy, and otherwise gets BUSY
	Runs
	Postponed // until the script ends
)

// ServeBusy answers clients from within a busy script, and so from within Serve. It leaves alone the
// poller, the batch and the shared buffer, which Serve is still using, and tries each socket instead.
//
// Peers wait until the script ends, as does any client to which it has sent something.
func (srv *Server) ServeBusy(gate replication.Gate, rule func(args [][]byte) BusyRule) {
	srv.setAside()
	srv.keepDeliveries(srv.delivered)
	srv.delivered = nil
	for _, r := range srv.threads {
		if p := r.Next(); p != nil {
			srv.keepDeliveries(p.Deliveries)
			r.GiveBack(p)
		}
	}
	gate, srv.gate = srv.gate, gate
	for _, c := range srv.bySocket {
		if c != nil && c.servedWhileBusy() {
			srv.serveBusy(c, rule)
		}
	}
	srv.gate = gate // by which Flush knows whom it has yet to look at
	for _, r := range srv.threads {
		r.Flush()
	}
}

func (c *Client) servedWhileBusy() bool {
	return c.Peer == nil && !c.Trusted && c.Consume == nil && !c.corked && !c.Session.InUnit()
}

// setAside takes clients out of the batch that the script is part of. Serve skips their requests
// there, since they are no longer running, and later goes on with what is left in their query buffers.
func (srv *Server) setAside() {
	srv.reading = slices.DeleteFunc(srv.reading, func(c *Client) bool {
		if !c.servedWhileBusy() {
			c.input = slices.Clip(c.input) // so that keep does not write into what follows it
			return false
		}
		srv.resumeLater(c)
		srv.keepRest(c)
		c.Touch()
		return true
	})
}

func (srv *Server) resumeLater(c *Client) {
	if c.halt == running {
		srv.resume(c)
	}
}

func (srv *Server) keepDeliveries(deliveries []iothread.Delivery) {
	for _, d := range deliveries {
		if c := d.Conn.Owner.(*Client); !c.closed {
			srv.keep(c, d.Input, d.Err)
		}
	}
}

// keep adds what has been read to a client's input.
func (srv *Server) keep(c *Client, input []byte, err error) {
	if len(input) == 0 {
		c.Touch()
		srv.noInput(c, err)
		return
	}
	c.countInput(len(input))
	kept := &c.queryBuf
	if c.input != nil {
		kept = &c.input
	}
	*kept = append(*kept, input...)
	if int64(len(*kept)) > srv.config.QueryBufferLimit {
		srv.Stats.OverInputLimit++
		c.Close()
	}
	srv.resumeLater(c)
}

func (srv *Server) serveBusy(c *Client, rule func([][]byte) BusyRule) {
	if c.threaded == nil && !c.ended && (c.halt == running || c.halt == yielding) {
		size := c.conn.Room(smallInput)
		srv.busyRoom = slices.Grow(srv.busyRoom, size)
		room := srv.busyRoom[:size]
		n, err := c.conn.Read(room)
		srv.keep(c, room[:n], err)
	}
	for c.halt == yielding && c.Mute == 0 && c.pending() <= maxPending && len(c.queryBuf) > 0 && srv.executeBusy(c, rule) {
	}
	if c.closed || c.Session.InUnit() {
		return
	}
	srv.release(c)
	srv.send(c)
	if c.ended && len(c.queryBuf) == 0 && c.pending() == 0 {
		c.Close()
	}
}

// executeBusy reports whether it has answered the first request in a client's query buffer.
func (srv *Server) executeBusy(c *Client, rule func([][]byte) BusyRule) bool {
	args, size, err := c.parser.Next(c.queryBuf, nil)
	verdict := AsDeclared
	if len(args) > 0 && err == nil && size > 0 {
		verdict = rule(srv.engine.UnderOwnName(c.Session, args))
	}
	switch {
	case err != nil:
		c.Session.Reply.Error(err.Error())
		c.Finish()
		return false
	case size == 0 || len(args) > 0 && (verdict == Postponed || isHTTP(args[0])):
		return false
	case len(args) > 0:
		srv.engine.ExecuteBusy(&engine.Request{Session: c.Session, Args: args}, verdict == Runs)
	}
	c.queryBuf = c.queryBuf[size:]
	return true
}
