package dict

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

const someDeadline = 1 << 50

// A machine does the same to a hash or a set, and to a map.
type machine struct {
	space   *keyspace.Space
	isHash  bool
	anyName *rapid.Generator[string]
	limits  Limits
	model   map[string]string

	snapshot *keyspace.Snapshot
	saved    []byte
	image    map[string]string // what the snapshot must write

	cursor    uint64
	unvisited map[string]string // by the running scan, and there since it began
}

var (
	anyInt = rapid.Map(rapid.OneOf(
		rapid.Int64Range(-200, 200), rapid.Int64(),
		rapid.SampledFrom([]int64{-129, -128, 127, 128, 1<<23 - 1, 1 << 23, math.MinInt64, math.MaxInt64}),
	), func(n int64) string { return strconv.FormatInt(n, 10) })
	anyText = rapid.Custom(func(t *rapid.T) string {
		size := rapid.SampledFrom([]int{0, 1, 2, 3, 5, 14, 40, 41, 63, 64, 65, 127, 128, 5000, 70000}).Draw(t, "size")
		return strings.Repeat(rapid.SampledFrom([]string{"0", "9", ":", "\x00", "\xff"}).Draw(t, "fill"), size)
	})
	anyString = rapid.OneOf(anyInt, anyText, rapid.SampledFrom([]string{"-0", "+1", "01", "9223372036854775808"}))
)

func (m *machine) dict() Dict {
	e := m.space.DBs[0].Locate([]byte("dict"))
	return Of(&e)
}

func (m *machine) names(t *rapid.T) []string {
	if len(m.model) == 0 {
		t.Skip("no dict")
	}
	return slices.Sorted(maps.Keys(m.model))
}

func (m *machine) put(t *rapid.T, names ...string) {
	d, value := m.dict(), ""
	if m.isHash {
		d, value = OpenHash(d.e, len(names), m.limits), anyText.Draw(t, "value")
		value = value[:min(len(value), 200_000/len(names))]
	} else {
		d = OpenSet(d.e, []byte(names[0]), len(names), m.limits)
	}
	if len(m.model) == 0 {
		d.e.SetDeadline(someDeadline)
	}
	for _, name := range names {
		if _, had := m.model[name]; d.Put([]byte(name), []byte(value), m.limits) == had {
			t.Fatalf("Put(%.20q) is wrong about its being new", name)
		}
		m.model[name] = value
	}
}

func (m *machine) remove(t *rapid.T, names ...string) {
	d := m.dict()
	for _, name := range names {
		if _, had := m.model[name]; d.Remove([]byte(name)) != had {
			t.Fatalf("Remove(%.20q) is wrong about its being there", name)
		}
		delete(m.model, name)
		delete(m.unvisited, name)
	}
	if d.e.Exists() && d.Len() == 0 {
		d.e.Delete()
	}
}

func (m *machine) Put(t *rapid.T) { m.put(t, rapid.SliceOfN(m.anyName, 1, 4).Draw(t, "names")...) }

// PutAll repeats some names, each time with another value.
func (m *machine) PutAll(t *rapid.T) {
	names := rapid.SliceOfN(m.anyName, 1, 12).Draw(t, "names")
	for i := range rapid.SampledFrom([]int{0, 0, 100, 700}).Draw(t, "more") {
		names = append(names, strconv.Itoa(i*7%500))
	}
	if rapid.Bool().Draw(t, "afresh") {
		m.remove(t, slices.Collect(maps.Keys(m.model))...)
	}
	d, kind, had := m.dict(), Set, len(m.model)
	var words [][]byte
	for i, name := range names {
		words, m.model[name] = append(words, []byte(name)), ""
		if m.isHash {
			kind, m.model[name] = Hash, names[i/2]+"v"
			words = append(words, []byte(m.model[name]))
		}
	}
	if added := d.PutAll(kind, words, m.limits); added != len(m.model)-had {
		t.Fatalf("%d names are new, want %d", added, len(m.model)-had)
	}
	if had == 0 {
		d.e.SetDeadline(someDeadline)
	}
}

