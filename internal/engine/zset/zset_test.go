package zset

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

// checkLinks checks every span, fence and backward reference of a list.
func checkLinks(t rapid.TB, s skipSet) {
	var last [maxHeight]step
	var prev arena.Ref
	rank, highest := 0, math.Inf(-1)
	for ref := s.head; ref != 0; prev, ref = ref, s.link(ref, 0).next {
		n := s.node(ref)
		if n.count == 0 || n.prev != prev || int(n.height) > s.height || ref == s.head && int(n.height) != s.height {
			t.Fatalf("the node at rank %d has %d cells, height %d of %d and follows %x, not %x", rank, n.count, n.height, s.height, n.prev, prev)
		}
		for level, from := range last[:n.height] {
			last[level] = (step{ref, rank})
			if ref == s.head {
				continue
			}
			if l := s.link(from.node, level); l.next != ref || l.span != rank-from.rank || l.fence < highest || l.fence > n.cells[0].score() {
				t.Fatalf("level %d: link %+v from rank %d to %d", level, *l, from.rank, rank)
			}
		}
		rank, highest = rank+int(n.count), n.cells[n.count-1].score()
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
	const n, mostBytes, mostLinks = 100_000, 60, 150
	for name, score := range map[string]func(int) float64{
		"rising":    func(i int) float64 { return float64(i) },
		"falling":   func(i int) float64 { return float64(-i) },
		"equal":     func(int) float64 { return 0 },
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
