package rdb

import (
	"encoding/binary"
	"math"
)

// part emits a PartCommand for the key being read.
func (d *decoder) part(t Type, rawID, body []byte) {
	if d.skimming {
		return
	}
	var room [partHead + rawIDSize]byte
	v, deadline := &d.values, d.deadline
	if deadline == 0 {
		deadline = NoDeadline
	}
	room[0] = byte(t)
	if !v.begun {
		room[1] = 1
	}
	v.begun = true
	binary.LittleEndian.PutUint32(room[2:], uint32(min(v.total, math.MaxInt32)))
	binary.LittleEndian.PutUint64(room[6:], uint64(deadline))
	d.out.Buf = append(d.out.Buf, partStart...)
	d.out.Bulk(d.key)
	d.out.Bulk(append(room[:partHead], rawID...))
	d.out.Bulk(body)
}

const partStart = "*4\r\n$11\r\n" + PartCommand + "\r\n"

// passItems moves up to so many items into the part as they are, and returns their number. It leaves an item that is
// compressed, or not yet in the window, to be read by itself.
func (d *decoder) passItems(most uint64) (passed uint64) {
	v := &d.values
	s := shapes[v.kind]
	window := d.window[d.at:]
	window = window[:min(len(window), batchSize)]
	size := 0
	for ; passed < most; passed++ {
		_, end := plainString(window, size)
		if s.strings == 2 {
			_, end = plainString(window, end)
		}
		if end+s.number > len(window) {
			break
		}
		size = end + s.number
	}
	d.at += size
	if !d.skimming {
		v.body.Buf = append(v.body.Buf, window[:size]...)
		d.added(0)
	}
	return passed
}

// passPacked emits a packed string of a type as a part, unless it is too large or commands are wanted.
func (d *decoder) passPacked(t Type, walk layout) {
	packed := d.contents()
	switch {
	case d.skimming:
	case !d.inParts || len(packed) > maxPacked:
		d.walk(packed, walk)
	default:
		d.endCommand()
		d.part(t, nil, packed)
		d.emitFull()
	}
}

// contents reads a string that holds data. While skimming it passes over the string, and returns nothing.
func (d *decoder) contents() []byte {
	if !d.skimming {
		return d.string()
	}
	d.skipString()
	return nil
}
