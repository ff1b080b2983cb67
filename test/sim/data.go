package sim

import (
	"math"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/footprint"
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
	copied   bool // a replica has had it
}

func (v *value) markCopied() {
	for ; v != nil && !v.copied; v = v.previous {
		v.copied = true
	}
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
	key     key
	value   *value
	keyless bool // it changes no key
	syncs   bool // it asks replicas to sync their disks
	saves   bool // and those without an AOF to save
}

// An image is a node's data at some position: in its memory, on its disk, or as a snapshot.
type image struct {
	replication.Stamp
	values [keys]*value
}

func (i *image) apply(r record) {
	i.Offset += recordSize
	if !r.keyless {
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

	stored   *topology.Map // or nil
	receipts []topology.Receipt
	// lostUpTo is the last run that may have acknowledged something that the disk has lost.
	lostUpTo int
	// restoredAfter is the last run before the disk was replaced by an earlier copy. Later runs leave true receipts.
	restoredAfter int
}

// saveEvery is how often a node without an AOF saves.
const saveEvery = 4 * time.Second

// A store is a node's memory, and the writer of its disk.
type store struct {
	image
	tail                []record // of the log, from which replicas can resume
	lastWrites          *footprint.LastWrites
	unit                footprint.Unit
	syncsEach           bool
	saves               int64
	writing, syncWanted bool
	snapshotsLoaded     int
	diskFault           bool
	saved               replication.Offset // of this run's last snapshot
}

// write logs what one command has done.
func (n *node) write(unit ...record) {
	for _, r := range unit {
		n.log(r)
		if r.keyless {
			n.unit.Keyless = true
		} else {
			n.unit.Touch(r.key.slot())
		}
	}
	n.lastWrites.Add(&n.unit, n.Offset)
	if n.migration != nil {
		n.migration.sift(&n.unit, unit)
	}
	n.unit.Reset()
}

// log applies a record and passes it on.
func (n *node) log(r record) {
	n.apply(r)
	n.tail = append(n.tail, r)
	if len(n.tail) > n.backlog {
		n.tail = n.tail[1:]
	}
	n.syncWanted = n.syncWanted || r.syncs
	n.persist()
	if r.saves && n.noAOF {
		n.save()
	}
	for _, f := range n.replicas {
		f.pass(r)
	}
}

func (n *node) persist() {
	if n.writing || n.diskFault || n.noAOF {
		return
	}
	disk := &n.host.disk
	image := n.image
	snapshots := n.snapshotsLoaded
	sync := n.syncWanted || n.fsyncAlways || n.syncsEach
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
		if disk.written.Stamp != n.Stamp || n.syncWanted || n.syncsEach && disk.synced.Stamp != n.Stamp {
			n.persist()
		}
		n.inLoop(nil)
	})
}

// save writes a snapshot, which is the only file of a node without an AOF.
func (n *node) save() {
	if n.loading {
		return
	}
	image := n.image
	snapshots := n.snapshotsLoaded
	n.after(n.between(5*time.Millisecond, 100*time.Millisecond), func() {
		if snapshots == n.snapshotsLoaded && image.Offset >= n.saved && !n.loading {
			n.host.disk.written = image
			n.host.disk.synced = image
			n.saved = image.Offset
			n.saves++
		}
		n.inLoop(nil)
	})
}

// conditions returns a value that is good until the next call.
func (n *node) conditions() *shard.Conditions {
	disk := &n.host.disk
	c := &n.present
	c.History = n.History
	c.End = n.Offset
	c.Loading = n.loading
	c.Written, c.Synced = disk.written.Offset, disk.synced.Offset
	if n.noAOF {
		c.Written, c.Synced = math.MaxInt64, math.MaxInt64
	}
	c.DiskFault = n.diskFault
	c.Saved = n.saved
	c.Saves = n.saves
	c.InUse = n.used || len(n.unreleased) > 0
	c.Connected = n.stopped != nil && slices.ContainsFunc(n.sentinels, func(l *sentinelLink) bool { return !l.closed })
	c.LinkQuiet = 0
	if n.following() {
		c.LinkQuiet = n.clock() - n.primaryLink.activeAt
	}
	return c
}

// options returns the conditions that never change.
func (w *world) options() shard.Conditions {
	c := shard.Conditions{Logs: !w.noAOF, KeepsFiles: true, MinReplicas: w.minReplicas, StallAfter: busyDownAfter}
	if w.fsyncAlways {
		c.Fsync = shard.Always
	}
	return c
}

func (d *disk) keep(r shard.StoreReceipts) { d.receipts = append(slices.Clone(r.Earlier), r.Own) }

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
