package dict

import (
	"encoding/binary"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

func timedEncoding() keyspace.Encoding {
	encoding := tableEncoding(rdb.Hash)
	encoding.Save = saveTimed
	encoding.Digest = digestTimed
	encoding.Clone = cloneTimed
	encoding.Reap = reap
	encoding.Release = func(heap arena.Heap, payload []byte, pace func()) {
		timedAt(heap, payload).agenda.release(heap)
		releaseTable(heap, payload, pace)
	}
	encoding.Bytes = func(heap arena.Heap, payload []byte, samples int) int {
		size := tableBytes(heap, payload, samples)
		if nodes := timedAt(heap, payload).agenda.nodes; nodes != 0 {
			size += heap.Size(nodes)
		}
		return size
	}
	encoding.Relocate = func(heap arena.Heap, payload []byte, cursor uint64) uint64 {
		a := &timedAt(heap, payload).agenda
		a.nodes = heap.Relocate(a.nodes)
		return relocateTable(heap, payload, cursor)
	}
	return encoding
}

func saveTimed(s *keyspace.Saver) {
	header := *arena.As[timedHeader](s.Payload())
	s.Begin(s.Out.TimedHashType())
	s.Out.TimedHash(header.Len(), header.agenda.root)
	for item, marked := range header.ItemsAndMarks(s.View) {
		deadline := keyspace.NoDeadline
		if marked {
			end := skipString(s.View, item, skipString(s.View, item, 0))
			deadline = int64(binary.LittleEndian.Uint64(s.View.Read(item, end, deadlineSize)))
		}
		s.Out.BeginField(deadline, header.agenda.root)
		head, next := saveString(s, item, s.View.Head(item), 0)
		saveString(s, item, head, next)
		s.Out.EndField(deadline)
		s.Pace()
	}
}

func skipString(view arena.View, item arena.Ref, at int) int {
	size, n := readLength(view, item, at)
	return at + n + int(size)
}

// digestTimed counts dead fields too, as a digest does dead keys.
func digestTimed(h *keyspace.Hasher, e *keyspace.Entry) {
	t := Of(e).timed()
	h.Pairs(t.len(), t.each)
	h.Pairs(t.deadlines, func(yield func(name, value []byte) bool) {
		for item, marked := range t.items.ItemsAndMarks(t.Heap.View()) {
			if marked && !yield(t.Key(item), t.Heap.Read(item, t.valueEnd(item), deadlineSize)) {
				return
			}
		}
	})
}

func cloneTimed(heap arena.Heap, payload []byte) {
	from, t := headerOf(payload), timedAt(heap, payload)
	*t.timedHeader = timedHeader{deadlines: t.deadlines, agenda: agenda{root: never}}
	t.agenda.fit(heap, from.Len())
	for item, marked := range from.ItemsAndMarks(heap.View()) {
		hash := table.Hash(t.Key(item))
		t.Insert(heap.Clone(item), hash, marked)
		if marked {
			t.schedule(hash, t.deadline(item, true))
		}
	}
}
