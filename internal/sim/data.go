package sim

import (
	"time"

	"github.com/slotkv/slotkv/internal/history"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// keys is how many there are. Each has a slot of its own.
	keys = 6
	// recordSize is so large that a few records pass the limits that the rules have in bytes.
	recordSize history.Offset = 64 << 10
)

type key int

func (k key) slot() slots.Slot { return slots.Slot((2*k + 1) * slots.Count / (2 * keys)) }

func keysIn(set *slots.Set) (in []key) {
	for k := range key(keys) {
		if set.Has(k.slot()) {
			in = append(in, k)
		}
	}
	return in
}

// A value is the result of a write, and knows the one that it replaced. So it names all the writes that
// it contains. A missing key is nil.
type value struct {
	previous *value
	count    int
}

func (v *value) writes() int {
	if v == nil {
		return 0
	}
	return v.count
}

func (v *value) contains(earlier *value) bool {
	for v.writes() > earlier.writes() {
		v = v.previous
	}
	return v == earlier
}

// A record of the log gives a key a value.
type record struct {
	key   key
	value *value
	syncs bool // it changes nothing, and asks replicas to sync their disks
}

// An image is a node's data at some position: in its memory, on its disk, or as a cut.
type image struct {
	history.Stamp
	values [keys]*value
}

func (i *image) apply(r record) {
	if i.Offset += recordSize; !r.syncs {
		i.values[r.key] = r.value
	}
}

// A disk is an AOF. What was written survives its process, and what was synced survives its machine.
type disk struct {
	written, synced image
	slow            bool
	// lostUpTo is the last run that may have acknowledged something that the disk has lost.
	lostUpTo int
}

// A store is a node's memory, and the writer of its disk.
type store struct {
	image
	tail                []record // of the log, from which replicas can resume
	lastWrite           [keys]history.Offset
	writing, syncWanted bool
	cutsLoaded          int
	diskFault           bool
}

// log applies a record and passes it on.
func (n *node) log(r record) {
	if n.apply(r); !r.syncs {
		n.lastWrite[r.key] = n.Offset
	}
	if n.tail = append(n.tail, r); len(n.tail) > n.backlog {
		n.tail = n.tail[1:]
	}
	n.syncWanted = n.syncWanted || r.syncs
	n.persist()
	if n.leading() {
		n.ship(r)
	}
}

func (n *node) persist() {
	if n.writing || n.diskFault {
		return
	}
	disk, image, cuts, sync, most := &n.host.disk, n.image, n.cutsLoaded, n.syncWanted || n.fsyncAlways, 3*time.Millisecond
	if disk.slow {
		most = 200 * time.Millisecond
	}
	n.writing, n.syncWanted = true, false
	n.after(n.between(100*time.Microsecond, most), func() {
		if n.writing = false; cuts == n.cutsLoaded {
			if disk.written = image; sync {
				disk.synced = image
			}
		}
		if disk.written.Stamp != n.Stamp || n.syncWanted {
			n.persist()
		}
		n.inLoop(nil)
	})
}

// logged returns how much of the log is as far on its way to the disk as a reply requires.
func (n *node) logged() history.Offset {
	if n.fsyncAlways {
		return n.host.disk.synced.Offset
	}
	return n.host.disk.written.Offset
}

// since returns the log from an offset on, if the backlog has it.
func (s *store) since(from history.Offset) ([]record, bool) {
	count := int((s.Offset - from) / recordSize)
	if count < 0 || count > len(s.tail) {
		return nil, false
	}
	return s.tail[len(s.tail)-count:], true
}
