package zset

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A machine does the same to a sorted set and to a sorted slice.
type machine struct {
	space  *keyspace.Space
	limits Limits
	model  []Item
	scores map[string]float64 // of the model
	added  int

	snapshot     *keyspace.Snapshot
	saved, image []byte // what the snapshot has written, and what it must write
}

const testKey = "zset"

var (
	anyLimits = rapid.SampledFrom([]Limits{{0, 0}, {3, 64}, {128, 64}, {300, 1 << 20}})
	anyScore  = rapid.OneOf(
		rapid.SampledFrom([]float64{0, 1, -1, 0.5, 255, 1 << 53, -1 << 53, 1<<53 + 2, math.Inf(1), math.Inf(-1)}),
		rapid.Float64Range(-1000, 1000),
	)
	anyMember = rapid.Custom(func(t *rapid.T) []byte {
		size := rapid.SampledFrom([]int{0, 1, 1, 5, 64, 65, 127, 128, 5000, 70000}).Draw(t, "size")
		return bytes.Repeat([]byte{rapid.SampledFrom([]byte{0, 'm', 0xff}).Draw(t, "fill")}, size)
	})
)

func newMachine(t rapid.TB) *machine {
	space, err := keyspace.New(1, ValueType)
	if err != nil {
		t.Fatal(err)
	}
	return &machine{space: space, limits: Limits{128, 64}, scores: map[string]float64{}}
}

func (m *machine) set() Set {
	e := m.space.DBs[0].Locate([]byte(testKey))
	return Of(&e)
}

func (m *machine) rank(t *rapid.T) int {
	if len(m.model) == 0 {
		t.Skip("no set")
	}
	return rapid.IntRange(0, len(m.model)-1).Draw(t, "rank")
}

func (m *machine) span(t *rapid.T) (from, to int) {
	a, b := m.rank(t), m.rank(t)
	return min(a, b), max(a, b) + 1
}

// bulk returns how often to repeat a step, and a source for the choices in each.
func bulk(t *rapid.T) (int, *rand.Rand) {
	return rapid.SampledFrom([]int{1, 5, 70, 900}).Draw(t, "times"), rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
}

func (m *machine) forget(from, to int) {
	for _, item := range m.model[from:to] {
		delete(m.scores, string(item.Member))
	}
	m.model = slices.Delete(m.model, from, to)
}

func (m *machine) put(member []byte, score float64) {
	set := m.set()
	p := set.Find(member)
	set.Put(&p, score, m.limits)
	if old, exists := m.scores[string(member)]; exists {
		at, _ := slices.BinarySearchFunc(m.model, Item{member, old}, Compare)
		m.forget(at, at+1)
	}
	item := Item{member, unsigned(score)}
	at, _ := slices.BinarySearchFunc(m.model, item, Compare)
	m.model, m.scores[string(member)] = slices.Insert(m.model, at, item), item.Score
}

func (m *machine) Put(t *rapid.T) { m.put(anyMember.Draw(t, "member"), anyScore.Draw(t, "score")) }

// Fill adds members whose scores rise, fall, stay the same or scatter.
func (m *machine) Fill(t *rapid.T) {
	times, random := bulk(t)
	score, slope := anyScore.Draw(t, "score"), rapid.IntRange(-1, 1).Draw(t, "slope")
	scatter := rapid.SampledFrom([]int{1, 4, 2000}).Draw(t, "scatter")
	for i := range times {
		m.added++
		m.put(fmt.Appendf(nil, "m%d", m.added), score+float64(i*slope+random.IntN(scatter)))
	}
}

// AddNew adds such members at once, among which one may be a repeat.
func (m *machine) AddNew(t *rapid.T) {
	times, random := bulk(t)
	score, slope := anyScore.Draw(t, "score"), rapid.SampledFrom([]float64{-1, 0, 0.001, 1}).Draw(t, "slope")
	scatter := rapid.SampledFrom([]int{1, 4, 2000}).Draw(t, "scatter")
	var items []Item
	for i := range times {
		m.added++
		items = append(items, Item{fmt.Appendf(nil, "m%d", m.added), score + float64(i)*slope + float64(random.IntN(scatter))})
	}
	want := rapid.SampledFrom([]int{times, times, times/2 + 1}).Draw(t, "distinct")
	if want < times {
		items[want].Member = items[0].Member
	}
	for _, item := range items[:want] {
		m.model, m.scores[string(item.Member)] = append(m.model, Item{item.Member, unsigned(item.Score)}), item.Score
	}
	slices.SortFunc(m.model, Compare)
	if got := m.set().AddNew(items, rapid.SampledFrom([]int{0, 0, math.MaxInt}).Draw(t, "total"), m.limits); got != want {
		t.Fatalf("added %d, want %d", got, want)
	}
}

func (m *machine) Rescore(t *rapid.T) {
	m.rank(t)
	times, random := bulk(t)
	for range times {
		item, other := m.model[random.IntN(len(m.model))], m.model[random.IntN(len(m.model))]
		m.put(item.Member, [...]float64{item.Score + 0.25, item.Score - 1, other.Score}[random.IntN(3)])
	}
}

func (m *machine) Remove(t *rapid.T) {
	from, to := m.span(t)
	times, random := bulk(t)
	for set := m.set(); times > 0 && from < to; times, to = times-1, to-1 {
		at := from + random.IntN(to-from)
		p := set.Find(m.model[at].Member)
		set.Remove(&p)
		m.forget(at, at+1)
	}
}

func (m *machine) RemoveRange(t *rapid.T) {
	from, to := m.span(t)
	m.set().RemoveRange(from, to)
	m.forget(from, to)
}

