package rdb

import (
	"encoding/binary"
	"math"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// The hashes whose fields have deadlines. A deadline of 0 stands for none, except in Valkey's, where that is -1.
const (
	valkeyTimedHash Type = 22 // length (field value int64)*

	earlyTimedHash     Type = 22 // length (deadline field value)*, from the release candidates of Redis 7.4
	earlyTimedListpack Type = 23 // a listpack of (field value deadline)*, likewise
	timedHash          Type = 24 // earliest:int64 length (deadline-earliest+1 field value)*
	timedListpack      Type = 25 // earliest:int64, then as earlyTimedListpack
)

// FieldsCommand rebuilds such a hash. A field without a deadline has NoDeadline.
//
//	FieldsCommand key field value deadline [field value deadline ...]
const (
	FieldsCommand = "slotkv.fields"
	NoDeadline    = -1
)

// TimedHashType returns the type of a hash with deadlines. The Dialect must not be Shared.
func (e *Encoder) TimedHashType() Type {
	if e.Dialect == Redis8 {
		return timedHash
	}
	return valkeyTimedHash
}

// TimedHash starts such a value, none of whose deadlines comes before earliest.
// Each field follows as BeginField, two strings and EndField.
func (e *Encoder) TimedHash(fields int, earliest int64) {
	if e.Dialect == Redis8 {
		e.Buf = binary.LittleEndian.AppendUint64(e.Buf, uint64(earliest))
	}
	e.Length(fields)
}

// BeginField starts a field of a TimedHash.
func (e *Encoder) BeginField(deadline, earliest int64) {
	switch {
	case e.Dialect != Redis8:
	case deadline == NoDeadline:
		e.Length(0)
	case deadline-earliest < math.MaxInt64:
		e.Length(int(deadline-earliest) + 1)
	default:
		e.Buf = binary.BigEndian.AppendUint64(append(e.Buf, length64), math.MaxInt64+1)
	}
}

// EndField ends it.
func (e *Encoder) EndField(deadline int64) {
	if e.Dialect != Redis8 {
		e.Buf = binary.LittleEndian.AppendUint64(e.Buf, uint64(deadline))
	}
}

func (d *decoder) valkeyTimedField() {
	d.put(d.string())
	d.put(d.string())
	d.endField(int64(d.uint(8)))
}

// timedHash reads fields whose deadlines count from an origin.
func (d *decoder) timedHash(origin uint64) {
	d.collect(TimedHash, d.length(), func() {
		stored := d.length()
		d.put(d.string())
		d.put(d.string())
		if stored == 0 {
			d.endField(NoDeadline)
		} else {
			d.endField(int64(origin + stored))
		}
	})
}

func (d *decoder) timedListpack() {
	c := &d.values.packed
	*c = cursor{rest: d.string()}
	seen := 0
	listpack(c, func(element []byte) {
		seen++
		if seen%3 != 0 {
			d.put(element)
			return
		}
		deadline, isNumber := resp.ParseInt(element)
		c.require(isNumber)
		if deadline == 0 {
			deadline = NoDeadline
		}
		d.endField(deadline)
	})
	if c.damaged || seen%3 != 0 {
		d.fail("the packed value of the key %.100q is damaged", d.key)
	}
}

func (d *decoder) endField(deadline int64) {
	if deadline < NoDeadline {
		d.fail("a field of the key %.100q has a deadline before 1970", d.key)
	}
	if v := &d.values; d.inParts {
		v.body.Buf = binary.LittleEndian.AppendUint64(v.body.Buf, uint64(deadline))
	} else {
		v.args.BulkInt(deadline)
	}
	d.added(3)
}

// HoldsFieldDeadlines reports whether DUMP's payload is that of a hash with deadlines on its fields.
func HoldsFieldDeadlines(payload []byte) bool {
	return len(payload) > 0 && Type(payload[0]) >= earlyTimedHash && Type(payload[0]) <= timedListpack
}
