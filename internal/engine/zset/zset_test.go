package zset

import (
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

// checkLinks checks every span and fence of a list.
func checkLinks(t rapid.TB, s skipSet) {
	var last [maxHeight]step
	rank, highest := 0, math.Inf(-1)
	for ref := s.head; ref != 0; ref = s.link(ref, 0).next {
		n := s.node(ref)
		if n.count == 0 || int(n.height) > s.height || ref == s.head && int(n.height) != s.height {
			t.Fatalf("the node at rank %d has %d cells, and height %d of %d", rank, n.count, n.height, s.height)
		}
		for level, from := range last[:n.height] {
			last[level] = (step{ref, rank})
			if ref == s.head {
				continue
			}
			if l := s.link(from.node, level); l.next != ref || l.span != rank-from.rank || l.fence < highest || l.fence > s.score(n.item(0)) {
				t.Fatalf("level %d: link %+v from rank %d to %d", level, *l, from.rank, rank)
			}
		}
		rank, highest = rank+n.len(), s.score(n.item(n.len()-1))
	}
	for level, from := range last[:s.height] {
		if s.link(from.node, level).next != 0 {
			t.Fatalf("level %d goes on after its last node", level)
		}
	}
}

func member(i int) []byte { return fmt.Appendf(nil, "m:%012d", i) }

// fill adds n members, without the model.
func (m *machine) fill(n int, score func(i int) float64) Set {
	set := m.set()
	for i := range n {
		p := set.Find(member(i))
		set.Put(&p, score(i), m.limits)
	}
	return set
}

func TestBigSetChangesUnderASnapshot(t *testing.T) {
	const n = 20_000
	m, random := newMachine(t), rand.New(rand.NewPCG(1, 2))
	defer m.space.Close()
	for i := range n {
		m.put(member(i), float64(i/3))
	}
	steps := 0
	for m.startSnapshot(); m.snapshot != nil; steps++ {
		for range 200 {
			m.put(member(random.IntN(2*n)), float64(random.IntN(n)))
		}
		from := random.IntN(len(m.model) - 500)
		m.set().RemoveRange(from, from+500)
		m.forget(from, from+500)
		m.stepSnapshot(t)
	}
	if steps < 5 {
		t.Errorf("the snapshot took only %d steps", steps)
	}
	checkLinks(t, m.set().skip())
	if !slices.EqualFunc(slices.Collect(m.set().All()), m.model, sameItem) {
		t.Error("the set differs from the model")
	}
	m.finish(t)
}

// A search follows about two links on each level, so the longest way says that it is logarithmic.
func TestBigSetsAreSmallAndShallow(t *testing.T) {
	const n, mostBytes, mostLinks = 100_000, 41, 150
	for name, score := range map[string]func(int) float64{
		"rising":    func(i int) float64 { return float64(i) },
		"falling":   func(i int) float64 { return float64(-i) },
		"equal":     func(int) float64 { return 0 },
		"random":    func(int) float64 { return rand.Float64() },
		"scattered": func(i int) float64 { return float64(uint32(i) * 2654435761) },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			defer m.space.Close()
			set := m.fill(n, score)
			exact, estimate := set.e.Bytes(0), set.e.Bytes(5)
			if exact > n*mostBytes || estimate < exact/2 || estimate > 2*exact {
				t.Errorf("%d bytes, estimated as %d, for %d members of 14", exact, estimate, n)
			}
			s := set.skip()
			checkLinks(t, s)
			for rank := 0; rank < n; rank += 997 {
				at, links := step{node: s.head}, 0
				for level := s.height - 1; level >= 0; level-- {
					for l := s.link(at.node, level); l.next != 0 && at.rank+l.span <= rank; l = s.link(at.node, level) {
						at, links = step{l.next, at.rank + l.span}, links+1
					}
				}
				if links > mostLinks {
					t.Fatalf("rank %d is %d links away", rank, links)
				}
			}
		})
	}
}

// A huge member lies in the upper half of the arena, so its node has fewer and wider cells.
func TestWideCellsAmongNarrowOnes(t *testing.T) {
	const n = 3000
	m, random := newMachine(t), rand.New(rand.NewPCG(3, 4))
	defer m.space.Close()
	name := func(i int) []byte {
		if i%150 == 0 {
			return append(member(i), make([]byte, 20_000)...)
		}
		return member(i)
	}
	for i := range 10 * n {
		if i < n {
			m.put(member(n+i), float64(i))
			continue
		}
		m.put(name(random.IntN(n)), float64(random.IntN(n)))
		if i%300 == 0 {
			from := random.IntN(len(m.model) - 200)
			m.set().RemoveRange(from, from+200)
			m.forget(from, from+200)
			checkLinks(t, m.set().skip())
		}
	}
	if !slices.EqualFunc(slices.Collect(m.set().All()), m.model, sameItem) {
		t.Error("the set differs from the model")
	}
	m.finish(t)
}

