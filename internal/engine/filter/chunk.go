package filter

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// A snapshot carries a filter as commands, "BF.LOADCHUNK key position chunk" or CF.LOADCHUNK. At position 0
// is the header:
//
//	| version: 1 | 'B' or 'C' | the numbers of Info.stored, 8 bytes each, little-endian |
//
// Any other chunk is part of one layer, and its position is 1 + its offset in all layers end to end.
// Chunks of zeros are left out.
//
// SCANDUMP gives the same chunks, each with an iterator in place of its position, since 0 ends a client's loop.
// That is firstIterator + the offset at which the chunk ends, and firstIterator itself for the header.
const (
	formatVersion = 1
	storedNumbers = 8
	headerSize    = 2 + 8*storedNumbers
	chunkSize     = 64 << 10

	firstIterator = 1 << 40 // above every position
	mostSkipped   = 64      // chunks of zeros, by one call of Dump

	maxCounter = 1 << 62 // where a counter stops
)

var errBadHeader = errors.New("the header describes no valid filter")

func (info *Info) stored() [storedNumbers]*int {
	return [...]*int{
		&info.Capacity, &info.Expansion, &info.Hashes, &info.BucketSize, &info.MaxKicks,
		&info.Layers, &info.Items, &info.Deleted,
	}
}

// letterOf returns the first letter of a form's commands.
func letterOf(form keyspace.Form) byte {
	if form == BloomChain {
		return 'B'
	}
	return 'C'
}

func (info *Info) header() []byte {
	header := append(make([]byte, 0, headerSize), formatVersion, letterOf(info.Form))
	for _, n := range info.stored() {
		header = binary.LittleEndian.AppendUint64(header, uint64(*n))
	}
	return header
}

func save(s *keyspace.Saver) {
	info := *infoOf(s.Payload())
	name := append([]byte{letterOf(info.Form)}, "F.LOADCHUNK"...)
	write := func(position int, chunk []byte) {
		s.Out.Command(name, s.Key(), strconv.AppendInt(nil, int64(position), 10), chunk)
	}
	write(0, info.header())
	position, read := 1, 0
	for i := range info.Layers {
		l := *layerOf(s.Payload(), i)
		for offset := 0; offset < l.size; offset += chunkSize {
			chunk := s.View.Read(l.ref, offset, min(chunkSize, l.size-offset))
			if !isZero(chunk) {
				write(position+offset, chunk)
			}
			read += len(chunk)
			if read >= chunkSize { // Pace would not count the zeros
				read = 0
				s.Pause()
			}
		}
		position += l.size
	}
	if deadline := s.Deadline(); deadline != keyspace.NoDeadline {
		s.Out.Command([]byte("PEXPIREAT"), s.Key(), strconv.AppendInt(nil, deadline, 10))
	}
}

// IsIterator reports whether Dump could have returned a number with a chunk.
func IsIterator(n int64) bool { return n >= firstIterator }

// Dump returns the chunk after an iterator, which at first is 0, and the next iterator. At the end that is 0 again.
func Dump(e *keyspace.Entry, iterator int64) (next int64, chunk []byte) {
	info := Describe(e)
	if iterator == 0 {
		return firstIterator, info.header()
	}
	offset, skipped := int(iterator-firstIterator), 0
	for i := range info.Layers {
		l := layerOf(e.Payload(), i)
		for ; offset < l.size; skipped++ {
			chunk = e.Heap().Read(l.ref, offset, min(chunkSize, l.size-offset))
			offset += len(chunk)
			iterator += int64(len(chunk))
			if !isZero(chunk) {
				return iterator, chunk
			}
			if skipped == mostSkipped {
				return iterator, chunk[len(chunk)-1:]
			}
		}
		offset -= l.size
	}
	return 0, nil
}

// Load applies a chunk, with its position or its iterator, to a key, which has the given form if it exists.
// No bytes can make a filter that is unsafe to use or has more than limit bytes, and an error changes nothing.
func Load(e *keyspace.Entry, form keyspace.Form, position int64, chunk []byte, limit int64) error {
	switch end := position - firstIterator; {
	case !IsIterator(position):
	case end == 0:
		position = 0
	case end < int64(len(chunk)):
		position = -1
	default:
		position = 1 + end - int64(len(chunk))
	}
	switch {
	case position == 0 && e.Exists():
		return errors.New("a header came for a filter that exists")
	case position == 0:
		return loadHeader(e, form, chunk, limit)
	case !e.Exists():
		return errors.New("a chunk came before its header")
	case position < 0 || len(chunk) == 0 || len(chunk) > chunkSize:
		return errors.New("a chunk's position or size is out of range")
	}
	offset := int(position - 1)
	for i := range Describe(e).Layers {
		l := layerOf(e.Payload(), i)
		if offset >= 0 && offset <= l.size-len(chunk) {
			copy(e.Heap().Edit(l.ref, offset, len(chunk)), chunk)
			return nil
		}
		offset -= l.size
	}
	return errors.New("a chunk does not lie within a layer")
}

func parseHeader(form keyspace.Form, header []byte) (info Info, err error) {
	if len(header) > 0 && header[0] != formatVersion {
		return info, fmt.Errorf("the filter has format version %d, and this program reads version %d", header[0], formatVersion)
	}
	if len(header) != headerSize || header[1] != letterOf(form) {
		return info, errBadHeader
	}
	for i, n := range info.stored() {
		stored := int(binary.LittleEndian.Uint64(header[2+8*i:]))
		if stored < 0 {
			return info, errBadHeader
		}
		*n = min(stored, maxCounter)
	}
	info.Form = form
	if !info.valid() || info.Layers == 0 {
		return info, errBadHeader
	}
	return info, nil
}

// valid reports whether a shape without negative numbers is one that a command could have made.
func (s Shape) valid() bool {
	switch {
	case s.Capacity == 0 || s.Expansion > MaxExpansion:
		return false
	case s.Form == BloomChain:
		return s.Hashes > 0 && s.Hashes <= maxHashes && s.BucketSize == 0 && s.MaxKicks == 0
	}
	return s.BucketSize > 0 && s.BucketSize <= MaxBucketSize && s.MaxKicks > 0 && s.MaxKicks <= MaxKicks &&
		s.Capacity >= 2*s.BucketSize && s == CuckooShape(s.Capacity, s.Expansion, s.BucketSize, s.MaxKicks)
}

// loadHeader derives the layers as growth would have, so that no size is taken on trust.
func loadHeader(e *keyspace.Entry, form keyspace.Form, header []byte, limit int64) error {
	stored, err := parseHeader(form, header)
	if err != nil {
		return err
	}
	info := Info{Shape: stored.Shape, Items: stored.Items, Deleted: stored.Deleted}
	var layers []layer
	var last layer
	for info.Layers < stored.Layers {
		if last, err = info.extend(last, limit); err != nil {
			return fmt.Errorf("%w: %w", errBadHeader, err)
		}
		layers = append(layers, last)
	}
	inLast := info.Items - (info.TotalCapacity - last.capacity) // a Bloom filter fills its layers in turn
	if form == BloomChain && (info.Deleted > 0 || inLast < 0 || inLast > last.capacity) {
		return errBadHeader
	}
	install(e, info, layers...)
	return nil
}
