package list

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A machine does the same to a list and to a slice.
type machine struct {
	space      *keyspace.Space
	key        []byte
	packedSize int
	model      [][]byte

	snapshot     *keyspace.Snapshot
	saved, image []byte // what the snapshot has written, and what it must write
}

var (
	anyEnd   = rapid.SampledFrom([]End{Head, Tail})
	anyLimit = rapid.SampledFrom([]int{0, 1, 2, 3, 8, 128, -1, -2, -5, -99})
	anyItem  = rapid.Custom(func(t *rapid.T) []byte {
		size := rapid.SampledFrom([]int{0, 1, 1, 5, 5, 40, 127, 128, 900, 3000, 16384, 70000}).Draw(t, "size")
		return bytes.Repeat([]byte{rapid.SampledFrom([]byte{0, 0xff}).Draw(t, "fill")}, size)
	})
)

func (m *machine) list() List {
	e := m.space.DBs[0].Locate(m.key)
	return Of(&e, m.packedSize)
}

func (m *machine) index(t *rapid.T) int {
	if len(m.model) == 0 {
		t.Skip("no list")
	}
	return rapid.IntRange(0, len(m.model)-1).Draw(t, "index")
}

// from runs f with the model turned so that an end comes first.
func (m *machine) from(end End, f func()) {
	if end == Tail {
		slices.Reverse(m.model)
		defer func() { slices.Reverse(m.model) }()
	}
	f()
}

func (m *machine) Push(t *rapid.T) {
	end, item, l := anyEnd.Draw(t, "end"), anyItem.Draw(t, "item"), m.list()
	for range rapid.IntRange(1, min(100, 1+20000/(1+len(item)))).Draw(t, "times") {
		l.Push(end, item)
		m.model = slices.Insert(m.model, int(end)*len(m.model), item)
	}
}

func (m *machine) Append(t *rapid.T) {
	items := rapid.SliceOfN(anyItem, 1, 12).Draw(t, "items")
	m.list().Append(items)
	m.model = append(m.model, items...)
}

func (m *machine) Insert(t *rapid.T) {
	index, item := m.index(t)+rapid.IntRange(0, 1).Draw(t, "after"), anyItem.Draw(t, "item")
	m.list().Insert(index, item)
	m.model = slices.Insert(m.model, index, item)
}

func (m *machine) Set(t *rapid.T) {
	index, item := m.index(t), anyItem.Draw(t, "item")
	m.list().Set(index, item)
	m.model[index] = item
}

func (m *machine) Drop(t *rapid.T) {
	end, n := anyEnd.Draw(t, "end"), m.index(t)+1
	m.list().Drop(end, n)
	m.from(end, func() { m.model = m.model[n:] })
}

func (m *machine) Remove(t *rapid.T) {
	end, unwanted, most, want := anyEnd.Draw(t, "end"), m.model[m.index(t)], m.index(t)+1, 0
	m.from(end, func() {
		m.model = slices.DeleteFunc(m.model, func(item []byte) bool {
			if want == most || !bytes.Equal(item, unwanted) {
				return false
			}
			want++
			return true
		})
	})
	if got := m.list().Remove(unwanted, end, most); got != want {
		t.Fatalf("removed %d, want %d", got, want)
	}
}

func (m *machine) Read(t *rapid.T) { m.compare(t, anyEnd.Draw(t, "end"), m.index(t)) }

func (m *machine) compare(t *rapid.T, end End, skip int) {
	cursor := m.list().From(end, skip)
	m.from(end, func() {
		for i, want := range m.model[skip:] {
			if got := cursor.Next(); !bytes.Equal(got, want) {
				t.Fatalf("item %d from end %d: got %.8q (%d), want %.8q (%d)", skip+i, end, got, len(got), want, len(want))
			}
		}
	})
}

func (m *machine) ChangeLimit(t *rapid.T) { m.packedSize = anyLimit.Draw(t, "limit") }

func (m *machine) ReplaceByCopy(t *rapid.T) {
	m.index(t)
	other, original := m.space.DBs[0].Locate([]byte("other")), m.list().entry
	other.Copy(original)
	original.Take(&other)
}

