package keyspace_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

const databases = 2

type value struct {
	payload  string
	deadline int64
}

// A model is a Space of strings beside the maps that it should equal.
type model struct {
	*keyspace.Space
	test   *testing.T
	want   [databases]map[string]value
	serial byte // makes each write's bytes differ from the last

	snapshot *keyspace.Snapshot
	file     []byte
	image    enginetest.Data // that the snapshot should give
}

func newModel(t *testing.T) *model {
	save := func(s *keyspace.Saver) {
		s.Pause() // as a big value would, so that changes come between any two keys
		s.Begin(rdb.String)
		s.PayloadString()
	}
	space, err := keyspace.New(databases, &keyspace.ValueType{Name: "string", Encodings: keyspace.Encodings{keyspace.PlainString: {Save: save}}})
	if err != nil {
		t.Fatal(err)
	}
	m := &model{Space: space, test: t, want: [databases]map[string]value{{}, {}}}
	m.Now = 1
	m.Expired = func(e *keyspace.Entry) {
		if v, exists := m.want[e.DB.Index][string(e.Key)]; !exists || !m.dead(v) {
			panic(fmt.Sprintf("%.20q expired at %d, with the deadline %d", e.Key, m.Now, v.deadline))
		}
		delete(m.want[e.DB.Index], string(e.Key))
	}
	return m
}

func (m *model) dead(v value) bool { return v.deadline != keyspace.NoDeadline && m.Now > v.deadline }

var (
	keys = rapid.SampledFrom([]string{"", "a", "{a}1", "{a}2", "b", "{b}1", "c", "{c}" + strings.Repeat("k", 200), "{b}" + strings.Repeat("k", 70_000)})
	// Sizes lie around the changes of layout: a longer length, a block of its own, a large block, a snapshot's chunk.
	sizes = rapid.OneOf(rapid.IntRange(0, 20), rapid.IntRange(120, 135), rapid.IntRange(3990, 4010), rapid.IntRange(0, 150_000))
	sets  = rapid.SampledFrom([]slots.Set{slots.Full(), slots.Full(), slots.Span(0, 5000), slots.Span(5000, slots.Count-1)})
)

// locate draws a key, and returns its entry and the map in which it belongs.
func (m *model) locate(t *rapid.T) (*keyspace.Entry, map[string]value) {
	db := rapid.SampledFrom([]int{0, 0, 0, 1}).Draw(t, "db")
	e := m.DBs[db].Locate([]byte(keys.Draw(t, "key")))
	if _, want := m.want[db][string(e.Key)]; e.Exists() != want {
		t.Fatalf("%.20q exists: %v", e.Key, e.Exists())
	}
	return &e, m.want[db]
}

// existing is locate for a key that it sets if need be.
func (m *model) existing(t *rapid.T) (*keyspace.Entry, map[string]value) {
	e, in := m.locate(t)
	if !e.Exists() {
		m.set(t, e, in)
	}
	return e, in
}

func (m *model) bytes(t *rapid.T) []byte {
	m.serial++
	size := sizes.Draw(t, "size")
	return bytes.Repeat([]byte{m.serial, m.serial + 100, 0}, size/3+1)[:size]
}

func (m *model) deadline(t *rapid.T) int64 {
	return rapid.SampledFrom([]int64{keyspace.NoDeadline, keyspace.NoDeadline, m.Now, m.Now + 3}).Draw(t, "deadline")
}

func (m *model) set(t *rapid.T, e *keyspace.Entry, in map[string]value) {
	payload, deadline := m.bytes(t), m.deadline(t)
	v := value{string(payload), deadline}
	if deadline == keyspace.NoDeadline && rapid.Bool().Draw(t, "keep") {
		deadline = keyspace.KeepDeadline
		if e.Exists() {
			v.deadline = in[string(e.Key)].deadline
		}
	}
	e.Set(keyspace.PlainString, payload, deadline)
	in[string(e.Key)] = v
}

func (m *model) Set(t *rapid.T) {
	e, in := m.locate(t)
	m.set(t, e, in)
}

func (m *model) Delete(t *rapid.T) {
	e, in := m.existing(t)
	e.Delete()
	delete(in, string(e.Key))
}

func (m *model) SetDeadline(t *rapid.T) {
	e, in := m.existing(t)
	v := value{in[string(e.Key)].payload, m.deadline(t)}
	e.SetDeadline(v.deadline)
	e.Touch()
	in[string(e.Key)] = v
}

func (m *model) Splice(t *rapid.T) {
	e, in := m.existing(t)
	v, insert := in[string(e.Key)], m.bytes(t)
	offset := len(v.payload) - rapid.IntRange(0, len(v.payload)).Draw(t, "from the end")
	remove := min(len(v.payload)-offset, rapid.OneOf(sizes, rapid.Just(len(insert))).Draw(t, "remove"))
	copy(e.Splice(offset, remove, len(insert)), insert)
	in[string(e.Key)] = value{v.payload[:offset] + string(insert) + v.payload[offset+remove:], v.deadline}
}