func TestCompactionWidensFullNodes(t *testing.T) {
	if !arena.Invariants {
		t.Skip("only the invariants tag makes a compaction move every block")
	}
	const n = 20_000
	m := newMachine(t)
	defer m.space.Close()
	var highest arena.Ref
	for i := range n {
		m.put(member(i), float64(i/3))
		highest = max(highest, m.set().Find(member(i)).ref)
	}
	defer func(was arena.Ref) { firstWideRef = was }(firstWideRef)
	firstWideRef = 1 << bits.Len64(uint64(highest))
	var fillers []arena.Ref
	heap := m.set().e.Heap()
	for len(fillers) == 0 || fillers[len(fillers)-1] < firstWideRef {
		fillers = append(fillers, heap.Alloc(1024))
	}
	for m.space.Compact(); m.space.Compacting(); {
		m.space.Reclaim()
	}
	set, wide := m.set(), 0
	checkLinks(t, set.skip())
	for rank, item := range m.model {
		place := set.Find(item.Member)
		var p path
		set.skip().seekItem(&p, &place)
		if !sameItem(place.Item, item) || p.rank() != rank {
			t.Fatalf("member %d has rank %d and score %v", rank, p.rank(), place.Score)
		}
		if place.ref >= firstWideRef {
			wide++
			if set.skip().node(p.steps[0].node).width != wideCell {
				t.Fatalf("member %d has a narrow cell", rank)
			}
		}
	}
	if wide < maxCells {
		t.Errorf("only %d members have crossed the line", wide)
	}
	for _, filler := range fillers {
		heap.Free(filler)
	}
	m.finish(t)
}

func TestACellIsNotFoundAcrossTwoOthers(t *testing.T) {
	var n node
	n.set([]arena.Ref{0x22221111 << refShift, 0x44443333 << refShift, 0x33332222 << refShift})
	if got := n.index(0x33332222 << refShift); got != 2 {
		t.Errorf("found at %d", got)
	}
}

func TestSortAgreesWithCompare(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		times, random := bulk(t)
		scores := rapid.SliceOfN(anyScore, 1, 100).Draw(t, "scores")
		var items []Item
		for _, i := range random.Perm(times) {
			items = append(items, Item{fmt.Appendf(nil, "m%d%s%d", i%3, strings.Repeat("\x00", i%11), i), scores[random.IntN(len(scores))]})
		}
		want := slices.SortedFunc(slices.Values(items), Compare)
		Sort(items)
		if !slices.EqualFunc(items, want, sameItem) {
			t.Fatal("the orders differ")
		}
	})
}

func TestMemberBoundsAcrossNodes(t *testing.T) {
	const n = 2000
	m := newMachine(t)
	defer m.space.Close()
	set := m.fill(n, func(int) float64 { return 7 })
	for i := range n {
		if before, after := set.Below(MemberBound(member(i), false)), set.Below(MemberBound(member(i), true)); before != i || after != i+1 {
			t.Fatalf("member %d lies between %d and %d", i, before, after)
		}
	}
}

func TestEveryMemberCanBePicked(t *testing.T) {
	for _, n := range []int{20, 200} {
		m := newMachine(t)
		defer m.space.Close()
		set, sampled, drawn := m.fill(n, func(i int) float64 { return float64(i) }), map[float64]bool{}, map[float64]bool{}
		for item := range set.Draws(50 * n) {
			drawn[item.Score] = true
			set.Sample(1, func(item Item) { sampled[item.Score] = true })
		}
		if len(sampled) != n || len(drawn) != n {
			t.Errorf("of %d members, %d were sampled and %d drawn", n, len(sampled), len(drawn))
		}
	}
}

func BenchmarkBigSet(b *testing.B) {
	const n = 1 << 20
	m := newMachine(b)
	defer m.space.Close()
	set, members := m.fill(n, func(int) float64 { return rand.Float64() }), make([]byte, 0, 14*n)
	for range n {
		members = append(members, member(rand.IntN(n))...)
	}
	find := func(i int) Place { return set.Find(members[i%n*14:][:14]) }
	b.Run("rescore", func(b *testing.B) {
		for i := range b.N {
			p := find(i)
			set.Put(&p, rand.Float64(), m.limits)
		}
	})
	b.Run("rank", func(b *testing.B) {
		for i := range b.N {
			p := find(i)
			set.Rank(&p)
		}
	})
}
