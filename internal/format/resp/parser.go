// Package resp reads requests and writes replies in the Redis protocol, versions 2 and 3.
package resp

import (
	"bytes"
	"errors"
	"math"
)

// Limits on a request. Past any of them the parser returns a ProtocolError.
const (
	MaxLine        = 64 << 10  // an inline request, or the header of an array or a bulk string
	DefaultMaxBulk = 512 << 20 // one argument, unless Parser.MaxBulk says otherwise
	MaxArguments   = math.MaxInt32

	MaxUnauthenticatedArguments = 10 // of a client that has yet to authenticate; likewise the next
	MaxUnauthenticatedBulk      = 16 << 10
)

// A ProtocolError means that the stream cannot be read any further.
type ProtocolError string

func (e ProtocolError) Error() string { return "ERR Protocol error: " + string(e) }

const (
	errArrayLength          ProtocolError = "invalid multibulk length"
	errBulkLength           ProtocolError = "invalid bulk length"
	errUnauthenticatedArray ProtocolError = "unauthenticated multibulk length"
	errUnauthenticatedBulk  ProtocolError = "unauthenticated bulk length"
	errLineEnd              ProtocolError = "invalid CRLF in request"
	errLongInline           ProtocolError = "too big inline request"
	errLongArray            ProtocolError = "too big mbulk count string"
	errLongBulk             ProtocolError = "too big bulk count string"
	errLongRequest          ProtocolError = "too big request"
	errQuotes               ProtocolError = "unbalanced quotes in request"
)

// A Parser splits a stream into requests. It remembers how far it has checked an incomplete
// request, so one that arrives in pieces costs time in proportion to its size, and it allocates
// nothing for lengths that were only announced. The zero value is ready to use.
type Parser struct {
	MaxBulk int
	// Unauthenticated applies the limits for a client that has yet to authenticate.
	Unauthenticated bool

	checked int // bytes of the incomplete request that are known to be sound
	missing int // its arguments beyond those bytes
}

// Reset forgets the incomplete request.
func (p *Parser) Reset() { p.checked, p.missing = 0, 0 }

// Next parses the request at the start of buf and appends its arguments, which point into buf, to
// args. It returns the request's size, or 0 if more bytes are needed: the next call must then bring
// the same bytes and more. An empty request has a size and no arguments.
func (p *Parser) Next(buf []byte, args [][]byte) ([][]byte, int, error) {
	if len(buf) == 0 {
		return args, 0, nil
	}
	if buf[0] != '*' {
		return p.inline(buf, args)
	}
	if p.missing > 0 {
		if _, size, err := p.bulks(buf, p.checked, p.missing, nil, false); size == 0 {
			return args, 0, err
		}
	}
	count, at, err := header(buf, 0, errLongArray, errArrayLength)
	if at == 0 {
		return args, 0, err
	}
	if count > MaxArguments {
		return args, 0, errArrayLength
	}
	if count > MaxUnauthenticatedArguments && p.Unauthenticated {
		return args, 0, errUnauthenticatedArray
	}
	parsed, size, err := p.bulks(buf, at, int(count), args, true)
	if size == 0 {
		return args, 0, err
	}
	return parsed, size, nil
}

// Awaited returns where the argument ends in which a stream of requests breaks off, or 0 if that is not known.
func Awaited(buf []byte) int {
	for at := 0; at < len(buf) && (buf[at] == '*' || buf[at] == '$'); {
		size, next, _ := header(buf, at, errLongBulk, errBulkLength)
		if next == 0 || size < 0 || size > math.MaxUint32 {
			break
		}
		if buf[at] == '$' {
			next += int(size) + 2
		}
		if next > len(buf) {
			return next
		}
		at = next
	}
	return 0
}

// bulks passes over count bulk strings from buf[at] and returns where they end, or 0.
func (p *Parser) bulks(buf []byte, at, count int, args [][]byte, collect bool) ([][]byte, int, error) {
	limit := int64(p.MaxBulk)
	if p.Unauthenticated {
		limit = MaxUnauthenticatedBulk
	} else if limit == 0 {
		limit = DefaultMaxBulk
	}
	for ; count > 0; count-- {
		size, start := shortHeader(buf[at:])
		if start > 0 {
			start += at
		} else {
			var err error
			if size, start, err = bulkHeader(buf, at); err != nil {
				return args, 0, err
			}
		}
		if size < 0 || size > limit {
			if size > 0 && p.Unauthenticated {
				return args, 0, errUnauthenticatedBulk
			}
			return args, 0, errBulkLength
		}
		if start == 0 || size > int64(len(buf)-start-2) {
			p.checked, p.missing = at, count
			return args, 0, nil
		}
		end := start + int(size)
		if buf[end] != '\r' || buf[end+1] != '\n' {
			return args, 0, errLineEnd
		}
		if collect {
			args = append(args, buf[start:end:end])
		}
		at = end + 2
	}
	p.Reset()
	return args, at, nil
}

// shortHeader reads a well-formed bulk header of one or two digits, which nearly all are. It is small enough to be inlined.
func shortHeader(b []byte) (size int64, next int) {
	if len(b) < 5 || b[0] != '$' || b[1]-'1' > 8 {
		return 0, 0
	}
	size = int64(b[1] - '0')
	if string(b[2:4]) == "\r\n" {
		return size, 4
	}
	if b[2]-'0' <= 9 && string(b[3:5]) == "\r\n" {
		return size*10 + int64(b[2]-'0'), 5
	}
	return 0, 0
}

func bulkHeader(buf []byte, at int) (size int64, next int, err error) {
	size, next, err = header(buf, at, errLongBulk, errBulkLength)
	if (next > 0 || err != nil && !errors.Is(err, errLongBulk)) && buf[at] != '$' {
		return 0, 0, ProtocolError("expected '$', got '" + string(buf[at:at+1]) + "'")
	}
	return size, next, err
}

// header reads the number on the line at buf[at]. next is 0 if the line is incomplete or wrong.
func header(buf []byte, at int, tooLong, invalid ProtocolError) (n int64, next int, err error) {
	line := buf[at:]
	if len(line) >= 4 && line[1]-'0' <= 9 && line[2] == '\r' && line[3] == '\n' {
		return int64(line[1] - '0'), at + 4, nil
	}
	end := bytes.IndexByte(line, '\r')
	switch {
	case end < 0 && len(line) > MaxLine:
		return 0, 0, tooLong
	case end < 0 || end+1 == len(line):
		return 0, 0, nil
	case line[end+1] != '\n':
		return 0, 0, errLineEnd
	}
	n, ok := ParseInt(line[min(1, end):end])
	if !ok {
		return 0, 0, invalid
	}
	return n, at + end + 2, nil
}

func (p *Parser) inline(buf []byte, args [][]byte) ([][]byte, int, error) {
	end := bytes.IndexByte(buf[p.checked:], '\n')
	if end < 0 {
		if len(buf) > MaxLine {
			return args, 0, errLongInline
		}
		p.checked = len(buf)
		return args, 0, nil
	}
	end += p.checked
	p.Reset()
	words, ok := SplitWords(buf[:end], args)
	if !ok {
		return args, 0, errQuotes
	}
	return words, end + 1, nil
}
