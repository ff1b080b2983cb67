package aof

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	// batchSize is the size past which a batch is emitted, and past which a frame takes no more records.
	batchSize = 64 << 10
	readSize  = 256 << 10
)

// errTorn says that the file ends inside a frame or a command.
var errTorn = errors.New("torn end")

// A window shows a file from offset on. It never outgrows the file, whatever a length in it says.
type window struct {
	file        io.ReaderAt
	offset, end int64
	data        []byte // at offset, within room
	room        []byte
}

// need makes data at least n bytes long.
func (w *window) need(n int64) error {
	if n <= int64(len(w.data)) {
		return nil
	}
	if n > w.end-w.offset {
		return errTorn
	}
	size := int(min(max(n, readSize, 2*int64(len(w.data))), w.end-w.offset))
	w.room = slices.Grow(w.room[:0], size)[:size]
	kept := copy(w.room, w.data)
	w.data = w.room
	_, err := w.file.ReadAt(w.data[kept:], w.offset+int64(kept))
	return err
}

func (w *window) more() error { return w.need(int64(len(w.data)) + 1) }

func (w *window) take(n int) []byte {
	taken := w.data[:n]
	w.data = w.data[n:]
	w.offset += int64(n)
	return taken
}

func (w *window) line() ([]byte, error) {
	for {
		if end := bytes.IndexByte(w.data[:min(len(w.data), maxLine)], '\n'); end >= 0 {
			return w.take(end + 1), nil
		}
		if len(w.data) >= maxLine {
			return nil, errors.New("the line has no end")
		}
		if err := w.more(); err != nil {
			return nil, err
		}
	}
}

// A replay reads the files of one AOF in order.
type replay struct {
	disk     datadir.Disk
	emit     func([]byte) error
	warn     func(string)
	applied  func() error // see Options; it may be nil
	passOver rdb.PassOver // may be nil
	inParts  bool         // see Options
	// strict has the bytes after a snapshot read even if the file is named .rdb.
	strict bool

	at     replication.Stamp
	framed bool // at comes from a frame, so the next frame must go on from it
	open   bool // a MULTI lacks its EXEC
	db     int

	batch  []byte
	parser resp.Parser
	args   [][]byte
}

// commands replays the rest of a file, and returns where its last whole frame, command or transaction ends.
func (r *replay) commands(w *window, fresh bool) (sound int64, err error) {
	r.parser, r.batch = resp.Parser{MaxBulk: math.MaxInt}, r.batch[:0]
	if fresh || w.offset < w.end {
		r.batch = appendSelect(r.batch, 0) // as Redis starts each file
	}
	sound, whole := w.offset, len(r.batch)
	for w.offset < w.end {
		start := w.offset
		if err := r.item(w); errors.Is(err, errTorn) {
			break
		} else if err != nil {
			return 0, atByte(start, err)
		}
		if r.open {
			continue
		}
		if len(r.batch) >= batchSize {
			if err := r.flush(len(r.batch), start); err != nil {
				return 0, err
			}
		}
		sound, whole = w.offset, len(r.batch)
	}
	return sound, r.flush(whole, sound)
}

func (r *replay) flush(size int, offset int64) error {
	if size > 0 {
		if err := r.emit(r.batch[:size]); err != nil {
			return fmt.Errorf("near byte %d: %w", offset, err)
		}
	}
	r.batch = r.batch[:0]
	return nil
}

func (r *replay) item(w *window) error {
	if err := w.need(1); err != nil {
		return err
	}
	switch first := w.data[0]; first {
	case '*':
		return r.bareCommand(w)
	case '#':
		line, err := w.line()
		if err != nil || bytes.HasPrefix(line, []byte("#TS:")) { // Redis's timestamps
			return err
		}
		return r.frame(w, line)
	default:
		return fmt.Errorf("no command starts with %q", first)
	}
}

// bareCommand reads a command that another server wrote, and that so belongs to no history of ours.
func (r *replay) bareCommand(w *window) error {
	for {
		size, err := r.scan(w.data)
		if size > 0 {
			r.batch = append(r.batch, w.take(size)...)
			if !r.open {
				r.at, r.framed = replication.Stamp{}, false
			}
			return err
		}
		if err == nil {
			err = w.more()
		}
		if err != nil {
			return err
		}
	}
}

func (r *replay) frame(w *window, line []byte) error {
	h, err := parseLine(line)
	if err != nil {
		return err
	}
	from := h.at.Offset
	if !h.stamped {
		from -= replication.Offset(h.size)
	}
	switch {
	case r.open:
		return errors.New("a transaction before this has no end")
	case r.framed && from != r.at.Offset:
		return fmt.Errorf("the log jumps from offset %d to %d", r.at.Offset, from)
	case !r.framed && !h.stamped:
		return errors.New("the start of the log is missing")
	}
	if err := w.need(h.size); err != nil {
		return err
	}
	body := w.take(int(h.size))
	if !hasChecksum(body, h.crc[:]) {
		return errChecksum
	}
	for rest := body; len(rest) > 0 || r.open; {
		size, err := r.scan(rest)
		if size == 0 || err != nil {
			return errors.Join(errors.New("the frame does not hold whole commands"), err)
		}
		rest = rest[size:]
	}
	if h.stamped {
		r.at.History = h.at.History
	}
	r.at.Offset = h.at.Offset
	r.at.DB = r.db
	r.framed = true
	r.batch = append(r.batch, body...)
	return nil
}

// scan notes what the command at the start of buf selects, opens or closes. It returns its size, or 0
// if it is not whole.
func (r *replay) scan(buf []byte) (size int, err error) {
	r.args, size, err = r.parser.Next(buf, r.args[:0])
	if len(r.args) == 0 {
		return size, err
	}
	switch name := r.args[0]; {
	case len(r.args) == 1 && bytes.EqualFold(name, []byte("MULTI")):
		r.open = true
	case len(r.args) == 1 && bytes.EqualFold(name, []byte("EXEC")):
		r.open = false
	case len(r.args) == 2 && bytes.EqualFold(name, []byte("SELECT")):
		db, ok := resp.ParseInt(r.args[1])
		if !ok || db < 0 || db > math.MaxInt32 {
			return size, fmt.Errorf("there is no database %.20q", r.args[1])
		}
		r.db = int(db)
	}
	return size, nil
}
