package stream

import (
	"math"
	"strconv"
)

// An ID names an entry: a time in milliseconds, and a number within it.
type ID struct{ Ms, Seq uint64 }

// MaxID is the greatest ID. The zero ID is the least, and no entry has it.
var MaxID = ID{math.MaxUint64, math.MaxUint64}

// MaxIDText is the length of the longest ID's text.
const MaxIDText = 41

// Less reports whether id comes before other.
func (id ID) Less(other ID) bool { return id.Ms < other.Ms || id.Ms == other.Ms && id.Seq < other.Seq }

// Next returns the ID after id, unless that is MaxID.
func (id ID) Next() (ID, bool) {
	if id.Seq == math.MaxUint64 {
		return ID{id.Ms + 1, 0}, id != MaxID
	}
	return ID{id.Ms, id.Seq + 1}, true
}

// Previous returns the ID before id, unless that is zero.
func (id ID) Previous() (ID, bool) {
	if id.Seq == 0 {
		return ID{id.Ms - 1, math.MaxUint64}, id.Ms != 0
	}
	return ID{id.Ms, id.Seq - 1}, true
}

// Append appends the ID's text.
func (id ID) Append(dst []byte) []byte {
	return strconv.AppendUint(append(strconv.AppendUint(dst, id.Ms, 10), '-'), id.Seq, 10)
}
