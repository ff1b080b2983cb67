package clients

import (
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients/iothread"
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
func (f *Front) ServeBusy(gate Gate, rule func(args [][]byte) BusyRule) {
	f.setAside()
	f.keepDeliveries(f.delivered)
	f.delivered = nil
	for _, r := range f.relays {
		if p := r.Next(); p != nil {
			f.keepDeliveries(p.Deliveries)
			r.GiveBack(p)
		}
	}
	gate, f.gate = f.gate, gate
	for _, c := range f.bySocket {
		if c != nil && c.hearsBusy() {
			f.serveBusy(c, rule)
		}
	}
	f.gate = gate // by which Flush knows whom it has yet to look at
	for _, r := range f.relays {
		r.Flush()
	}
}

func (c *Client) hearsBusy() bool {
	return c.Peer == nil && !c.Trusted && c.Consume == nil && !c.corked && !c.Session.InUnit()
}

// setAside takes clients out of the batch that the script is part of. Serve skips their requests
// there, since they are no longer running, and later goes on with what is left in their stashes.
func (f *Front) setAside() {
	f.reading = slices.DeleteFunc(f.reading, func(c *Client) bool {
		if !c.hearsBusy() {
			c.input = slices.Clip(c.input) // so that keep does not write into what follows it
			return false
		}
		f.resumeLater(c)
		f.stash(c)
		c.Touch()
		return true
	})
}

func (f *Front) resumeLater(c *Client) {
	if c.halt == running {
		f.resume(c)
	}
}

func (f *Front) keepDeliveries(deliveries []iothread.Delivery) {
	for _, d := range deliveries {
		if c := d.Line.Owner.(*Client); !c.closed {
			f.keep(c, d.Input, d.Err)
		}
	}
}

// keep adds what has been read to a client's input.
func (f *Front) keep(c *Client, input []byte, err error) {
	if len(input) == 0 {
		c.Touch()
		f.noInput(c, err)
		return
	}
	c.countInput(len(input))
	kept := &c.stash
	if c.input != nil {
		kept = &c.input
	}
	*kept = append(*kept, input...)
	if int64(len(*kept)) > f.config.QueryBufferLimit {
		f.Stats.OverInputLimit++
		c.Close()
	}
	f.resumeLater(c)
}

func (f *Front) serveBusy(c *Client, rule func([][]byte) BusyRule) {
	if c.line == nil && !c.ended && (c.halt == running || c.halt == yielding) {
		var room [smallInput]byte
		n, err := c.socket.Read(room[:])
		f.keep(c, room[:n], err)
	}
	for c.halt == yielding && c.Mute == 0 && c.pending() <= maxPending && len(c.stash) > 0 && f.executeBusy(c, rule) {
	}
	if c.closed || c.Session.InUnit() {
		return
	}
	f.release(c)
	f.send(c)
	if c.ended && len(c.stash) == 0 && c.pending() == 0 {
		c.Close()
	}
}

// executeBusy reports whether it has answered the first request in a client's stash.
func (f *Front) executeBusy(c *Client, rule func([][]byte) BusyRule) bool {
	args, size, err := c.parser.Next(c.stash, nil)
	switch {
	case err != nil:
		c.Session.Reply.Error(err.Error())
		c.Finish()
		return false
	case size == 0 || len(args) > 0 && (rule(args) == Postponed || isHTTP(args[0])):
		return false
	case len(args) > 0:
		f.engine.ExecuteBusy(&engine.Request{Session: c.Session, Args: args}, rule(args) == Runs)
	}
	c.stash = c.stash[size:]
	return true
}
