package clients

import (
	"math/bits"
	"slices"
	"time"

	"github.com/slotkv/slotkv/pkg/replication"
)

// A hold is a stretch of output, up to end, and what it waits for.
type hold struct {
	end    int
	needs  replication.Offset
	served bool // it tells of data
	since  time.Time
}

func (h hold) passes(g replication.Gate) bool { return g.Passes(h.needs, h.served) }

// CloseUnreleased closes the clients whose output the last Flush has held: the outcome of their commands is unknown.
// It drops what waits in the outbox too.
func (srv *Server) CloseUnreleased() {
	srv.outbox = outbox{}
	for _, c := range srv.waiting {
		c.Close()
	}
}

// Waits count how long the gate has held output: from the start of the turn that made it to the start
// of the turn that released it, so that no clock is read for them.
type Waits struct {
	Count  int64
	Sum    time.Duration
	byBits [64]int64 // of the nanoseconds
}

func (w *Waits) add(d time.Duration) {
	w.Count++
	w.Sum += d
	w.byBits[bits.Len64(uint64(max(d, 0)))]++
}

// Below returns how many waits were shorter than a power of two of nanoseconds.
func (w *Waits) Below(limit time.Duration) (count int64) {
	for _, n := range w.byBits[:bits.Len64(uint64(limit))] {
		count += n
	}
	return count
}

// Gated returns the number of clients whose output the gate holds now.
func (srv *Server) Gated() int { return len(srv.waiting) }

// Holding reports whether anything waits for the gate.
func (srv *Server) Holding() bool { return len(srv.waiting)+len(srv.outbox.items) > 0 }

const (
	// maxOutbox bounds the bytes that wait in the outbox. What comes while it is full is dropped.
	maxOutbox = 32 << 20
	perItem   = 128 // bytes besides its own
)

// An outbox holds, in order, what must pass the gate and is not in a client's output.
type outbox struct {
	items   []outboxItem
	stamped int // so many of them know what they need
	bytes   int
}

type outboxItem struct {
	needs replication.Offset
	size  int
	send  func()
}

// AfterGate calls send once the gate would release a reply of the running command that tells of all data.
// It never does if the outbox is full, or if such replies are given up. send keeps size bytes alive.
func (srv *Server) AfterGate(size int, send func()) {
	if o := &srv.outbox; o.bytes < maxOutbox {
		o.items = append(o.items, outboxItem{size: size + perItem, send: send})
		o.bytes += size + perItem
	}
}

// release sends what the gate lets through. New items wait for the log up to end, since a
// transaction may have gone on writing after they came.
func (o *outbox) release(gate replication.Gate, end replication.Offset) {
	for ; o.stamped < len(o.items); o.stamped++ {
		o.items[o.stamped].needs = end
	}
	sent := 0
	for _, p := range o.items {
		if !gate.Passes(p.needs, true) {
			break
		}
		p.send()
		o.bytes -= p.size
		sent++
	}
	if sent > 0 {
		o.items = slices.Delete(o.items, 0, sent)
		o.stamped -= sent
	}
}
