package sim

import (
	"math"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// keys is how many there are. Each has a slot of its own.
	keys = 6
	// recordSize is so large that a few records pass the limits that the rules have in bytes.
	recordSize replication.Offset = 64 << 10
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
	saves bool // and those without an AOF to save
}

// An image is a node's data at some position: in its memory, on its disk, or as a snapshot.
type image struct {
	replication.Stamp
	values [keys]*value
}

func (i *image) apply(r record) {
	i.Offset += recordSize
	if !r.syncs {
		i.values[r.key] = r.value
	}
}

// memory counts a mebibyte for each key.
func (i *image) memory() (bytes int64) {
	for _, v := range i.values {
		if v != nil {
			bytes += 1 << 20
		}
	}
	return bytes
}

// A disk is an AOF, or else a snapshot, and a member's other files. What was written survives its process, and what was synced survives its machine.
type disk struct {
	written, synced image
	slow            bool

	seen     topology.MapID
	receipts []topology.Receipt
	// lostUpTo is the last run that may have acknowledged something that the disk has lost.
	lostUpTo int
}

// saveEvery is how often a node without an AOF saves.
const saveEvery = 4 * time.Second

// A store is a node's memory, and the writer of its disk.
type store struct {
	image
	tail                []record // of the log, from which replicas can resume
	lastWrite           [keys]replication.Offset
	writing, syncWanted bool
	snapshotsLoaded     int
	diskFault           bool
	saved               replication.Offset // of this run's last snapshot
}

// log applies a record and passes it on.
func (n *node) log(r record) {
	n.apply(r)
	if !r.syncs {
		n.lastWrite[r.key] = n.Offset
	}
	n.tail = append(n.tail, r)
	if len(n.tail) > n.backlog {
		n.tail = n.tail[1:]
	}
	n.syncWanted = n.syncWanted || r.syncs
	n.persist()
	if r.saves && n.noAOF {
		n.save()
	}
	if n.leading() {
		n.ship(r)
	}
}

func (n *node) persist() {
	if n.writing || n.diskFault || n.noAOF {
		return
	}
	disk := &n.host.disk
	image := n.image
	snapshots := n.snapshotsLoaded
	sync := n.syncWanted || n.syncsAlways()
	most := 3 * time.Millisecond
	if disk.slow {
		most = 200 * time.Millisecond
	}
	n.writing = true
	n.syncWanted = false
	n.after(n.between(100*time.Microsecond, most), func() {
		n.writing = false
		if snapshots == n.snapshotsLoaded {
			disk.written = image
			if sync {
				disk.synced = image
			}
		}
		if disk.written.Stamp != n.Stamp || n.syncWanted {
			n.persist()
		}
		n.inLoop(nil)
	})
}

func (n *node) syncsAlways() bool {
	return n.fsyncAlways || n.leading() && n.gate.Syncs(n.conditions())
}

// save writes a snapshot, which is the only file of a node without an AOF.
func (n *node) save() {
	image := n.image
	snapshots := n.snapshotsLoaded
	n.after(n.between(5*time.Millisecond, 100*time.Millisecond), func() {
		if snapshots == n.snapshotsLoaded && image.Offset >= n.saved && !n.loading {
			n.host.disk.written = image
			n.host.disk.synced = image
			n.saved = image.Offset
		}
		n.inLoop(nil)
	})
}

// persisted returns what a replica tells its primary of its files.
func (n *node) persisted() replication.Offset {
	if n.noAOF {
		return n.saved
	}
	return n.host.disk.synced.Offset
}

// conditions returns a value that is good until the next call.
func (n *node) conditions() *shard.Conditions {
	disk := &n.host.disk
	c := &n.present
	*c = shard.Conditions{
		End: n.Offset, Written: disk.written.Offset, Synced: disk.synced.Offset, Logs: !n.noAOF,
		Async: n.without == gate, MinReplicas: n.minReplicas,
	}
	switch {
	case n.noAOF:
		c.Written, c.Synced = math.MaxInt64, math.MaxInt64
	case n.fsyncAlways:
		c.Fsync = shard.Always
	}
	return c
}

// keepReceipt stores the run's policy, if that has changed.
func (n *node) keepReceipt() {
	if n.loading {
		return
	}
	if next, due := n.receipts.Next(n.gate, n.conditions()); due {
		all := append(slices.Clone(n.receipts.Earlier), topology.Receipt{Run: n.self.Run, AckPolicy: next})
		n.after(n.between(time.Millisecond, 20*time.Millisecond), func() {
			n.host.disk.receipts = all
			n.inLoop(n.receipts.Stored)
		})
	}
}

// leaveReceipt is for a clean stop.
func (n *node) leaveReceipt() {
	if n.loading || n.ID == "" {
		return
	}
	final := n.Reached(n.Offset)
	if n.leading() {
		final = n.gate.Committed(n.conditions())
	}
	n.host.disk.receipts = append(slices.Clone(n.receipts.Earlier), topology.Receipt{Run: n.self.Run, Final: &final})
}

// reboot voids what the receipts say of writes that were not synced.
func (d *disk) reboot() {
	d.written = d.synced
	d.receipts = slices.Clone(d.receipts)
	for i := range d.receipts {
		d.receipts[i].Written = false
	}
}

// since returns the log from an offset on, if the backlog has it.
func (s *store) since(from replication.Offset) ([]record, bool) {
	count := int((s.Offset - from) / recordSize)
	if count < 0 || count > len(s.tail) {
		return nil, false
	}
	return s.tail[len(s.tail)-count:], true
}
