package keyspace

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/slotkv/slotkv/internal/engine/table"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// MaxName is how much of a key a list of big or hot keys keeps.
	MaxName = 1024
	// ListedKeys is how many big keys are reported. More are kept, to take the place of those that go.
	ListedKeys, keptKeys = 16, 64

	sizeSamples    = 32 // items of a collection that stand for all
	bucketsPerStep = 8
)

// A BigKey is a key as the survey last saw it.
type BigKey struct {
	DB     int
	Slot   slots.Slot
	Name   string // up to MaxName bytes
	Length int    // of the whole key
	Type   string
	Memory int64

	unseen bool // its slot is being walked, and it has not been met yet
}

// A survey finds the biggest keys, whether or not anybody uses them. It walks a slot when that has allocated or freed
// memory since its last walk, so it rests while the data does, and it costs the commands nothing.
type survey struct {
	walked *[slots.Count]int64 // each slot's turnover when its last walk began
	// The first walker takes the slots that have changed the most, where a big key is likeliest to have come or gone.
	// The second takes all that have changed, in turn, so that busy slots cannot keep the others waiting.
	walkers [2]walker
	turn    int

	biggest []BigKey // the biggest first
	leftOut int64    // no key that has been walked and is not among those was bigger

	// estimated has the slots whose accounts in the arena are wrong, since a collection has been renamed from one
	// to another, which must not take time in proportion to its size. Their memory is what their last walk added up.
	estimated map[slots.Slot]int64
}

type walker struct {
	slot    slots.Slot
	walking bool
	db      int
	at      table.Cursor
	sum     int64
	listed  bool // the slot had keys among the biggest when the walk began
}

// unwalked returns the bytes that a slot has allocated and freed since its last walk.
func (s *Space) unwalked(slot slots.Slot) int64 {
	return s.Arena.Heap(slot).Turnover() - s.survey.walked[slot]
}

// Survey goes on looking for the biggest keys until it is told to stop, and reports whether there is more to do.
func (s *Space) Survey(stop func() bool) bool {
	v := &s.survey
	if v.walked == nil {
		v.walked = new([slots.Count]int64)
	}
	if v.leftOut > 0 && (len(v.biggest) < ListedKeys || v.biggest[ListedKeys-1].Memory < v.leftOut) {
		s.surveyAgain()
	}
	v.turn = 1 - v.turn
	w, other := &v.walkers[v.turn], &v.walkers[1-v.turn]
	least := int64(1)
	if v.turn == 0 {
		for slot := range slots.Slot(slots.Count) {
			least = max(least, s.unwalked(slot)/2)
		}
	}
	for walked := false; ; walked = true {
		for !w.walking && !s.beginWalk(w, other, least) {
			if least == 1 {
				return walked || other.walking
			}
			least = max(least/16, 1)
		}
		s.walk(w)
		if stop() {
			return true
		}
	}
}

// surveyAgain has every slot walked, since the keys that should now be listed were left out.
func (s *Space) surveyAgain() {
	v := &s.survey
	v.leftOut = 0
	for slot := 0; slot < slots.Count && v.walked != nil; slot++ {
		if turnover := s.Arena.Heap(slots.Slot(slot)).Turnover(); turnover > 0 {
			v.walked[slot] = min(v.walked[slot], turnover-max(s.SlotMemory(slots.Slot(slot)), 1))
		}
	}
}

// beginWalk goes to the next slot that has changed by at least so many bytes, and reports whether there is one.
func (s *Space) beginWalk(w, other *walker, least int64) bool {
	v := &s.survey
	for range slots.Count {
		w.slot = (w.slot + 1) % slots.Count
		if s.unwalked(w.slot) < least || other.walking && other.slot == w.slot {
			continue
		}
		*w = walker{slot: w.slot, walking: true}
		v.walked[w.slot] = s.Arena.Heap(w.slot).Turnover()
		for i := range v.biggest {
			if key := &v.biggest[i]; key.Slot == w.slot {
				key.unseen, w.listed = true, true
			}
		}
		return true
	}
	return false
}

// walk measures the keys of a few buckets.
func (s *Space) walk(w *walker) {
	v := &s.survey
	for ; w.db < len(s.DBs) && (s.DBs[w.db].keys.total == 0 || s.DBs[w.db].SlotLen(w.slot) == 0); w.db++ {
		w.at = 0
	}
	if w.db == len(s.DBs) {
		w.walking = false
		if w.listed {
			v.biggest = slices.DeleteFunc(v.biggest, func(key BigKey) bool { return key.unseen && key.Slot == w.slot })
		}
		if _, is := v.estimated[w.slot]; is {
			v.estimated[w.slot] = w.sum
		}
		return
	}
	e := Entry{DB: s.DBs[w.db], Slot: w.slot}
	t := e.DB.Table(w.slot)
	s.scratch = s.scratch[:0]
	for range bucketsPerStep {
		s.scratch, w.at = t.Scan(w.at, s.scratch)
		if w.at == 0 {
			w.db++
			w.sum += int64(t.Overhead())
			break
		}
	}
	for _, e.ref = range s.scratch {
		e.Key = t.Key(e.ref)
		size := int64(e.Bytes(sizeSamples))
		w.sum += size
		v.rank(&e, size, w.listed)
	}
}

