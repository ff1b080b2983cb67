package stream

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

type modelEntry struct {
	id    ID
	pairs string
}

type modelPending struct {
	consumer    string
	time, count int64
}

type modelGroup struct {
	delivered ID
	consumers map[string]bool
	pending   map[ID]modelPending
}

// A machine does the same to a stream and to plain slices and maps.
type machine struct {
	space   *keyspace.Space
	limits  Limits
	entries []modelEntry
	last    ID
	groups  map[string]*modelGroup

	snapshot     *keyspace.Snapshot
	saved, image []byte // what the snapshot has written, and what one wrote at once at its moment
}

var (
	anyName = rapid.SampledFrom([]string{"", "a", "ab", "b", "c", "d", strings.Repeat("long", 5000)})
	anyText = rapid.OneOf(
		rapid.SampledFrom([]string{"", "f", "f", "f", "007", "-0"}),
		rapid.Map(rapid.Int64(), func(n int64) string { return strconv.FormatInt(n, 10) }),
		rapid.Map(rapid.SampledFrom([]int{63, 64, 125, 126, 4095, 4096, 16378, 16379}), func(n int) string { return strings.Repeat("x", n) }),
	)
)

func compareIDs(a, b ID) int {
	if a.Less(b) {
		return -1
	} else if a == b {
		return 0
	}
	return 1
}

func (m *machine) stream() Stream {
	e := m.space.DBs[0].Locate([]byte("stream"))
	return Of(&e)
}

// anyID returns an ID at or next to an entry's.
func (m *machine) anyID(t *rapid.T) ID {
	if len(m.entries) == 0 {
		return m.last
	}
	id := rapid.SampledFrom(m.entries).Draw(t, "entry").id
	id.Seq += rapid.Uint64Range(0, 1).Draw(t, "beside")
	return id
}

func (m *machine) anyGroup(t *rapid.T) (Group, *modelGroup) {
	name := rapid.SampledFrom([]string{"g", "g", "g", "", "h", "i"}).Draw(t, "name")
	g, found := m.stream().Group([]byte(name))
	if !found {
		g, m.groups[name] = m.stream().AddGroup([]byte(name), Position{}), &modelGroup{consumers: map[string]bool{}, pending: map[ID]modelPending{}}
	}
	return g, m.groups[name]
}

func anyConsumer(t *rapid.T, g Group, model *modelGroup) (Consumer, string) {
	name := anyName.Draw(t, "consumer")
	c, found := g.Consumer([]byte(name))
	if !found {
		c, model.consumers[name] = g.AddConsumer([]byte(name), 1), true
	}
	return c, name
}

func (m *machine) Add(t *rapid.T) {
	var pairs [][]byte
	for range 2 * rapid.IntRange(1, 2).Draw(t, "pairs") {
		pairs = append(pairs, []byte(anyText.Draw(t, "text")))
	}
	s, text := m.stream(), string(bytes.Join(pairs, []byte(" ")))
	m.last = ID{m.last.Ms + rapid.SampledFrom([]uint64{1, 200, 1 << 40}).Draw(t, "ms"), rapid.Uint64Range(0, 1<<63).Draw(t, "seq")}
	for range min(rapid.SampledFrom([]int{1, 3, 300}).Draw(t, "times"), 1+20000/len(text)) {
		m.last.Seq += 2
		s.Add(m.last, pairs, m.limits)
		m.entries = append(m.entries, modelEntry{m.last, text})
	}
}

func (m *machine) Delete(t *rapid.T) {
	id, had := m.anyID(t), len(m.entries)
	m.entries = slices.DeleteFunc(m.entries, func(e modelEntry) bool { return e.id == id })
	if m.stream().Delete(id) != (len(m.entries) < had) {
		t.Fatalf("Delete(%v) answers wrongly", id)
	}
}

func (m *machine) Trim(t *rapid.T) {
	trim := Trim{Keep: rapid.IntRange(0, len(m.entries)).Draw(t, "keep"), Through: m.anyID(t), WholeBlocks: rapid.Bool().Draw(t, "whole")}
	want := 0
	for want < len(m.entries)-trim.Keep && !trim.Through.Less(m.entries[want].id) {
		want++
	}
	got := m.stream().Trim(trim)
	if got > want || got < want && !trim.WholeBlocks {
		t.Fatalf("%+v removed %d entries, want %d", trim, got, want)
	}
	m.entries = m.entries[got:]
}

// LowerLast makes the IDs of deleted entries usable again.
func (m *machine) LowerLast(*rapid.T) {
	m.last = m.stream().Top()
	m.stream().SetHistory(m.last, ID{}, int64(len(m.entries)))
}

