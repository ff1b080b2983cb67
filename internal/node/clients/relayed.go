package clients

import (
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients/iothread"
)

// StartRelays has other threads read, parse and write for the clients that use data. Peers stay on
// the loop: replies wait for their round trips, which a hop between threads would lengthen.
func (f *Front) StartRelays(count int, wakeLoop func()) error {
	for range count {
		r, err := iothread.Start(wakeLoop)
		if err != nil {
			return err
		}
		f.relays = append(f.relays, r)
	}
	return nil
}

// delegate moves a client to a relay, for good.
func (f *Front) delegate(c *Client) {
	if c.Peer == nil && !c.Trusted && !c.ended && !c.deaf && c.watch(0) {
		f.lastRelay = (f.lastRelay + 1) % len(f.relays)
		c.line = f.relays[f.lastRelay].Add(c.socket, c)
	}
}

func (f *Front) serveRelays() {
	for _, r := range f.relays {
		if p := r.Next(); p != nil {
			f.delivered = p.Deliveries
			f.receiveAll()
			r.GiveBack(p)
		}
	}
}

func (f *Front) receiveAll() {
	for len(f.delivered) > 0 {
		d := &f.delivered[0]
		f.delivered = f.delivered[1:]
		if c := d.Line.Owner.(*Client); !c.closed {
			f.receive(c, d)
		}
	}
	f.drain()
}

func (f *Front) receive(c *Client, d *iothread.Delivery) {
	if len(d.Input) == 0 {
		c.Touch()
		f.noInput(c, d.Err)
		return
	}
	c.countInput(len(d.Input))
	if len(c.stash) > 0 {
		c.growStash(len(d.Input))
		c.stash = append(c.stash, d.Input...)
		f.take(c, c.stash)
		f.parse(c, nil)
	} else {
		f.take(c, d.Input)
		f.parse(c, d.Requests)
	}
}

// batchParsed adds requests that a relay has parsed to the batch, and returns where they end in the input.
func (f *Front) batchParsed(c *Client, parsed []iothread.Request) (at int) {
	for _, r := range parsed {
		if c.halt != running {
			break
		}
		f.batch = append(f.batch, engine.Request{Session: c.Session, Args: r.Args, Frame: c.input[at:r.End]})
		at, f.ends = r.End, append(f.ends, r.End)
		if len(f.batch) >= batchSize {
			f.execute()
		}
	}
	return at
}
