package rdb

import (
	"encoding/binary"
	"errors"
)

// A payload is one value, as DUMP gives it and RESTORE takes it:
//
//	payload = (type value | (opAux string string)+) version:uint16 checksum
//
// The second form holds the commands of Encoder.Command, with empty keys. Other servers refuse it.
const (
	newestVersion = firstValkeyVersion // that is taken
	footerSize    = 2 + 8

	// maxPayloadString is the longest string that a client could have stored by other means.
	maxPayloadString = 512 << 20
)

// ErrFooter says that a payload was damaged, or comes from a later version.
var ErrFooter = errors.New("the payload's version or checksum is wrong")

// ErrCannotHold ends the error for a value of a type that slotkv lacks.
var ErrCannotHold = errors.New("which slotkv cannot hold")

// EndPayload makes a payload of the value in Buf.
func (e *Encoder) EndPayload() {
	e.Buf = binary.LittleEndian.AppendUint16(e.Buf, dialects[e.Dialect].version)
	e.Buf = binary.LittleEndian.AppendUint64(e.Buf, checksum(0, e.Buf))
}

// payloadEnd returns where a payload's footer starts, and whether that is right.
func payloadEnd(payload []byte) (end int, intact bool) {
	end = len(payload) - footerSize
	return end, end >= 0 && littleEndian(payload[end:end+2]) <= newestVersion && littleEndian(payload[end+2:]) == checksum(0, payload[:end+2])
}

// DecodePayload is Decode for a payload. Every command that it emits has key as its first argument.
func DecodePayload(payload, key []byte, emit func(batch []byte) error) error {
	return new(decoder).payload(payload, key, emit)
}

// A PayloadLoader is Load for payloads. It keeps its small buffers from one to the next.
type PayloadLoader struct{ d decoder }

// Load emits the commands that build a payload's value under a key.
func (l *PayloadLoader) Load(payload, key []byte, emit func(batch []byte) error) error {
	d := &l.d
	d.inParts = true
	err := d.payload(payload, key, emit)
	out, body, long := reuse(d.out.Buf), reuse(d.values.body.Buf), reuse(d.long)
	*d = decoder{}
	d.out.Buf, d.values.body.Buf, d.long = out, body, long
	return err
}

func reuse(buf []byte) []byte {
	if cap(buf) > batchSize {
		return nil
	}
	return buf[:0]
}

func (d *decoder) payload(payload, key []byte, emit func(batch []byte) error) error {
	end, intact := payloadEnd(payload)
	if !intact {
		return ErrFooter
	}
	d.window, d.limit = payload[:end], maxPayloadString
	d.emit, d.key = emit, key
	d.valkey = littleEndian(payload[end:end+2]) >= firstValkeyVersion
	if first := d.byte(); first != opAux {
		d.value(Type(first))
	} else {
		for d.carriedForKey(); d.err == nil && d.at < end && payload[d.at] == opAux; {
			d.byte()
			d.carriedForKey()
		}
	}
	if d.at < end {
		d.fail("bytes follow the value")
	}
	d.emitPast(0)
	return d.err
}

func (d *decoder) carriedForKey() {
	if string(d.string()) != auxCommand {
		d.fail("a payload has no such field")
	}
	if args := d.carried(d.string()); args != nil {
		args[1] = d.key
		d.out.Bulks(args...)
		d.emitFull()
	}
}