func (m *machine) StepSnapshot(t *rapid.T) {
	if m.snapshot == nil {
		m.snapshot, m.saved, m.image = m.space.Snapshot(slots.Full(), replication.Stamp{}), nil, m.encode()
		return
	}
	chunk, more := m.snapshot.Step()
	m.saved = append(m.saved, chunk...)
	if more {
		return
	}
	m.snapshot = nil
	if !bytes.Equal(decoded(t, m.saved), decoded(t, m.image)) {
		t.Fatalf("the snapshot wrote %d bytes that differ from the %d of its moment", len(m.saved), len(m.image))
	}
}

// decoded returns the commands for a file that lacks only its checksum.
func decoded(t *rapid.T, unsealed []byte) (commands []byte) {
	var file bytes.Buffer
	sealer := rdb.NewSealer(&file)
	_, _ = sealer.Write(unsealed)
	_ = sealer.Close()
	if _, err := rdb.Decode(&file, func(batch []byte) error {
		commands = append(commands, batch...)
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	return commands
}

func (m *machine) encode() []byte {
	var out rdb.Encoder
	out.Header()
	out.Time(0)
	if len(m.model) > 0 {
		out.SelectDB(0)
		out.Key(rdb.List, m.key)
		out.Length(len(m.model))
	}
	for _, item := range m.model {
		out.String(item)
	}
	out.End()
	return out.Buf
}

func (m *machine) Check(t *rapid.T) {
	l := m.list()
	if l.Len() != len(m.model) || l.entry.Exists() != (len(m.model) > 0) {
		t.Fatalf("length %d, exists %v, want %d items", l.Len(), l.entry.Exists(), len(m.model))
	}
	if len(m.model) == 0 {
		return
	}
	m.compare(t, Head, 0)
	m.compare(t, Tail, 0)
	if !l.isLinked() {
		return
	}
	blocks := 0
	for ref := l.header().ends[Head]; ref != 0; blocks++ {
		b := blockAt(l.entry.Heap(), ref)
		if b.count == 0 || b.start < blockHeader || b.end > b.capacity || b.count > 1 && b.size() > 64<<10 {
			t.Fatalf("bad block %+v", *b)
		}
		ref = b.links[Tail]
	}
	if blocks != l.header().blocks {
		t.Fatalf("%d blocks, header says %d", blocks, l.header().blocks)
	}
}

func newMachine(t rapid.TB) *machine {
	space, err := keyspace.New(1, ValueType)
	if err != nil {
		t.Fatal(err)
	}
	return &machine{space: space, key: []byte("list"), packedSize: -2}
}

func TestListAgainstSlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t)
		defer m.space.Close()
		m.ChangeLimit(t)
		t.Repeat(rapid.StateMachineActions(m))
		for m.snapshot != nil {
			m.StepSnapshot(t)
		}
		m.space.DBs[0].Drop(slots.Full())
		for m.space.Reclaim() {
		}
		if used := m.space.Arena.Used(); used != 0 {
			t.Fatalf("%d bytes are left", used)
		}
	})
}

func TestBlocksStayDense(t *testing.T) {
	const n = 50_000
	kept, dropped := bytes.Repeat([]byte("k"), 30), bytes.Repeat([]byte("d"), 30)
	for _, packedSize := range []int{-2, 128} {
		m := newMachine(t)
		defer m.space.Close()
		m.packedSize = packedSize
		l := m.list()
		expect := func(when string, overhead float64) {
			if got, items := l.entry.Bytes(0), l.Len()*sizeOf(kept); float64(got) > overhead*float64(items) {
				t.Errorf("limit %d, %s: %d bytes for %d of items", packedSize, when, got, items)
			}
		}
		for i := range n {
			l.Push(End(i%2), dropped)
			if i%101 == 0 {
				l.Push(End(i%2), kept)
			}
		}
		expect("after pushes", 1.15)
		l.Remove(dropped, Head, n)
		expect("after removals", 1.25)
	}
}
