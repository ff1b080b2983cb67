package filter

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

type testingT interface {
	rapid.TB
	Cleanup(func())
}

// newKey returns a key in an empty keyspace, which must be left with no memory in use.
func newKey(t testingT) (*keyspace.Space, *keyspace.Entry) {
	space, err := keyspace.New(1, BloomType, CuckooType)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		defer space.Close()
		space.DBs[0].Drop(slots.Full())
		for space.Reclaim() {
		}
		if used := space.Arena.Used(); used != 0 && !t.Failed() {
			t.Errorf("%d bytes are left", used)
		}
	})
	e := space.DBs[0].Locate([]byte("f"))
	return space, &e
}

func newFilter(t testingT, shape Shape) (*keyspace.Space, *keyspace.Entry) {
	space, e := newKey(t)
	if err := Create(e, shape, MaxSize); err != nil {
		t.Fatal(err)
	}
	return space, e
}

func item(i int) []byte { return strconv.AppendInt(nil, int64(i), 10) }

func fill(t testingT, e *keyspace.Entry, n int) {
	for i := range n {
		if _, err := Add(e, item(i), false, MaxSize); err != nil {
			t.Fatalf("item %d: %v", i, err)
		}
	}
}

func finish(snapshot *keyspace.Snapshot) (file []byte) {
	for more := true; more; {
		var chunk []byte
		chunk, more = snapshot.Step()
		file = append(file, chunk...)
	}
	return file
}

func image(space *keyspace.Space) []byte {
	return finish(space.Snapshot(slots.Full(), replication.Stamp{}))
}

// errorRate checks that a filter has the items that fill gave it, and measures it on others.
func errorRate(t *testing.T, e *keyspace.Entry, n, probes int) float64 {
	for i := range n {
		if !Has(e, item(i)) {
			t.Fatalf("item %d is missing", i)
		}
	}
	wrong := 0
	for i := range probes {
		if Has(e, item(-1-i)) {
			wrong++
		}
	}
	return float64(wrong) / float64(probes)
}

func TestBloomKeepsItsErrorRate(t *testing.T) {
	for _, c := range []struct {
		rate                       float64
		capacity, expansion, items int
	}{
		{0.01, 10_000, 0, 10_000},
		{0.01, 100, 2, 10_000},
		{0.01, 100, 1, 10_000},
		{0.001, 1000, 4, 100_000},
		{0.01, 1, 2, 100},
		{0.3, 500, 2, 50_000},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			_, e := newFilter(t, BloomShape(c.rate, c.capacity, c.expansion))
			fill(t, e, c.items)
			if got := errorRate(t, e, c.items, 50_000); got > c.rate {
				t.Errorf("error rate %g", got)
			}
		})
	}
}

func TestCuckooKeepsItsErrorRate(t *testing.T) {
	for _, bucketSize := range []int{1, 2, 4} {
		_, e := newFilter(t, CuckooShape(1024, 2, bucketSize, 20))
		fill(t, e, 100*1024)
		bound := float64(Describe(e).Layers*2*bucketSize) / 255
		if got := errorRate(t, e, 100*1024, 50_000); got > bound {
			t.Errorf("buckets of %d: error rate %g, above %g", bucketSize, got, bound)
		}
	}
}

func TestBloomOfMoreThan32Bits(t *testing.T) {
	_, e := newFilter(t, BloomShape(0.01, 1e9, 0))
	l := layerOf(e.Payload(), 0)
	if l.size*8 <= 1<<33 {
		t.Fatalf("only %d bits", l.size*8)
	}
	fill(t, e, 1)
	if got := errorRate(t, e, 1, 1000); got != 0 {
		t.Errorf("error rate %g", got)
	}
	var quarters [4]int
	for i := range 1000 {
		offset, _ := l.bit(bloomHash(item(i)), 0)
		quarters[offset*4/l.size]++
	}
	for _, n := range quarters {
		if n < 200 {
			t.Errorf("bits fall in the quarters as %v", quarters)
		}
	}
}