func (m *machine) ChangeLimits(t *rapid.T) {
	m.limits = Limits{rapid.SampledFrom([]int{0, 200, 4096}).Draw(t, "bytes"), rapid.SampledFrom([]int{0, 1, 2, 100}).Draw(t, "entries")}
}

func collect(c Cursor) (entries []modelEntry) {
	for c.Next() {
		var texts []string
		for range c.Pairs {
			field, value := c.NextPair()
			for _, e := range []Element{field, value} {
				if e.Text == nil {
					e.Text = strconv.AppendInt(nil, e.Number, 10)
				}
				texts = append(texts, string(e.Text))
			}
		}
		entries = append(entries, modelEntry{c.ID, strings.Join(texts, " ")})
	}
	return entries
}

func (m *machine) between(low, high ID) []modelEntry {
	return slices.DeleteFunc(slices.Clone(m.entries), func(e modelEntry) bool { return e.id.Less(low) || high.Less(e.id) })
}

func (m *machine) Read(t *rapid.T) { m.compare(t, m.anyID(t), m.anyID(t)) }

func (m *machine) compare(t *rapid.T, low, high ID) {
	want, backward := m.between(low, high), collect(m.stream().Reverse(low, high))
	slices.Reverse(backward)
	if got := collect(m.stream().Range(low, high)); !slices.Equal(got, want) || !slices.Equal(backward, want) {
		t.Fatalf("from %v to %v: %d entries, and %d backward, differ from the %d wanted", low, high, len(got), len(backward), len(want))
	}
}

func (m *machine) Deliver(t *rapid.T) {
	g, model := m.anyGroup(t)
	c, name := anyConsumer(t, g, model)
	next, _ := model.delivered.Next()
	unread, cursor := m.between(next, MaxID), g.Unread()
	for _, want := range unread[:rapid.IntRange(0, len(unread)).Draw(t, "count")] {
		if !cursor.Next() || cursor.ID != want.id {
			t.Fatalf("delivered %v, want %v", cursor.ID, want.id)
		}
		g.Advance(&cursor)
		g.SetPending(Pending{want.id, c, int64(len(unread)), 1})
		model.delivered, model.pending[want.id] = want.id, modelPending{name, int64(len(unread)), 1}
	}
}

func (m *machine) Claim(t *rapid.T) {
	g, model := m.anyGroup(t)
	c, name := anyConsumer(t, g, model)
	id := m.anyID(t)
	if _, found := g.Lookup(id); found != (len(m.between(id, id)) == 1) {
		t.Fatalf("Lookup(%v) answers wrongly", id)
	}
	g.SetPending(Pending{id, c, 5, 7})
	model.pending[id] = modelPending{name, 5, 7}
}

func (m *machine) Acknowledge(t *rapid.T) {
	g, model := m.anyGroup(t)
	for _, e := range m.between(m.anyID(t), m.anyID(t)) {
		if _, pending := model.pending[e.id]; g.Acknowledge(e.id) != pending {
			t.Fatalf("Acknowledge(%v) answers wrongly", e.id)
		}
		delete(model.pending, e.id)
	}
}

func (m *machine) RemoveMember(t *rapid.T) {
	g, model := m.anyGroup(t)
	if rapid.Bool().Draw(t, "all") {
		delete(m.groups, string(g.Name()))
		g.Destroy()
		return
	}
	c, name := anyConsumer(t, g, model)
	g.RemoveConsumer(c)
	delete(model.consumers, name)
	maps.DeleteFunc(model.pending, func(_ ID, p modelPending) bool { return p.consumer == name })
}

func (m *machine) ReplaceByCopy(*rapid.T) {
	other, original := m.space.DBs[0].Locate([]byte("other")), m.stream().entry
	other.Copy(&original)
	original.Take(&other)
}

func (m *machine) Compact(t *rapid.T) {
	m.space.Compact()
	for range rapid.IntRange(1, 3).Draw(t, "steps") {
		m.space.Reclaim()
	}
}

func (m *machine) StepSnapshot(t *rapid.T) {
	if m.snapshot == nil {
		m.stream()
		m.snapshot, m.saved = m.space.Snapshot(slots.Full(), replication.Stamp{}), nil
		for m.step() {
		}
		m.snapshot, m.saved, m.image = m.space.Snapshot(slots.Full(), replication.Stamp{}), nil, m.saved
		return
	}
	if !m.step() && !bytes.Equal(m.saved, m.image) {
		t.Fatalf("the snapshot wrote %d bytes that differ from the %d of its moment", len(m.saved), len(m.image))
	}
}