func (m *machine) PutAgain(t *rapid.T) { m.put(t, rapid.SampledFrom(m.names(t)).Draw(t, "name")) }

func (m *machine) PutMany(t *rapid.T) {
	first, names := rapid.IntRange(-500, 500).Draw(t, "first"), []string{}
	for i := range rapid.SampledFrom([]int{5, 20, 100, 2500}).Draw(t, "n") {
		names = append(names, strconv.Itoa(first+i))
	}
	m.put(t, names...)
}

func (m *machine) Remove(t *rapid.T) { m.remove(t, anyString.Draw(t, "name")) }

func (m *machine) RemoveMany(t *rapid.T) {
	names := m.names(t)
	kept := rapid.IntRange(0, len(names)-1).Draw(t, "kept")
	m.remove(t, names[kept/2:][:len(names)-kept]...)
}

func (m *machine) Get(t *rapid.T) { m.compare(t, m.dict(), anyString.Draw(t, "name")) }

func (m *machine) GetAll(t *rapid.T) {
	var names [][]byte
	for _, name := range rapid.SliceOfN(rapid.OneOf(anyString, rapid.SampledFrom(m.names(t))), 1, 9).Draw(t, "names") {
		names = append(names, []byte(name))
	}
	visited := 0
	m.dict().GetAll(names, func(got []byte, found bool) bool {
		if want, has := m.model[string(names[visited])]; found != has || string(got) != want {
			t.Fatalf("%.20q is %.20q, %v; want %.20q, %v", names[visited], got, found, want, has)
		}
		visited++
		return true
	})
	if visited != len(names) {
		t.Fatalf("%d answers for %d names", visited, len(names))
	}
}

func (m *machine) compare(t *rapid.T, d Dict, name string) {
	got, found := d.Get([]byte(name))
	if want, has := m.model[name]; found != has || string(got) != want {
		t.Fatalf("Get(%.20q) = %.20q, %v; want %.20q, %v", name, got, found, want, has)
	}
}

// collect returns a visitor that checks pairs against the model, and the names that it has seen.
func (m *machine) collect(t *rapid.T) (visit func(name, value []byte), seen map[string]bool) {
	seen = map[string]bool{}
	return func(name, value []byte) {
		if want, has := m.model[string(name)]; !has || string(value) != want || seen[string(name)] {
			t.Fatalf("got %.20q = %.20q, which is wrong or a repeat", name, value)
		}
		seen[string(name)] = true
	}, seen
}

func (m *machine) Pick(t *rapid.T) {
	d, n := m.dict(), rapid.IntRange(0, len(m.names(t))).Draw(t, "n")
	visit, seen := m.collect(t)
	d.Sample(n, visit)
	if len(seen) != n {
		t.Fatalf("a sample of %d has %d", n, len(seen))
	}
	for name, value := range d.Draws() {
		clear(seen)
		visit(name, value)
		if n == 0 {
			break
		}
		n--
	}
	if name := d.AppendRandom(nil); !d.Contains(name) {
		t.Fatalf("picked %.20q", name)
	}
}

func (m *machine) StepScan(t *rapid.T) {
	if m.cursor == 0 {
		m.unvisited = maps.Clone(m.model)
	}
	visit, seen := m.collect(t)
	m.cursor = m.dict().Scan(m.cursor, rapid.SampledFrom([]int64{1, 10, 1000}).Draw(t, "count"), visit)
	for name := range seen {
		delete(m.unvisited, name)
	}
	if m.cursor == 0 && len(m.unvisited) > 0 {
		t.Fatalf("the scan missed %d names", len(m.unvisited))
	}
}

func (m *machine) ChangeLimits(t *rapid.T) {
	limit := rapid.SampledFrom([]int{512, 128, 64, 8, 1, 0, math.MaxInt})
	m.limits = Limits{Names: limit.Draw(t, "names"), Length: limit.Draw(t, "length"), Ints: limit.Draw(t, "ints")}
}

