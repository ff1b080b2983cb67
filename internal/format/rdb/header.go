package rdb

import (
	"bufio"
	"io"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	auxTime      = "slotkv-time" // when the snapshot began, in milliseconds
	auxRedisTime = "ctime"       // the same from Redis, in seconds

	// maxHeader is how much of a file ReadHeader looks at.
	maxHeader = 1 << 20
)

// A Header is what the AUX fields at the start of a file say of it.
type Header struct {
	Stamp replication.Stamp
	// Began is when the snapshot began, or zero if the file does not say. It may be up to Rounding too early.
	Began    time.Time
	Rounding time.Duration
	// Label is what a Labeller has added.
	Label string
}

// Time records when the snapshot began.
func (e *Encoder) Time(unixMilli int64) { e.Aux(auxTime, strconv.FormatInt(unixMilli, 10)) }

// ReadHeader reads the start of a file. It checks none of the rest.
func ReadHeader(r io.Reader) (Header, error) {
	var h Header
	d := decoder{source: source{r: bufio.NewReaderSize(io.LimitReader(r, maxHeader), ReadSize), limit: maxHeader}}
	d.header()
	for d.err == nil && d.byte() == opAux {
		name := string(d.string())
		if name == auxCommand { // The data has begun.
			break
		}
		value := d.string()
		number, isNumber := resp.ParseInt(value)
		switch {
		case d.err != nil:
		case name == auxStamp:
			h.Stamp, d.err = replication.ParseStamp(string(value))
		case name == auxLabel:
			h.Label = string(value)
		case name == auxTime && isNumber:
			h.Began = time.UnixMilli(number)
			h.Rounding = 0
		case name == auxRedisTime && isNumber:
			h.Began = time.Unix(number, 0)
			h.Rounding = time.Second
		}
	}
	return h, d.err
}
