package rdb

import "errors"

// Library writes the code of a function library.
func (e *Encoder) Library(code string) {
	e.Buf = append(e.Buf, opFunction)
	e.text(code)
}

func (d *decoder) library() {
	code := d.string()
	d.out.Bulks([]byte("FUNCTION"), []byte("LOAD"), []byte("REPLACE"), code)
}

// DumpLibraries returns the payload of FUNCTION DUMP.
func DumpLibraries(codes []string) []byte {
	var e Encoder
	for _, code := range codes {
		e.Library(code)
	}
	e.EndPayload()
	return e.Buf
}

// RestoreLibraries returns the code in a payload of FUNCTION DUMP. Its errors are worded for a client.
func RestoreLibraries(payload []byte) (codes []string, err error) {
	end, intact := payloadEnd(payload)
	if !intact {
		return nil, errors.New("DUMP payload version or checksum are wrong")
	}
	s := source{window: payload[:end], limit: maxPayloadString}
	for size := 0; s.at < end; {
		if s.byte() != opFunction {
			return nil, errors.New("given type is not a function")
		}
		code := s.string()
		size += len(code)
		if s.err != nil || size > maxPayloadString {
			return nil, errors.New("can not read data type")
		}
		codes = append(codes, string(code))
	}
	return codes, nil
}
