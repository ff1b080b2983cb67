package clients

import (
	"github.com/slotkv/slotkv/internal/node/clients/iothread"
)

// StartIOThreads has other threads read, parse and write for the clients that use data. Peers stay on
// the loop: replies wait for their round trips, which a hop between threads would lengthen.
func (srv *Server) StartIOThreads(count int) error {
	for range count {
		r, err := iothread.Start(srv.mailbox.Wake)
		if err != nil {
			return err
		}
		srv.threads = append(srv.threads, r)
	}
	return nil
}

// delegate moves a client to an I/O thread, for good.
func (srv *Server) delegate(c *Client) {
	if c.Peer == nil && !c.Trusted && !c.ended && !c.readPaused && c.watch(0) {
		srv.lastThread = (srv.lastThread + 1) % len(srv.threads)
		c.threaded = srv.threads[srv.lastThread].Add(c.conn, c)
	}
}

func (srv *Server) serveIOThreads() {
	for _, r := range srv.threads {
		if p := r.Next(); p != nil {
			srv.delivered = p.Deliveries
			srv.receiveAll()
			r.GiveBack(p)
		}
	}
}

func (srv *Server) receiveAll() {
	for len(srv.delivered) > 0 {
		d := &srv.delivered[0]
		srv.delivered = srv.delivered[1:]
		if c := d.Conn.Owner.(*Client); !c.closed {
			srv.receive(c, d)
		}
	}
	srv.drain()
}

func (srv *Server) receive(c *Client, d *iothread.Delivery) {
	if len(d.Input) == 0 {
		c.Touch()
		srv.noInput(c, d.Err)
		return
	}
	c.countInput(len(d.Input))
	if len(c.queryBuf) > 0 {
		c.growQueryBuf(len(d.Input))
		c.queryBuf = append(c.queryBuf, d.Input...)
		srv.take(c, c.queryBuf)
		srv.parse(c, nil)
	} else {
		srv.take(c, d.Input)
		srv.parse(c, d.Requests)
	}
}

// batchParsed adds requests that an I/O thread has parsed to the batch, and returns where they end in the input.
func (srv *Server) batchParsed(c *Client, parsed []iothread.Request) (at int) {
	for _, r := range parsed {
		if c.halt != running {
			break
		}
		srv.addToBatch(c, r.Args, c.input[at:r.End], r.End)
		at = r.End
		if len(srv.batch) >= batchSize {
			srv.execute()
		}
	}
	return at
}
