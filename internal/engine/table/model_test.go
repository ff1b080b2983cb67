package table

import (
	"iter"
	"maps"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/internal/engine/arena"
	"github.com/slotkv/slotkv/pkg/slots"
)

const testPrefix = 3

type entry struct {
	item   arena.Ref
	marked bool
}

// A model does to a Go map what it does to a table.
type model struct {
	Table
	arena   *arena.Arena
	entries map[string]entry
	keys    []string // in an order that does not depend on the hash's seed
	made    int
}

type failer interface {
	Fatalf(string, ...any)
	Cleanup(func())
}

func newModel(t failer) *model {
	a, err := arena.New()
	if err != nil {
		t.Fatalf("%v", err)
	}
	t.Cleanup(func() { a.Close() })
	return &model{Table: Table{new(Header), a.Heap(0), testPrefix}, arena: a, entries: map[string]entry{}}
}

func (m *model) newItem(key string) arena.Ref {
	size := testPrefix + KeySize([]byte(key))
	item := m.Heap.Alloc(size)
	PutKey(m.Heap.Edit(item, 0, size)[testPrefix:], []byte(key))
	return item
}

// insert adds a new key. The first is empty, and some need a longer length or a large block.
func (m *model) insert() {
	key := strconv.Itoa(m.made)
	switch {
	case m.made == 0:
		key = ""
	case m.made%499 == 0:
		key += strings.Repeat("x", 20_000)
	case m.made%13 == 0:
		key += strings.Repeat("x", 125)
	}
	m.made++
	e := entry{m.newItem(key), m.made%3 == 0}
	m.Insert(e.item, Hash([]byte(key)), e.marked)
	m.entries[key], m.keys = e, append(m.keys, key)
}

func (m *model) remove(i int) string {
	key, last := m.keys[i], len(m.keys)-1
	m.Remove(m.entries[key].item, Hash([]byte(key)))
	m.Heap.Free(m.entries[key].item)
	delete(m.entries, key)
	m.keys[i], m.keys = m.keys[last], m.keys[:last]
	return key
}

func (m *model) replace(key string) {
	old := m.entries[key]
	m.entries[key] = entry{m.newItem(key), !old.marked}
	m.Replace(old.item, m.entries[key].item, Hash([]byte(key)), !old.marked)
	m.Heap.Free(old.item)
}

// change makes one run of changes, long enough to start or end a resize, and returns the removed keys.
func (m *model) change(t *rapid.T) (removed []string) {
	kind := rapid.IntRange(0, 3).Draw(t, "kind")
	n := rapid.IntRange(1, 20).Draw(t, "run") * rapid.SampledFrom([]int{1, 8, 40}).Draw(t, "scale")
	for i := range n {
		switch {
		case kind == 0:
			m.insert()
		case len(m.keys) == 0:
		case kind == 1:
			removed = append(removed, m.remove(i*7%len(m.keys)))
		case kind == 2:
			m.replace(m.keys[i*7%len(m.keys)])
		case i < 3:
			m.Rehash()
		}
	}
	return removed
}

// takeFrom crosses off an item that a walk has yielded.
func takeFrom(t failer, left map[string]entry, view arena.View, item arena.Ref) {
	block := view.Block(item)
	start, end := KeyBounds(block, testPrefix)
	key := string(block[start:end])
	if left[key].item != item {
		t.Fatalf("the walk gave item %#x with key %.20q, which is wrong or a repeat", item, key)
	}
	delete(left, key)
}

func (m *model) check(t failer) {
	for key, e := range m.entries {
		if got := m.Find([]byte(key), Hash([]byte(key))); got != e.item {
			t.Fatalf("Find(%.20q) = %#x, want %#x", key, got, e.item)
		}
	}
	left := maps.Clone(m.entries)
	for item := range m.Items(m.Heap.View()) {
		takeFrom(t, left, m.Heap.View(), item)
	}
	if len(left) > 0 || m.Len() != len(m.entries) {
		t.Fatalf("Len is %d of %d, and the walk missed %d", m.Len(), len(m.entries), len(left))
	}
	m.checkMarks(t)
	if m.Len() > 0 {
		if item := m.Random(); m.entries[string(m.Key(item))].item != item {
			t.Fatalf("Random gave %#x, which is not in the table", item)
		}
	}
}

func (m *model) checkMarks(t failer) {
	items, at := m.ScanMarked(0, nil)
	for at != 0 {
		items, at = m.ScanMarked(at, items)
	}
	marked := maps.Clone(m.entries)
	maps.DeleteFunc(marked, func(_ string, e entry) bool { return !e.marked })
	for _, item := range items {
		takeFrom(t, marked, m.Heap.View(), item)
	}
	if len(marked) > 0 {
		t.Fatalf("ScanMarked missed %d items", len(marked))
	}
}

// A snapshot walks the frozen image of a model's table, some items at a time.
type snapshot struct {
	view arena.View
	left map[string]entry
	next func() (arena.Ref, bool)
}

func (m *model) beginSnapshot(t failer) *snapshot {
	c := &snapshot{view: m.arena.Freeze(slots.Full()), left: maps.Clone(m.entries)}
	var stop func()
	c.next, stop = iter.Pull(m.Items(c.view))
	t.Cleanup(stop)
	return c
}

// step reports whether the snapshot goes on.
func (c *snapshot) step(t failer, m *model, items int) bool {
	for range items {
		item, ok := c.next()
		if !ok {
			if len(c.left) > 0 {
				t.Fatalf("the snapshot missed %d items", len(c.left))
			}
			m.arena.ThawAll(func() {})
			return false
		}
		takeFrom(t, c.left, c.view, item)
	}
	return true
}

func TestTableAndItsImageMatchAModel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		var running *snapshot
		t.Repeat(map[string]func(*rapid.T){
			"change": func(t *rapid.T) {
				for _, key := range m.change(t) {
					if m.Find([]byte(key), Hash([]byte(key))) != 0 {
						t.Fatalf("%.20q is found after its removal", key)
					}
				}
				m.check(t)
			},
			"snapshot": func(t *rapid.T) {
				if running == nil {
					running = m.beginSnapshot(t)
				} else if !running.step(t, m, rapid.IntRange(1, 500).Draw(t, "items")) {
					running = nil
				}
			},
		})
		m.Release(m.Heap, m.Heap.Free)
		if running != nil {
			running.step(t, m, len(running.left)+1)
		}
		if m.arena.Used() != 0 {
			t.Fatalf("%d bytes are left after Release", m.arena.Used())
		}
	})
}

func TestScanReturnsEveryLastingItemAcrossResizes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := newModel(t)
		for range rapid.IntRange(0, 1500).Draw(t, "items") {
			m.insert()
		}
		owed := maps.Clone(m.entries)
		for at, steps := Cursor(0), 0; at != 0 || steps == 0; steps++ {
			items, next := m.Scan(at, nil)
			if next != 0 && next <= at {
				t.Fatalf("the cursor went from %d back to %d", at, next)
			}
			for _, item := range items {
				key := string(m.Key(item))
				if m.entries[key].item != item {
					t.Fatalf("Scan gave %#x, which is not in the table", item)
				}
				delete(owed, key)
			}
			at = next
			if steps < 40 && at != 0 {
				for _, key := range m.change(t) {
					delete(owed, key)
				}
			}
		}
		if len(owed) > 0 {
			t.Fatalf("the scan missed %d items", len(owed))
		}
	})
}