func (m *model) TakeOrCopy(t *rapid.T) {
	from, source := m.existing(t)
	to, target := m.locate(t)
	if from.DB == to.DB && bytes.Equal(from.Key, to.Key) {
		return
	}
	target[string(to.Key)] = source[string(from.Key)]
	if rapid.Bool().Draw(t, "take") {
		to.Take(from)
		delete(source, string(from.Key))
	} else {
		to.Copy(from)
	}
}

func (m *model) SwapOrDrop(t *rapid.T) {
	if rapid.Bool().Draw(t, "swap") {
		m.DBs[0].Swap(m.DBs[1])
		m.want[0], m.want[1] = m.want[1], m.want[0]
		return
	}
	set, had := sets.Draw(t, "slots"), len(m.want[0])
	maps.DeleteFunc(m.want[0], func(key string, _ value) bool { return set.Has(slots.Of([]byte(key))) })
	if dropped := m.DBs[0].Drop(set); dropped != had-len(m.want[0]) {
		t.Fatalf("%d keys were dropped, want %d", dropped, had-len(m.want[0]))
	}
}

func (m *model) Upkeep(t *rapid.T) {
	m.Now++
	m.DBs[0].Sweep(rapid.IntRange(0, 3).Draw(t, "sample"))
	m.Rehash()
	m.Reclaim()
}

func (m *model) AdvanceSnapshot(t *rapid.T) {
	switch {
	case m.snapshot == nil:
		m.beginSnapshot(sets.Draw(t, "slots"))
	case rapid.IntRange(0, 15).Draw(t, "fate") == 15:
		m.snapshot.Close()
		m.snapshot = nil
	default:
		m.stepSnapshot(t)
	}
}

func (m *model) beginSnapshot(set slots.Set) {
	m.snapshot, m.file, m.image = m.Snapshot(set, replication.Stamp{}), nil, enginetest.Data{}
	for db, in := range m.want {
		for key, v := range in {
			if set.Has(slots.Of([]byte(key))) {
				m.image[fmt.Sprint(db, "/", key)] = &enginetest.Value{Command: "SET", Items: []string{v.payload}, Deadline: max(v.deadline, 0)}
			}
		}
	}
}

func (m *model) stepSnapshot(t *rapid.T) {
	chunk, more := m.snapshot.Step()
	m.file = append(m.file, chunk...)
	if more {
		return
	}
	m.snapshot = nil
	var sealed bytes.Buffer
	sealer := rdb.NewSealer(&sealed)
	_, _ = sealer.Write(m.file)
	sealer.Close()
	if diff := enginetest.ReadData(m.test, sealed.Bytes()).Diff(m.image, 0); diff != "" {
		t.Fatalf("in the snapshot %.300s", diff)
	}
}

func (m *model) Check(t *rapid.T) {
	for i, db := range m.DBs {
		unseen, volatile := map[string]value{}, 0
		for key, v := range m.want[i] {
			if v.deadline != keyspace.NoDeadline {
				volatile++
			}
			if !m.dead(v) {
				unseen[key] = v
			}
		}
		if n, v := db.Len(); n != len(m.want[i]) || v != volatile {
			t.Fatalf("%d keys of which %d have deadlines, want %d and %d", n, v, len(m.want[i]), volatile)
		}
		key := db.RandomKey()
		if _, live := unseen[string(key)]; (key != nil) != (len(unseen) > 0) || key != nil && !live {
			t.Fatalf("the random key is %.20q", key)
		}
		for at, first := keyspace.Cursor(0), true; first || at != 0; first = false {
			at, _ = db.Scan(at, func(e *keyspace.Entry) {
				if v, live := unseen[string(e.Key)]; !live || v.payload != string(e.Payload()) || v.deadline != e.Deadline() {
					t.Fatalf("%.20q has %d bytes and the deadline %d, want %d and %d", e.Key, len(e.Payload()), e.Deadline(), len(v.payload), v.deadline)
				}
				delete(unseen, string(e.Key))
			})
		}
		if len(unseen) > 0 {
			t.Fatalf("a scan misses %.20q", slices.Collect(maps.Keys(unseen)))
		}
	}
}

func TestKeysAndTheirSnapshotMatchAModel(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		m := newModel(t)
		defer m.Close()
		for range 8 {
			m.Set(rt)
		}
		m.beginSnapshot(sets.Draw(rt, "slots"))
		rt.Repeat(rapid.StateMachineActions(m))
		for m.snapshot != nil {
			m.stepSnapshot(rt)
		}
		for _, db := range m.DBs {
			db.Drop(slots.Full())
		}
		for m.Reclaim() {
		}
		if m.Arena.Used() != 0 {
			rt.Fatalf("%d bytes are left", m.Arena.Used())
		}
	})
}