func (m *machine) ReplaceByCopy(t *rapid.T) {
	m.names(t)
	other, original := m.space.DBs[0].Locate([]byte("other")), m.dict().e
	other.Copy(original)
	original.Take(&other)
}

func (m *machine) Rebuild(t *rapid.T) {
	m.names(t)
	d := m.dict()
	b := Build(d.e, d.e.Type(), rapid.SampledFrom([]int{0, d.Len(), math.MaxInt}).Draw(t, "expected"), m.limits)
	if d.IsInts() {
		b.AddInts(d.AppendInts(nil))
	}
	for name, value := range d.All() {
		b.Add(name, value)
	}
	if n := b.Store(d.e); n != len(m.model) {
		t.Fatalf("built %d names of %d", n, len(m.model))
	}
	if d.e.Deadline() != keyspace.NoDeadline {
		t.Fatal("the deadline outlived its value")
	}
	d.e.SetDeadline(someDeadline)
}

func (m *machine) StepSnapshot(t *rapid.T) {
	if m.snapshot == nil {
		m.snapshot, m.saved, m.image = m.space.Snapshot(slots.Full(), replication.Stamp{}), nil, maps.Clone(m.model)
		return
	}
	chunk, more := m.snapshot.Step()
	m.saved = append(m.saved, chunk...)
	if more {
		return
	}
	m.snapshot = nil
	if got, n := decode(t, m.saved); n != len(m.image) || !maps.Equal(got, m.image) {
		t.Fatalf("the snapshot has %d names that differ from the %d of its moment", n, len(m.image))
	}
}

// decode returns the pairs in a snapshot, and their number with repeats.
func decode(t *rapid.T, snapshot []byte) (pairs map[string]string, n int) {
	var file, commands bytes.Buffer
	sealer := rdb.NewSealer(&file)
	_, _ = sealer.Write(snapshot)
	sealer.Close()
	if _, err := rdb.Decode(&file, func(batch []byte) error { _, err := commands.Write(batch); return err }); err != nil {
		t.Fatal(err)
	}
	pairs, stream := map[string]string{}, resp.NewStream(&commands, math.MaxInt32)
	for args, _, err := stream.Next(); err == nil; args, _, err = stream.Next() {
		for i := 2; i < len(args); i++ {
			switch string(args[0]) {
			case "HSET":
				pairs[string(args[i])], i, n = string(args[i+1]), i+1, n+1
			case "SADD":
				pairs[string(args[i])], n = "", n+1
			}
		}
	}
	return pairs, n
}

func (m *machine) Check(t *rapid.T) {
	d := m.dict()
	visit, seen := m.collect(t)
	for name, value := range d.All() {
		visit(name, value)
		if len(seen) <= 100 {
			m.compare(t, d, string(name))
		}
	}
	if d.Len() != len(m.model) || len(seen) != len(m.model) {
		t.Fatalf("length %d with %d names, want %d", d.Len(), len(seen), len(m.model))
	}
	if d.e.Exists() && d.e.Deadline() != someDeadline {
		t.Fatalf("the deadline became %d", d.e.Deadline())
	}
}

func newSpace(t rapid.TB) *keyspace.Space {
	space, err := keyspace.New(1, HashType, SetType)
	if err != nil {
		t.Fatal(err)
	}
	return space
}

func TestDictAgainstMap(t *testing.T) {
	for name, start := range map[string]machine{
		"hash": {isHash: true, anyName: anyString}, "set": {anyName: anyString}, "integers": {anyName: anyInt},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			m := start
			m.space, m.model = newSpace(t), map[string]string{}
			defer m.space.Close()
			m.ChangeLimits(t)
			t.Repeat(rapid.StateMachineActions(&m))
			for m.snapshot != nil {
				m.StepSnapshot(t)
			}
			for m.cursor != 0 {
				m.StepScan(t)
			}
			m.space.DBs[0].Drop(slots.Full())
			for m.space.Reclaim() {
			}
			if used := m.space.Arena.Used(); used != 0 {
				t.Fatalf("%d bytes are left", used)
			}
		}))
	}
}