func (m *machine) Store(t *rapid.T) {
	m.forget(0, m.rank(t))
	m.set().Store(m.model, m.limits)
}

func (m *machine) ChangeLimits(t *rapid.T) {
	m.limits = anyLimits.Draw(t, "limits")
	m.set().Expect(rapid.IntRange(0, 4).Draw(t, "expected"), m.limits)
}

func (m *machine) ReplaceByCopy(t *rapid.T) {
	m.rank(t)
	other, original := m.space.DBs[0].Locate([]byte("other")), m.set().e
	other.Copy(original)
	original.Take(&other)
}

func sameItem(a, b Item) bool { return Compare(a, b) == 0 }

func (m *machine) compare(t *rapid.T, from, to int) {
	for _, reverse := range []bool{false, true} {
		got := slices.Collect(m.set().Range(from, to, reverse))
		if reverse {
			slices.Reverse(got)
		}
		if !slices.EqualFunc(got, m.model[from:to], sameItem) {
			t.Fatalf("ranks %d to %d, reverse %v: got %d items that differ from the model", from, to, reverse, len(got))
		}
	}
}

func (m *machine) Read(t *rapid.T) {
	from, to := m.span(t)
	m.compare(t, from, to)
	set := m.set()
	for rank := from; rank < to; rank++ {
		if p := set.Find(m.model[rank].Member); !p.Exists || !sameItem(p.Item, m.model[rank]) || set.Rank(&p) != rank {
			t.Fatalf("rank %d: exists %v with score %v", rank, p.Exists, p.Score)
		}
	}
	if set.Find([]byte("absent")).Exists {
		t.Fatal("found a member that was never added")
	}
}

func (m *machine) Bounds(t *rapid.T) {
	item, after := m.model[m.rank(t)], rapid.Bool().Draw(t, "after")
	expect := func(b Bound, below func(Item) bool) {
		want := 0
		for want < len(m.model) && below(m.model[want]) {
			want++
		}
		if got := m.set().Below(b); got != want {
			t.Fatalf("%d items below score %v or member %.8q, want %d", got, b.Score, b.Member, want)
		}
	}
	for _, score := range []float64{item.Score, item.Score + 0.125, anyScore.Draw(t, "score")} {
		expect(ScoreBound(score, after), func(i Item) bool { return i.Score < score || after && i.Score == score })
	}
	if m.model[0].Score == m.model[len(m.model)-1].Score {
		member := string(item.Member)
		expect(MemberBound(item.Member, after), func(i Item) bool { return string(i.Member) < member || after && string(i.Member) == member })
	}
}

func (m *machine) Pick(t *rapid.T) {
	n, set, seen := m.rank(t)+1, m.set(), map[string]bool{}
	note := func(item Item) {
		if score, exists := m.scores[string(item.Member)]; !exists || score != item.Score {
			t.Fatalf("picked %.8q with score %v", item.Member, item.Score)
		}
		seen[string(item.Member)] = true
	}
	set.Sample(n, note)
	if len(seen) != n {
		t.Fatalf("a sample of %d has %d different members", n, len(seen))
	}
	for item := range set.Draws(n) {
		note(item)
	}
	clear(seen)
	for cursor := set.Scan(0, n, note); cursor != 0; {
		cursor = set.Scan(cursor, n, note)
	}
	if len(seen) != len(m.model) {
		t.Fatalf("a scan saw %d of %d members", len(seen), len(m.model))
	}
}

func (m *machine) StepSnapshot(t *rapid.T) {
	if m.snapshot == nil {
		m.startSnapshot()
	} else {
		m.stepSnapshot(t)
	}
}

func (m *machine) startSnapshot() {
	var out rdb.Encoder
	out.Header()
	out.Time(0)
	if len(m.model) > 0 {
		out.SelectDB(0)
		out.Key(rdb.ZSet, []byte(testKey))
		out.Length(len(m.model))
	}
	for _, item := range m.model {
		out.String(item.Member)
		out.Float(item.Score)
	}
	out.End()
	m.snapshot, m.saved, m.image = m.space.Snapshot(slots.Full(), replication.Stamp{}), nil, out.Buf
}

func (m *machine) stepSnapshot(t rapid.TB) {
	chunk, more := m.snapshot.Step()
	m.saved = append(m.saved, chunk...)
	if more {
		return
	}
	m.snapshot = nil
	if !bytes.Equal(m.saved, m.image) {
		t.Fatalf("the snapshot wrote %d bytes that differ from the %d of its moment", len(m.saved), len(m.image))
	}
}

func (m *machine) Check(t *rapid.T) {
	set := m.set()
	if set.Len() != len(m.model) || set.e.Exists() != (len(m.model) > 0) {
		t.Fatalf("length %d, exists %v, want %d items", set.Len(), set.e.Exists(), len(m.model))
	}
	m.compare(t, 0, len(m.model))
	if !set.Packed() {
		checkLinks(t, set.skip())
	}
}

// finish ends the snapshot, and checks that dropping the set gives all memory back.
func (m *machine) finish(t rapid.TB) {
	for m.snapshot != nil {
		m.stepSnapshot(t)
	}
	m.space.DBs[0].Drop(slots.Full())
	for m.space.Reclaim() {
	}
	if used := m.space.Arena.Used(); used != 0 {
		t.Fatalf("%d bytes are left", used)
	}
}

func TestSetAgainstSortedSlice(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(t)
		defer m.space.Close()
		m.ChangeLimits(t)
		t.Repeat(rapid.StateMachineActions(m))
		m.finish(t)
	})
}
