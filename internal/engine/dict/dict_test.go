package dict

import (
	"bytes"
	"math"
	"strconv"
	"testing"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

var unlimited = Limits{Names: math.MaxInt, Length: math.MaxInt, Ints: math.MaxInt}

func newEntry(t *testing.T) *keyspace.Entry {
	space := newSpace(t)
	t.Cleanup(func() { space.Close() })
	e := space.DBs[0].Locate([]byte("dict"))
	return &e
}

func TestFlatFormsEndWhateverTheLimits(t *testing.T) {
	set := OpenSet(newEntry(t), []byte("0"), 1, unlimited)
	for i := range maxFlatNames + 1 {
		if set.isTable() {
			t.Fatalf("a table at %d integers", i)
		}
		set.Put([]byte(strconv.Itoa(i)), nil, unlimited)
	}
	hash := OpenHash(newEntry(t), 1, unlimited)
	for _, name := range []string{"a", "b"} {
		hash.Put([]byte(name), make([]byte, maxFlatBytes/2), unlimited)
	}
	if !set.isTable() || set.Len() != maxFlatNames+1 || !hash.isTable() || hash.Len() != 2 {
		t.Errorf("forms %d and %d, with %d and %d names", set.e.Form(), hash.e.Form(), set.Len(), hash.Len())
	}
}

// A name is expected 500 times. The bounds are nine standard deviations away for a fair pick.
func TestPicksAreFair(t *testing.T) {
	const names, each = 100, 500
	for form, limits := range map[keyspace.Form]Limits{
		IntSet: unlimited, PackedSet: {Names: names, Length: 64}, TableSet: {},
	} {
		d := OpenSet(newEntry(t), []byte("0"), names, limits)
		for i := range names {
			d.Put([]byte(strconv.Itoa(i)), nil, limits)
		}
		if d.e.Form() != form {
			t.Fatalf("form %d, want %d", d.e.Form(), form)
		}
		for _, n := range []int{1, 5, 50} {
			counts := map[string]int{}
			for range names * each / n {
				if n == 1 {
					counts[string(d.AppendRandom(nil))]++
				} else {
					d.Sample(n, func(name, _ []byte) { counts[string(name)]++ })
				}
			}
			for name := range d.All() {
				if got := counts[string(name)]; got < each-200 || got > each+200 {
					t.Errorf("form %d, %d at a time: %s was picked %d times", form, n, name, got)
				}
			}
		}
	}
}

func TestDigitsTakeHalfTheRoom(t *testing.T) {
	d := OpenHash(newEntry(t), 10, unlimited)
	for i := range 10 {
		d.Put([]byte("00000000000"+strconv.Itoa(i)), bytes.Repeat([]byte("v"), 32), unlimited)
	}
	if size := len(d.e.Payload()); size != 402 {
		t.Errorf("%d bytes", size)
	}
}

func TestScanOfASetThatIsReplacedAtEachStep(t *testing.T) {
	const n = 1000
	d, cursor, seen := Of(newEntry(t)), uint64(0), map[string]bool{}
	for step := 0; step == 0 || cursor != 0; step++ {
		if step == 10 {
			t.Fatal("the scan does not end")
		}
		draft := Build(d.e, Set, 0, Limits{})
		for i := range n {
			draft.Add([]byte(strconv.Itoa(i)), nil)
		}
		draft.Store(d.e)
		cursor = d.Scan(cursor, 10, func(name, _ []byte) { seen[string(name)] = true })
	}
	if len(seen) != n {
		t.Errorf("saw %d members", len(seen))
	}
}
