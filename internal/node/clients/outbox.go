package clients

import (
	"slices"

	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	// maxOutbox bounds the bytes that wait in the outbox. What comes while it is full is dropped.
	maxOutbox = 32 << 20
	perParcel = 128 // bytes besides its own
)

// An outbox holds, in order, what must pass the gate and is not in a client's output.
type outbox struct {
	parcels []parcel
	stamped int // so many of them know what they need
	bytes   int
}

type parcel struct {
	needs replication.Offset
	size  int
	send  func()
}

// AfterGate calls send once the gate would release a reply of the running command that tells of all data.
// It never does if the outbox is full, or if such replies are given up. send keeps size bytes alive.
func (f *Front) AfterGate(size int, send func()) {
	if o := &f.outbox; o.bytes < maxOutbox {
		o.parcels = append(o.parcels, parcel{size: size + perParcel, send: send})
		o.bytes += size + perParcel
	}
}

// release sends what the gate lets through. New parcels wait for the log up to end, since a
// transaction may have gone on writing after they came.
func (o *outbox) release(gate Gate, end replication.Offset) {
	for ; o.stamped < len(o.parcels); o.stamped++ {
		o.parcels[o.stamped].needs = end
	}
	sent := 0
	for _, p := range o.parcels {
		if !gate.passes(hold{needs: p.needs, served: true}) {
			break
		}
		p.send()
		o.bytes -= p.size
		sent++
	}
	if sent > 0 {
		o.parcels = slices.Delete(o.parcels, 0, sent)
		o.stamped -= sent
	}
}