func TestImpossibleShapesAllocateNothing(t *testing.T) {
	space, e := newKey(t)
	for _, shape := range []Shape{
		BloomShape(0.01, 1e18, 2), BloomShape(math.SmallestNonzeroFloat64, math.MaxInt, 2), BloomShape(0.99, math.MaxInt, 0),
		CuckooShape(math.MaxInt, 1, 1, 1), CuckooShape(math.MaxInt, 1, 255, 1), CuckooShape(MaxSize, 1, 2, 1),
	} {
		if err := Create(e, shape, math.MaxInt64); !errors.Is(err, ErrTooLarge) || space.Arena.Used() != 0 {
			t.Errorf("%+v: %v, with %d bytes used", shape, err, space.Arena.Used())
		}
	}
}

func TestGrowthEnds(t *testing.T) {
	for _, c := range []struct {
		shape  Shape
		limit  int64
		layers int
		want   error
	}{
		{BloomShape(0.01, 10, 0), MaxSize, 1, ErrFull},
		{BloomShape(0.01, 1, 1), MaxSize, maxBloomLayers, ErrLayers},
		{BloomShape(0.01, 100, 2), 1000, 2, ErrTooLarge},
		{CuckooShape(64, 0, 2, 20), MaxSize, 1, ErrFull},
		{CuckooShape(8, 1, 2, 20), MaxSize, maxCuckooLayers, ErrLayers},
		{CuckooShape(256, 2, 2, 20), 1000, 2, ErrTooLarge},
	} {
		_, e := newFilter(t, c.shape)
		var err error
		for i := 0; err == nil; i++ {
			_, err = Add(e, item(i), false, c.limit)
		}
		if info := Describe(e); !errors.Is(err, c.want) || info.Layers != c.layers || int64(info.Size) > c.limit {
			t.Errorf("%+v ended with %v", info, err)
		}
	}
}

var anyShape = rapid.Custom(func(t *rapid.T) Shape {
	capacity, expansion := rapid.SampledFrom([]int{8, 9, 30, 200_000}).Draw(t, "capacity"), rapid.IntRange(0, 3).Draw(t, "expansion")
	if rapid.Bool().Draw(t, "bloom") {
		return BloomShape(rapid.Float64Range(1e-9, 0.9).Draw(t, "rate"), capacity, expansion)
	}
	return CuckooShape(capacity, expansion, rapid.IntRange(1, 4).Draw(t, "bucket"), rapid.IntRange(1, 30).Draw(t, "kicks"))
})

// The twin has no limit and gets only what the filter accepted, as a replica does.
func TestFilterAgainstMultiset(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape := anyShape.Draw(t, "shape")
		space, e := newFilter(t, shape)
		twinSpace, twin := newFilter(t, shape)
		model, anyItem := map[int]int{}, rapid.IntRange(0, 300)
		mutate := func() {
			for _, i := range rapid.SliceOfN(anyItem, 50, 200).Draw(t, "items") {
				if shape.Form == CuckooChain && model[i] > 0 && rapid.Bool().Draw(t, "delete") {
					model[i]--
					if !Delete(e, item(i)) || !Delete(twin, item(i)) {
						t.Fatalf("could not delete %d", i)
					}
				} else if _, err := Add(e, item(i), false, int64(rapid.IntRange(0, 2000).Draw(t, "limit"))); err == nil {
					model[i]++
					if _, err := Add(twin, item(i), false, MaxSize); err != nil {
						t.Fatal(err)
					}
				}
			}
		}
		mutate()
		want, snapshot := image(twinSpace), space.Snapshot(slots.Full(), replication.Stamp{})
		start, _ := snapshot.Step()
		start = bytes.Clone(start)
		mutate()
		if !bytes.Equal(append(start, finish(snapshot)...), want) {
			t.Fatal("the snapshot is not the filter of its moment")
		}
		for space.Compact(); space.Reclaim(); {
		}
		*e = space.DBs[0].Locate(e.Key)
		copied := space.DBs[0].Locate([]byte("copy"))
		copied.Copy(e)
		e.Take(&copied)
		if !bytes.Equal(image(space), image(twinSpace)) {
			t.Fatal("the twin differs")
		}
		for i, n := range model {
			if n > 0 && (!Has(e, item(i)) || shape.Form == CuckooChain && Count(e, item(i)) < n) {
				t.Fatalf("item %d, added %d times, is missing", i, n)
			}
		}
	})
}
