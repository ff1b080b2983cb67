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

// A Relay is one thread and its lines. It sleeps while they are idle.
type Relay struct {
	filled, emptied chan *Parcel
	mailbox         *netpoll.Mailbox
	posted          chan struct{} // wakes it while it waits for a parcel, and so does not poll
	spare           sync.Pool     // of *orders
	done            chan struct{}

	staged *orders // the loop's

	// The rest is the relay's.
	wakeLoop func()
	poller   *netpoll.Poller
	lines    []*Line // by socket
	batch    netpoll.Batch[*Line]
	closing  []*Line
	notices  []Delivery // for the next parcel
	stopping bool
}

type verb uint8

const (
	open verb = iota
	send
	ignore
	listen
	end
)

type order struct {
	line      *Line
	verb      verb
	wantsRoom bool
	size      int // of its part of the output
}

// orders are what the loop has asked for in one turn.
type orders struct {
	list   []order
	output []byte
}

// Start starts a Relay, which calls wakeLoop when it has a Parcel.
func Start(wakeLoop func()) (r *Relay, err error) {
	r = &Relay{
		filled: make(chan *Parcel, parcels), emptied: make(chan *Parcel, parcels), posted: make(chan struct{}, 1),
		done: make(chan struct{}), staged: &orders{}, wakeLoop: wakeLoop,
	}
	r.spare.New = func() any { return &orders{} }
	r.poller, err = netpoll.NewPoller()
	if err != nil {
		return nil, err
	}
	r.mailbox, err = netpoll.NewMailbox(r.poller)
	if err != nil {
		r.poller.Close()
		return nil, err
	}
	for range parcels {
		r.emptied <- &Parcel{input: make([]byte, 0, parcelSize)}
	}
	go r.run()
	return r, nil
}

// Next returns the next Parcel, or nil if there is none yet. It must be given back.
func (r *Relay) Next() *Parcel {
	if len(r.filled) == 0 {
		return nil
	}
	return <-r.filled
}

// Pending reports whether Next has a Parcel.
func (r *Relay) Pending() bool { return len(r.filled) > 0 }

// GiveBack ends the use of a Parcel and of all that it points to.
func (r *Relay) GiveBack(p *Parcel) { r.emptied <- p }

func (r *Relay) stage(o order, output []byte) {
	o.size = len(output)
	r.staged.list, r.staged.output = append(r.staged.list, o), append(r.staged.output, output...)
}

// Flush hands over what the lines have been asked to do.
func (r *Relay) Flush() {
	if staged := r.staged; len(staged.list) > 0 {
		r.staged = r.spare.Get().(*orders)
		r.post(func() { r.obey(staged) })
	}
}

func (r *Relay) post(f func()) {
	r.mailbox.Post(f)
	if len(r.posted) == 0 {
		r.posted <- struct{}{}
	}
}

// Stop ends the thread. Its lines must have been closed; they do not linger.
func (r *Relay) Stop() {
	r.Flush()
	r.post(func() { r.stopping = true })
	<-r.done
}

func (r *Relay) run() {
	defer close(r.done)
	for !r.stopping {
		select {
		case p := <-r.emptied:
			p.reset()
			for len(p.Deliveries) == 0 && !r.stopping {
				r.turn(p)
			}
			r.filled <- p
			r.wakeLoop()
		case <-r.posted:
			r.mailbox.Run()
		}
	}
	for _, l := range r.closing {
		l.release(l.closeBy)
	}
	r.mailbox.Stop()
	r.poller.Close()
}

func (r *Relay) turn(p *Parcel) {
	p.input = p.input[:0] // whatever room it has given out has brought nothing
	wait := time.Hour
	if len(r.notices) > 0 {
		wait = 0
	} else if len(r.closing) > 0 {
		wait = time.Second
	}
	events := r.mailbox.Wait(r.poller, wait)
	r.mailbox.Run()
	for _, event := range events {
		if int(event.Socket) >= len(r.lines) || r.lines[event.Socket] == nil {
			continue
		}
		l := r.lines[event.Socket]
		if event.Ready&l.interest&netpoll.Writable != 0 {
			n, err := l.socket.Write(l.rest)
			l.wrote(l.rest, n, err)
		}
		if event.Ready&l.interest&netpoll.Readable != 0 && !p.full() {
			r.batch.Add(l, l.socket, p.reserve(l.room))
			if r.batch.Full() {
				r.read(p)
			}
		}
	}
	r.read(p)
	p.Deliveries, r.notices = append(p.Deliveries, r.notices...), nil
	r.releaseClosed()
}

func (r *Relay) read(p *Parcel) {
	r.poller.Read(r.batch.Ops)
	for i, l := range r.batch.Owners {
		p.add(l, &r.batch.Ops[i])
	}
	r.batch.Reset()
}

// send keeps a line's output in order: it is never in the batch twice, nor ahead of what was left over.
func (r *Relay) send(l *Line, output []byte) {
	if r.batch.Full() || slices.Contains(r.batch.Owners, l) {
		r.write()
	}
	if len(l.rest) > 0 {
		l.rest = append(l.rest, output...)
	} else if !l.failed {
		r.batch.Add(l, l.socket, output)
	}
}

func (r *Relay) write() {
	r.poller.Write(r.batch.Ops)
	for i, t := range r.batch.Ops {
		r.batch.Owners[i].wrote(t.Buf, t.N, t.Err)
	}
	r.batch.Reset()
}

func (r *Relay) obey(orders *orders) {
	output := orders.output
	for _, o := range orders.list {
		switch l := o.line; o.verb {
		case open:
			r.lines = append(r.lines, make([]*Line, max(0, int(l.socket)+1-len(r.lines)))...)
			r.lines[l.socket] = l
			l.watch(netpoll.Readable, true)
		case send:
			r.send(l, output[:o.size])
			l.wantsRoom = l.wantsRoom || o.wantsRoom
			output = output[o.size:]
		case listen, ignore:
			l.watch(netpoll.Readable, o.verb == listen && !l.failed)
		case end:
			l.watch(netpoll.Readable, false)
			l.closeBy, r.closing = time.Now().Add(linger), append(r.closing, l)
		}
	}
	r.write()
	r.releaseClosed()
	clear(orders.list)
	if cap(orders.output) <= keptOrders {
		orders.list, orders.output = orders.list[:0], orders.output[:0]
		r.spare.Put(orders)
	}
}

func (r *Relay) releaseClosed() {
	if len(r.closing) > 0 {
		now := time.Now()
		r.closing = slices.DeleteFunc(r.closing, func(l *Line) bool { return l.release(now) })
	}
}
