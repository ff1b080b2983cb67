package table

import (
	"bytes"
	"maps"
	"slices"
	"strconv"
	"testing"

	"github.com/slotkv/slotkv/internal/engine/arena"
)

func TestKeysOfEveryLengthOfLength(t *testing.T) {
	for _, size := range []int{0, 1, 127, 128, 1<<14 - 1, 1 << 14, 1 << 21} {
		key := bytes.Repeat([]byte{'k'}, size)
		item := make([]byte, testPrefix+KeySize(key))
		rest := PutKey(item[testPrefix:], key)
		if start, end := KeyBounds(item, testPrefix); len(rest) != 0 || !bytes.Equal(item[start:end], key) {
			t.Errorf("a key of %d bytes lies at %d to %d, with %d to spare", size, start, end, len(rest))
		}
	}
}

func TestMatchFindsExactlyThePlacesWithATag(t *testing.T) {
	for _, tags := range [][2]byte{{0, 1}, {1, 0}, {0x80, 0}, {0x7f, 0xff}, {0xff, 0xfe}} {
		for want := range placeSet(1 << places) {
			var b bucket
			for i := range places {
				b.tags[i] = tags[1-want>>i&1]
			}
			if got := b.match(tags[0]); got != want {
				t.Fatalf("match(%#x) in %x = %010b", tags[0], b.tags, got)
			}
		}
	}
}

// The bucket arrays grow into large blocks, which a snapshot copies by the page.
func TestABigTableIsSnapshottedWhileItGrowsAndEmpties(t *testing.T) {
	m := newModel(t)
	for m.Len() < 20_000 {
		m.insert()
	}
	running := m.beginSnapshot(t)
	for m.Len() < 60_000 {
		m.insert()
		if m.Len()%5 == 0 {
			running.step(t, m, 1)
		}
	}
	m.check(t)
	for m.Len() > 0 {
		m.remove(0)
		if m.Len()%10 == 0 {
			running.step(t, m, 1)
		}
		if m.Overhead() > 8*bucketSize*m.Len() {
			t.Fatalf("%d items have %d bytes of buckets", m.Len(), m.Overhead())
		}
	}
	running.step(t, m, len(running.left)+1)
	if m.arena.Used() != 0 || *m.Header != (Header{}) {
		t.Errorf("an empty table holds %d bytes: %+v", m.arena.Used(), *m.Header)
	}
}

func TestCollidingKeysShareAChain(t *testing.T) {
	m := newModel(t)
	key := []byte("same hash")
	var items []arena.Ref
	for range 5 * places {
		items = append(items, m.newItem(string(key)))
		m.Insert(items[len(items)-1], Hash(key), false)
	}
	for len(items) > 0 {
		if got := slices.Sorted(m.Items(m.Heap.View())); !slices.Equal(got, items) {
			t.Fatalf("the table has %x, want %x", got, items)
		}
		middle := len(items) / 2
		m.Remove(items[middle], Hash(key))
		m.Heap.Free(items[middle])
		items = slices.Delete(items, middle, middle+1)
	}
	if m.arena.Used() != 0 {
		t.Errorf("%d bytes are left", m.arena.Used())
	}
}

// A collection that is only read stays half resized, so that must not favour any items.
func TestRandomIsFairDuringAShrink(t *testing.T) {
	m := newModel(t)
	for m.Len() < 500 {
		m.insert()
	}
	for !m.Rehashing() || m.frontier < 1<<31 {
		m.remove(0)
	}
	const each = 2000 // The bounds below are over 10 standard deviations from this.
	picks := map[arena.Ref]int{}
	for range each * m.Len() {
		picks[m.Random()]++
	}
	counts := slices.Sorted(maps.Values(picks))
	if least, most := counts[0], counts[len(counts)-1]; len(counts) != m.Len() || least < each*2/3 || most > each*4/3 {
		t.Errorf("%d of %d items were picked, between %d and %d times", len(counts), m.Len(), least, most)
	}
}

func TestSampleIsFair(t *testing.T) {
	m := newModel(t)
	check := func(state string) {
		const each = 2000 // The bounds below are over 7 standard deviations from this.
		picks := map[arena.Ref]int{}
		for range each * m.Len() / 2 {
			for _, item := range m.Sample(2, m.Len(), false, nil) {
				picks[item]++
			}
		}
		counts := slices.Sorted(maps.Values(picks))
		if least, most := counts[0], counts[len(counts)-1]; len(counts) != m.Len() || least < each*5/6 || most > each*7/6 {
			t.Errorf("%s, %d of %d items were picked, between %d and %d times", state, len(counts), m.Len(), least, most)
		}
		if all := m.Sample(m.Len(), m.Len(), false, nil); len(all) != m.Len() {
			t.Errorf("%s, a sample of all %d items has %d", state, m.Len(), len(all))
		}
	}
	for m.Len() < 5 {
		m.insert()
	}
	check("in one bucket")
	for m.Len() < 200 || !m.Rehashing() || m.frontier < 1<<31 {
		m.insert()
	}
	check("while growing")
	for !m.Rehashing() || m.oldBits < m.bits {
		m.remove(0)
	}
	check("while shrinking")
}

// The bound is in steps: what they take in time is the benchmark's business.
func TestNoInsertionMovesMoreThanTwoChains(t *testing.T) {
	m := newModel(t)
	for i := 0; m.bits <= slowBits || m.Rehashing(); i++ {
		key, before := strconv.Itoa(i), *m.Header
		m.Insert(m.newItem(key), Hash([]byte(key)), false)
		if before.Rehashing() && uint64(m.frontier-before.frontier)<<before.oldBits>>maxBits > rehashStep {
			t.Fatalf("item %d took the frontier from %#x to %#x", i, before.frontier, m.frontier)
		}
	}
	if most := (growLoad + 2) << slowBits; m.Len() > most {
		t.Errorf("the rehash ended at %d items, not by %d", m.Len(), most)
	}
	for i := range m.Len() {
		if key := []byte(strconv.Itoa(i)); m.Find(key, Hash(key)) == 0 {
			t.Fatalf("item %d is lost", i)
		}
	}
}