// rank gives a key its place among the biggest, if it has one.
func (v *survey) rank(e *Entry, size int64, mayBeListed bool) {
	tooSmall := len(v.biggest) == keptKeys && size <= v.biggest[keptKeys-1].Memory
	if tooSmall && !mayBeListed {
		v.leftOut = max(v.leftOut, size)
		return
	}
	name := e.Key[:min(len(e.Key), MaxName)]
	at := slices.IndexFunc(v.biggest, func(key BigKey) bool {
		return key.Slot == e.Slot && key.DB == e.DB.Index && key.Length == len(e.Key) && key.Name == string(name)
	})
	var key BigKey
	switch {
	case at >= 0:
		key = v.biggest[at]
		v.biggest = slices.Delete(v.biggest, at, at+1)
	case tooSmall:
		v.leftOut = max(v.leftOut, size)
		return
	default:
		key = BigKey{DB: e.DB.Index, Slot: e.Slot, Name: string(name), Length: len(e.Key)}
	}
	key.Type, key.Memory, key.unseen = e.TypeName(), size, false
	at, _ = slices.BinarySearchFunc(v.biggest, size, func(key BigKey, size int64) int { return cmp.Compare(size, key.Memory) })
	v.biggest = slices.Insert(v.biggest, at, key)
	if len(v.biggest) > keptKeys {
		v.leftOut = max(v.leftOut, v.biggest[keptKeys].Memory)
		v.biggest = v.biggest[:keptKeys]
	}
}

// BigKeys returns the biggest keys outside the hidden slots, the biggest first, and whether much of the data
// has yet to be walked for the first time.
func (s *Space) BigKeys() (keys []BigKey, searching bool) {
	v := &s.survey
	for _, key := range v.biggest {
		if !s.Hidden.Has(key.Slot) && s.remeasure(&key) {
			keys = append(keys, key)
		}
	}
	slices.SortStableFunc(keys, func(a, b BigKey) int { return cmp.Compare(b.Memory, a.Memory) })
	var unknown int64
	for slot := range slots.Slot(slots.Count) {
		if v.walked == nil || v.walked[slot] <= 0 {
			unknown += s.Arena.Heap(slot).Used()
		}
	}
	return keys[:min(len(keys), ListedKeys)], unknown > s.Arena.Data()/10
}

// remeasure brings a key up to date, since its slot's next walk may be minutes away, and reports whether it is still there.
// One whose name is too long to be looked up stays as it was seen.
func (s *Space) remeasure(key *BigKey) bool {
	if len(key.Name) < key.Length {
		return true
	}
	e := Entry{Key: []byte(key.Name), DB: s.DBs[key.DB], Slot: key.Slot}
	e.ref = e.DB.Table(e.Slot).Find(e.Key, table.Hash(e.Key))
	if !e.Exists() || s.isDead(e.Deadline()) {
		return false
	}
	key.Type, key.Memory = e.TypeName(), int64(e.Bytes(sizeSamples))
	return true
}

// SlotMemory returns the bytes that a slot's keys, values and tables take in all databases.
func (s *Space) SlotMemory(slot slots.Slot) int64 {
	if len(s.survey.estimated) > 0 {
		if bytes, is := s.survey.estimated[slot]; is {
			return max(bytes, 0)
		}
	}
	return max(s.Arena.Heap(slot).Used(), 0)
}

// SlotKeys returns each slot's number of keys in all databases.
func (s *Space) SlotKeys() []int64 {
	counts := make([]int64, slots.Count)
	for _, db := range s.Filled() {
		for i, word := range &db.tables.used {
			for ; word != 0; word &= word - 1 {
				slot := slots.Slot(64*i + bits.TrailingZeros64(word))
				counts[slot] += int64(db.SlotLen(slot))
			}
		}
	}
	return counts
}

// adopt makes the blocks of another entry's value, all but the entry's own, belong to this one's slot.
func (e *Entry) adopt(from *Entry) {
	if e.Slot == from.Slot {
		return
	}
	s := e.DB.space
	bytes := int64(from.Bytes(sizeSamples) - from.Heap().Size(from.ref))
	if from.Encoding().Bytes != nil {
		if s.survey.estimated == nil {
			s.survey.estimated = map[slots.Slot]int64{}
		}
		s.survey.estimated[from.Slot] = s.SlotMemory(from.Slot) - bytes
		s.survey.estimated[e.Slot] = s.SlotMemory(e.Slot) + bytes
	}
	e.Heap().Adopt(from.Heap(), bytes)
}
