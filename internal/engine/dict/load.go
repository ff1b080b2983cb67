package dict

import (
	"encoding/binary"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

// LoadInts gives an entry a file's set of integers by copying it. It reports false, having done nothing,
// unless there are some members, they ascend, and they are few enough for an IntSet.
func LoadInts(e *keyspace.Entry, from *rdb.Intset, deadline int64, limits Limits) bool {
	if from.Len == 0 || from.Len > limits.names(IntSet) || !from.Ascends() {
		return false
	}
	width := max(widthOf(from.At(0)), widthOf(from.At(from.Len-1)))
	dst, src := Dict{e}.createInts(from.Len, width, deadline), from.Members
	if width == from.Width {
		copy(dst, src)
		return true
	}
	for ; len(dst) >= 8; dst, src = dst[width:], src[from.Width:] { // the next members overwrite what is too much
		binary.LittleEndian.PutUint64(dst, binary.LittleEndian.Uint64(src))
	}
	for ; len(dst) > 0; dst, src = dst[width:], src[from.Width:] {
		copy(dst[:width], src)
	}
	return true
}
