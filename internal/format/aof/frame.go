// Package aof keeps a node's log on disk in the layout of Redis 7: a folder with a base, the files of
// commands that follow it, and a manifest that lists them.
//
// The commands stand in frames. A frame starts with a line that Redis takes for a comment:
//
//	#slotkv format=1 STAMP size=N crc=C line=L    then a SELECT, which is no part of the log
//	#slotkv offset=END size=N crc=C line=L        then whole commands and transactions
//
// C covers the N bytes that follow, and L the line itself, so a damaged size never passes for a torn end.
package aof

import (
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	formatVersion = "1"

	linePrefix  = "#slotkv "
	formatField = "format="
	offsetField = "offset="
	sizeField   = " size="
	crcField    = " crc="
	lineField   = " line="

	// maxLine is the longest comment that Redis reads. A longer one is damage.
	maxLine = 1024
)

var (
	castagnoli  = crc32.MakeTable(crc32.Castagnoli)
	errChecksum = errors.New("checksum mismatch")
)

func appendChecksum(dst, of []byte) []byte {
	const digits = "0123456789abcdef"
	sum := crc32.Checksum(of, castagnoli)
	for shift := 28; shift >= 0; shift -= 4 {
		dst = append(dst, digits[sum>>shift&15])
	}
	return dst
}

func hasChecksum(data, digits []byte) bool {
	var room [8]byte
	return bytes.Equal(appendChecksum(room[:0], data), digits)
}

// endLine completes a frame's line, whose start is all that line holds.
func endLine(line, body []byte) []byte {
	line = strconv.AppendInt(append(line, sizeField...), int64(len(body)), 10)
	line = appendChecksum(append(line, crcField...), body)
	return append(appendChecksum(append(line, lineField...), line), "\r\n"...)
}

// lineRoom holds the line of any frame of records.
const lineRoom = 96

// recordsFrame makes a frame of the records in buf[lineRoom:], without moving them.
func recordsFrame(buf []byte, end replication.Offset) []byte {
	line := recordsLine(buf[:0], buf[lineRoom:], end)
	frame := buf[lineRoom-len(line):]
	copy(frame, line)
	return frame
}

func recordsLine(room, records []byte, end replication.Offset) []byte {
	return endLine(strconv.AppendInt(append(room, linePrefix+offsetField...), int64(end), 10), records)
}

func stampFrame(at replication.Stamp) []byte {
	body := appendSelect(nil, at.DB)
	return append(endLine([]byte(linePrefix+formatField+formatVersion+" "+at.String()), body), body...)
}

func appendSelect(dst []byte, db int) []byte {
	w := resp.Writer{Buf: dst}
	w.Strings("SELECT", strconv.Itoa(db))
	return w.Buf
}

// A header is what the line of a frame says.
type header struct {
	stamped bool
	at      replication.Stamp // only its Offset, unless stamped
	size    int64
	crc     [8]byte
}

func parseLine(line []byte) (h header, err error) {
	covered, check, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\r\n")), []byte(lineField))
	if !hasChecksum(covered, check) {
		return h, errChecksum
	}
	rest, crc, _ := bytes.Cut(bytes.TrimPrefix(covered, []byte(linePrefix)), []byte(crcField))
	rest, size, _ := bytes.Cut(rest, []byte(sizeField))
	copy(h.crc[:], crc)
	var sized bool
	h.size, sized = resp.ParseInt(size)
	rest, h.stamped = bytes.CutPrefix(rest, []byte(formatField))
	if h.stamped {
		version, stamp, _ := bytes.Cut(rest, []byte(" "))
		if string(version) != formatVersion {
			return h, fmt.Errorf("the file has slotkv's format %.20q, and this program reads format %s", version, formatVersion)
		}
		h.at, err = replication.ParseStamp(string(stamp))
	} else {
		end, ok := resp.ParseInt(bytes.TrimPrefix(rest, []byte(offsetField)))
		h.at.Offset = replication.Offset(end)
		sized = sized && ok
	}
	if !sized || h.size < 0 {
		err = fmt.Errorf("damaged line %.100q", line)
	}
	return h, err
}
