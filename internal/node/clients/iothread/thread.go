// Package iothread reads, parses and writes clients' sockets on another thread than the loop's. The loop
// still decides what runs and what may be sent, so order, the gate and the lease are as without it.
// The exported methods are for the loop alone.
package iothread

import (
	"slices"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

// keptOrders is the largest buffer of output that is reused.
const keptOrders = 1 << 20

// A Thread is one thread and its connections. It sleeps while they are idle.
type Thread struct {
	filled, emptied chan *Batch
	mailbox         *netpoll.Mailbox
	posted          chan struct{} // wakes it while it waits for a batch, and so does not poll
	spare           sync.Pool     // of *orders
	done            chan struct{}

	staged *orders // the loop's

	// The rest is the thread's.
	wakeLoop func()
	poller   *netpoll.Poller
	conns    []*Conn // by socket
	ops      netpoll.Batch[*Conn]
	closing  []*Conn
	notices  []Delivery // for the next batch
	stopping bool
}

type verb uint8

const (
	open verb = iota
	send
	pauseReads
	resumeReads
	end
)

type order struct {
	conn      *Conn
	verb      verb
	wantsRoom bool
	size      int // of its part of the output
}

// orders are what the loop has asked for in one turn.
type orders struct {
	list   []order
	output []byte
}

// Start starts a Thread, which calls wakeLoop when it has a Batch.
func Start(wakeLoop func()) (t *Thread, err error) {
	t = &Thread{
		filled: make(chan *Batch, maxBatches), emptied: make(chan *Batch, maxBatches), posted: make(chan struct{}, 1),
		done: make(chan struct{}), staged: &orders{}, wakeLoop: wakeLoop,
	}
	t.spare.New = func() any { return &orders{} }
	t.poller, err = netpoll.NewPoller()
	if err != nil {
		return nil, err
	}
	t.mailbox, err = netpoll.NewMailbox(t.poller)
	if err != nil {
		t.poller.Close()
		return nil, err
	}
	for range maxBatches {
		t.emptied <- &Batch{input: make([]byte, 0, batchSize)}
	}
	go t.run()
	return t, nil
}

// Next returns the next Batch, or nil if there is none yet. It must be given back.
func (t *Thread) Next() *Batch {
	if len(t.filled) == 0 {
		return nil
	}
	return <-t.filled
}

// Pending reports whether Next has a Batch.
func (t *Thread) Pending() bool { return len(t.filled) > 0 }

// GiveBack ends the use of a Batch and of all that it points to.
func (t *Thread) GiveBack(p *Batch) { t.emptied <- p }

func (t *Thread) stage(o order, output []byte) {
	o.size = len(output)
	t.staged.list = append(t.staged.list, o)
	t.staged.output = append(t.staged.output, output...)
}

// Flush hands over what the connections have been asked to do.
func (t *Thread) Flush() {
	if staged := t.staged; len(staged.list) > 0 {
		t.staged = t.spare.Get().(*orders)
		t.post(func() { t.carryOut(staged) })
	}
}

func (t *Thread) post(f func()) {
	t.mailbox.Post(f)
	if len(t.posted) == 0 {
		t.posted <- struct{}{}
	}
}

// call has the thread run f after what it has been asked so far, and waits for that.
func (t *Thread) call(f func()) {
	done := make(chan struct{})
	t.Flush()
	t.post(func() {
		f()
		close(done)
	})
	<-done
}

// Stop ends the thread. Its connections must have been closed; they do not linger.
func (t *Thread) Stop() {
	t.Flush()
	t.post(func() { t.stopping = true })
	<-t.done
}

func (t *Thread) run() {
	defer close(t.done)
	for !t.stopping {
		select {
		case p := <-t.emptied:
			p.reset()
			for len(p.Deliveries) == 0 && !t.stopping {
				t.turn(p)
			}
			t.filled <- p
			t.wakeLoop()
		case <-t.posted:
			t.mailbox.Run()
		}
	}
	for _, c := range t.closing {
		c.release(c.closeBy)
	}
	t.mailbox.Stop()
	t.poller.Close()
}

func (t *Thread) turn(p *Batch) {
	p.input = p.input[:0] // whatever room it has given out has brought nothing
	wait := time.Hour
	if len(t.notices) > 0 {
		wait = 0
	} else if len(t.closing) > 0 {
		wait = time.Second
	}
	events := t.mailbox.Wait(t.poller, wait)
	t.mailbox.Run()
	for _, event := range events {
		if int(event.Socket) >= len(t.conns) || t.conns[event.Socket] == nil {
			continue
		}
		c := t.conns[event.Socket]
		if event.Ready&c.interest&netpoll.Writable != 0 {
			n, err := c.conn.Write(c.rest)
			c.wrote(c.rest, n, err)
		}
		if event.Ready&c.interest&netpoll.Readable != 0 && !p.full() {
			t.ops.Add(c, c.conn, p.reserve(c.conn.Room(c.room)))
			if t.ops.Full() {
				t.read(p)
			}
		}
	}
	t.read(p)
	p.Deliveries = append(p.Deliveries, t.notices...)
	t.notices = nil
	t.releaseClosed()
}

func (t *Thread) read(p *Batch) {
	t.poller.Read(t.ops.Ops)
	for i, c := range t.ops.Owners {
		p.add(c, &t.ops.Ops[i])
	}
	t.ops.Reset()
}

// send keeps a connection's output in order: it is never in the batch twice, nor ahead of what was left over.
func (t *Thread) send(c *Conn, output []byte) {
	if t.ops.Full() || slices.Contains(t.ops.Owners, c) {
		t.write()
	}
	if len(c.rest) > 0 {
		c.rest = append(c.rest, output...)
	} else if !c.failed {
		t.ops.Add(c, c.conn, output)
	}
}

func (t *Thread) write() {
	t.poller.Write(t.ops.Ops)
	for i, op := range t.ops.Ops {
		t.ops.Owners[i].wrote(op.Buf, op.N, op.Err)
	}
	t.ops.Reset()
}

func (t *Thread) carryOut(orders *orders) {
	output := orders.output
	for _, o := range orders.list {
		switch c := o.conn; o.verb {
		case open:
			t.conns = append(t.conns, make([]*Conn, max(0, int(c.conn.Socket)+1-len(t.conns)))...)
			t.conns[c.conn.Socket] = c
			c.watch(netpoll.Readable, true)
		case send:
			t.send(c, output[:o.size])
			c.wantsRoom = c.wantsRoom || o.wantsRoom
			output = output[o.size:]
		case resumeReads, pauseReads:
			c.watch(netpoll.Readable, o.verb == resumeReads && !c.failed)
		case end:
			c.watch(netpoll.Readable, false)
			c.closeBy = time.Now().Add(linger)
			t.closing = append(t.closing, c)
		}
	}
	t.write()
	t.releaseClosed()
	clear(orders.list)
	if cap(orders.output) <= keptOrders {
		orders.list, orders.output = orders.list[:0], orders.output[:0]
		t.spare.Put(orders)
	}
}

func (t *Thread) releaseClosed() {
	if len(t.closing) > 0 {
		now := time.Now()
		t.closing = slices.DeleteFunc(t.closing, func(c *Conn) bool { return c.release(now) })
	}
}
