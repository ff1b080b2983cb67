package slots

import (
	"fmt"
	"iter"
	"math/bits"
	"strconv"
	"strings"
)

// A Set is a set of slots. The zero value is empty, and sets compare with ==.
// As text it is a list of ranges such as "0-99,512".
type Set struct {
	words [Count / 64]uint64
}

// A Range is the slots from First to Last, both included.
type Range struct {
	First, Last Slot
}

// String returns "First-Last", or one number for a range of one slot.
func (r Range) String() string {
	if r.First == r.Last {
		return strconv.Itoa(int(r.First))
	}
	return fmt.Sprintf("%d-%d", r.First, r.Last)
}

// Span returns the set of the slots from first to last, both included.
func Span(first, last Slot) (s Set) {
	s.addRange(first, last)
	return s
}

func (s *Set) addRange(first, last Slot) {
	for slot := first; slot <= last; {
		if slot%64 == 0 && last-slot >= 63 {
			s.words[slot/64] = ^uint64(0)
			slot += 64
		} else {
			s.Add(slot)
			slot++
		}
	}
}

// Full returns the set of all slots.
func Full() Set { return Span(0, Count-1) }

// Has reports whether slot is in the set.
func (s *Set) Has(slot Slot) bool { return s.words[slot/64]&(1<<(slot%64)) != 0 }

// Add puts slot in the set.
func (s *Set) Add(slot Slot) { s.words[slot/64] |= 1 << (slot % 64) }

// Remove takes slot out of the set.
func (s *Set) Remove(slot Slot) { s.words[slot/64] &^= 1 << (slot % 64) }

// Len returns the number of slots in the set.
func (s Set) Len() (n int) {
	for _, word := range s.words {
		n += bits.OnesCount64(word)
	}
	return n
}

// Union returns the slots that are in s or in other.
func (s Set) Union(other Set) Set {
	for i := range s.words {
		s.words[i] |= other.words[i]
	}
	return s
}

// Without returns the slots of s that are not in other.
func (s Set) Without(other Set) Set {
	for i := range s.words {
		s.words[i] &^= other.words[i]
	}
	return s
}

// Intersect returns the slots that are in both s and other.
func (s Set) Intersect(other Set) Set { return s.Without(s.Without(other)) }

// All yields the slots in ascending order.
func (s Set) All() iter.Seq[Slot] {
	return func(yield func(Slot) bool) {
		for i, word := range s.words {
			for ; word != 0; word &= word - 1 {
				if !yield(Slot(i*64 + bits.TrailingZeros64(word))) {
					return
				}
			}
		}
	}
}

// Ranges returns the set as the fewest ranges, in ascending order.
func (s Set) Ranges() (ranges []Range) {
	for slot := range s.All() {
		if n := len(ranges); n > 0 && ranges[n-1].Last == slot-1 {
			ranges[n-1].Last = slot
		} else {
			ranges = append(ranges, Range{slot, slot})
		}
	}
	return ranges
}

// String returns the set's text form.
func (s Set) String() string {
	var parts []string
	for _, r := range s.Ranges() {
		parts = append(parts, r.String())
	}
	return strings.Join(parts, ",")
}

// MarshalText returns the set's text form.
func (s Set) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText replaces the set with the one that text describes.
func (s *Set) UnmarshalText(text []byte) error {
	var parsed Set
	for part := range strings.FieldsFuncSeq(string(text), func(r rune) bool { return r == ',' }) {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, firstErr := strconv.ParseUint(from, 10, 16)
		last, lastErr := strconv.ParseUint(to, 10, 16)
		if firstErr != nil || lastErr != nil || first > last || last >= Count {
			return fmt.Errorf("%.40q is not a slot or a range of slots between 0 and %d", part, Count-1)
		}
		parsed.addRange(Slot(first), Slot(last))
	}
	*s = parsed
	return nil
}