func (m *machine) step() bool {
	chunk, more := m.snapshot.Step()
	m.saved = append(m.saved, chunk...)
	if !more {
		m.snapshot = nil
	}
	return more
}

func (m *machine) Check(t *rapid.T) {
	s, first := m.stream(), ID{}
	if len(m.entries) > 0 {
		first = m.entries[0].id
	}
	if s.Len != len(m.entries) || s.First != first || s.Last != m.last {
		t.Fatalf("got %+v, want %d entries from %v, and the last ID %v", s.Totals, len(m.entries), first, m.last)
	}
	m.compare(t, ID{}, MaxID)
	var names []string
	for g := range s.Groups() {
		names = append(names, string(g.Name()))
		checkGroup(t, g, m.groups[string(g.Name())])
	}
	if !slices.Equal(names, slices.Sorted(maps.Keys(m.groups))) {
		t.Fatalf("the groups are %q", names)
	}
}

func checkGroup(t *rapid.T, g Group, model *modelGroup) {
	var names []string
	owned := 0
	for c := range g.Consumers() {
		names = append(names, string(c.Name()))
		for p := range g.PendingFrom(ID{}, c) {
			want := model.pending[p.ID]
			owned++
			if p.Consumer != c || want != (modelPending{names[len(names)-1], p.Time, p.Count}) {
				t.Fatalf("%v is pending wrongly", p.ID)
			}
		}
	}
	var ids []ID
	for p := range g.PendingFrom(ID{}, Consumer{}) {
		ids = append(ids, p.ID)
	}
	if !slices.Equal(names, slices.Sorted(maps.Keys(model.consumers))) || owned != len(ids) || g.PendingCount() != len(ids) ||
		!slices.Equal(ids, slices.SortedFunc(maps.Keys(model.pending), compareIDs)) {
		t.Fatalf("%d consumers own %d of %d pending entries, want %d and %d", len(names), owned, len(ids), len(model.consumers), len(model.pending))
	}
}

func newMachine(t rapid.TB) *machine {
	space, err := keyspace.New(1, ValueType)
	if err != nil {
		t.Fatal(err)
	}
	return &machine{space: space, groups: map[string]*modelGroup{}, limits: Limits{4096, 100}}
}

// empty frees everything, and returns the number of steps that took.
func (m *machine) empty(t rapid.TB) (steps int) {
	for m.space.DBs[0].Drop(slots.Full()); m.space.Reclaim(); {
		steps += min(m.space.PendingFrees(), 1)
	}
	if used := m.space.Arena.Used(); used != 0 {
		t.Fatalf("%d bytes are left", used)
	}
	return steps
}

func TestStreamAgainstModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t)
		defer m.space.Close()
		m.ChangeLimits(t)
		t.Repeat(rapid.StateMachineActions(m))
		for m.snapshot != nil {
			m.StepSnapshot(t)
		}
		m.empty(t)
	})
}

func TestBigStreamIsHandledInSteps(t *testing.T) {
	const n = 200_000
	m := newMachine(t)
	defer m.space.Close()
	s, pairs := m.stream(), [][]byte{[]byte("f"), []byte("v")}
	kept, destroyed := s.AddGroup([]byte("kept"), Position{}), s.AddGroup([]byte("destroyed"), Position{})
	one := destroyed.AddConsumer(nil, 0)
	for i := range uint64(n) {
		id := ID{i, 1}
		s.Add(id, pairs, Limits{Entries: 10})
		destroyed.SetPending(Pending{ID: id, Consumer: one})
		if i%10 == 0 {
			kept.SetPending(Pending{ID: id, Consumer: kept.AddConsumer(fmt.Append(nil, i), 0)})
		}
	}
	for m.snapshot = m.space.Snapshot(slots.Full(), replication.Stamp{}); m.step(); m.saved = nil {
		if len(m.saved) > 128<<10 {
			t.Fatalf("a step of a snapshot wrote %d bytes", len(m.saved))
		}
	}
	before, steps := m.space.Arena.Moves(), 0
	for m.space.Compact(); m.space.Reclaim(); before = m.space.Arena.Moves() {
		steps++
		if m.space.Arena.Moves()-before > 4096 {
			t.Fatalf("a step of a compaction moved %d blocks", m.space.Arena.Moves()-before)
		}
	}
	destroyed, _ = m.stream().Group([]byte("destroyed"))
	destroyed.Destroy()
	if m.space.PendingFrees() != 1 {
		t.Error("a big group was freed at once")
	}
	if freeing := m.empty(t); freeing < 20 || steps < 20 {
		t.Errorf("freeing took only %d steps, and compacting %d", freeing, steps)
	}
}
