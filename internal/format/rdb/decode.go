package rdb

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
)

// batchSize is the size past which a batch is emitted, and past which a command takes no more elements.
const (
	batchSize      = 64 << 10
	partsBatchSize = 2 * batchSize
)

// firstChecksummed is the first of Redis's versions to end with a checksum.
const firstChecksummed = 5

// Decode reads a file and gives emit the commands that rebuild its data, in batches of whole commands
// that are valid only during the call. The first command is a SELECT. An error from emit is returned
// as it is. The Stamp of another server's file has no history.
//
// The checksum comes last, so after an error whatever was emitted must be discarded. If r is a
// bufio.Reader of at least ReadSize bytes, it is left at the first byte after the file.
func Decode(r io.Reader, emit func(batch []byte) error) (replication.Stamp, error) {
	return Survey(r, emit, nil)
}

// A PassOver is told of a key that slotkv cannot hold, and what that is. The key is valid only during the call.
type PassOver func(db int, key []byte, what string)

// Survey is Decode, but with passOver it goes on after a module's value. No other unknown type says where it ends.
func Survey(r io.Reader, emit func(batch []byte) error, passOver PassOver) (replication.Stamp, error) {
	d := decoder{emit: emit, passOver: passOver}
	return d.file(r)
}

// Load is Decode for an engine that loads the file: values come as PartCommand, whose reader checks what is in them.
func Load(r io.Reader, emit func(batch []byte) error) (replication.Stamp, error) {
	d := decoder{emit: emit, inParts: true}
	d.out.Buf = make([]byte, 0, partsBatchSize+2*batchSize) // Growing to that would cost a small file much of its time.
	return d.file(r)
}

// Skim is Verify, but in a file of slotkv's it leaves the bytes within values to the checksum.
func Skim(r io.Reader) (replication.Stamp, error) {
	d := decoder{emit: discard, maySkim: true}
	return d.file(r)
}

func discard([]byte) error { return nil }

func (d *decoder) file(r io.Reader) (replication.Stamp, error) {
	d.source = source{r: bufio.NewReaderSize(r, ReadSize), limit: maxString}
	version := d.header()
	d.maySkim = d.maySkim && version >= firstChecksummed
	d.out.Strings("SELECT", "0")
	for d.err == nil && d.item() {
		d.emitFull()
	}
	if version >= firstChecksummed {
		d.checksum()
	}
	d.release()
	d.emitPast(0)
	if d.err != nil {
		return replication.Stamp{}, d.err
	}
	return d.stamp, nil
}

// Verify checks a file as Decode does.
func Verify(r io.Reader) (replication.Stamp, error) { return Decode(r, discard) }

type decoder struct {
	source
	emit     func([]byte) error
	passOver PassOver
	out      resp.Writer
	start    int64 // of the item being read

	inParts           bool
	maySkim, skimming bool

	ours     bool
	valkey   bool // the later types and opcodes are Valkey's, and not Redis's
	stamp    replication.Stamp
	db       uint64
	deadline int64 // of the next key, or 0
	key      []byte
	values   collection

	templates templates
}

// fail records a fault of the item being read.
func (d *decoder) fail(format string, args ...any) { d.failAt(d.start, fmt.Errorf(format, args...)) }

// emitFull emits the batch if it is full. Parts take far less time for their size than commands.
func (d *decoder) emitFull() {
	if d.inParts {
		d.emitPast(partsBatchSize)
	} else {
		d.emitPast(batchSize)
	}
}

func (d *decoder) emitPast(size int) {
	if len(d.out.Buf) <= size {
		return
	}
	if d.err == nil {
		d.err = d.emit(d.out.Buf)
	}
	d.out.Rewind(0)
}

// header returns the file's version. Any will do, for a new version only brings new types.
func (d *decoder) header() uint64 {
	head := d.take(len(magic))
	for _, name := range []string{"REDIS", "VALKEY"} {
		digits, found := bytes.CutPrefix(head, []byte(name))
		if version, err := strconv.ParseUint(string(digits), 10, 16); found && err == nil {
			d.valkey = name == "VALKEY"
			return version
		}
	}
	d.fail("not an RDB file: it starts with %q", head)
	return 0
}

// item reads one item and reports whether more follow.
func (d *decoder) item() bool {
	d.start = d.offset()
	switch op := d.byte(); op {
	case opEOF:
		return false
	case opAux:
		d.aux()
	case opSelectDB:
		d.selectDB(d.length())
	case opDeadlineMs:
		d.deadline = max(int64(d.uint(8)), 1) // SET takes no earlier one, and 1 is as dead.
	case opDeadline:
		d.deadline = max(int64(d.uint(4))*1000, 1)
	case opFrequency:
		d.byte()
	case opIdle:
		d.skipLengths(1)
	case opResizeDB:
		d.skipLengths(2)
	case opSlotInfo:
		d.skipLengths(3)
	case opModuleAux:
		d.skipModuleAux()
	case opTemplate, opKeyMetadata:
		d.laterItem(op)
	case opFunction:
		d.library()
	case opOldFunction:
		d.fail("the file has a function library in the format of a release candidate of Redis 7.0")
	default:
		d.entry(Type(op))
		d.deadline = 0
	}
	return true
}

// laterItem reads an item whose number means one thing to Redis and another to Valkey.
func (d *decoder) laterItem(op byte) {
	switch {
	case d.valkey && op == opSlotImport:
		d.fail("Valkey was importing slots when it wrote this, so it has only a part of them; try again once that has ended")
	case d.valkey:
		d.fail("an item of the kind %d, from a later Valkey than 9.1", op)
	case op == opTemplate:
		d.defineTemplate()
	default: // what modules have attached to the next key
		for left := d.length(); left > 0 && d.err == nil; left-- {
			d.take(4)
			d.skipModuleData()
		}
	}
}

func (d *decoder) skipLengths(n int) {
	for range n {
		d.length()
	}
}

func (d *decoder) selectDB(db uint64) {
	if db > math.MaxInt32 {
		d.fail("there is no database %d", db)
	}
	if db != d.db {
		d.db = db
		d.out.Strings("SELECT", strconv.FormatUint(db, 10))
	}
}

func (d *decoder) aux() {
	d.key = append(d.key[:0], d.string()...)
	value := d.string()
	switch string(d.key) {
	case auxVersion:
		d.ours = true
		d.skimming = d.maySkim
		d.inParts = d.inParts || d.skimming
		if string(value) != formatVersion {
			d.fail("the file has slotkv's format %.20q, and this program reads format %s", value, formatVersion)
		}
	case auxStamp:
		var err error
		d.stamp, err = replication.ParseStamp(string(value))
		if err != nil {
			d.failAt(d.start, err)
		}
	case auxStreamDB:
		if db, ok := resp.ParseInt(value); ok && db >= 0 && db <= math.MaxInt32 {
			d.stamp.DB = int(db)
		}
	case auxCommand:
		if d.carried(value) != nil {
			d.out.Buf = append(d.out.Buf, value...)
		}
	}
}

// carried returns the arguments of a command from Encoder.Command, or nil. Only a few may come, so that
// loading a file can do nothing but fill keys.
func (d *decoder) carried(frame []byte) [][]byte {
	parser := resp.Parser{MaxBulk: len(frame)}
	args, size, err := parser.Next(frame, nil)
	switch {
	case err != nil || size != len(frame) || len(args) == 0 || frame[0] != '*':
		d.fail("damaged command")
	case !slices.Contains([]string{"BF.LOADCHUNK", "CF.LOADCHUNK", "PEXPIREAT"}, string(bytes.ToUpper(args[0]))):
		d.fail("a file may not carry the command %.40q", args[0])
	case len(args) == 1:
		d.fail("a command names no key")
	default:
		return args
	}
	return nil
}

// skipModuleAux passes over a module's own state, which holds no keys. Redis 8 comes with modules that
// write some even if they were never used.
func (d *decoder) skipModuleAux() {
	d.length() // which module
	d.skipModuleData()
}

func (d *decoder) skipModuleData() {
	const end, signedInt, unsignedInt, float, double, text = 0, 1, 2, 3, 4, 5
	for kind := d.length(); kind != end; kind = d.length() {
		switch kind {
		case signedInt, unsignedInt:
			d.length()
		case float:
			d.take(4)
		case double:
			d.take(8)
		case text:
			d.string()
		default:
			d.fail("damaged state of a module")
		}
	}
}

func (d *decoder) checksum() {
	d.release()
	start, computed := d.offset(), d.crc
	stored := d.uint(8)
	switchedOff := stored == 0 && !d.ours // Redis's "rdbchecksum no"
	if stored != computed && !switchedOff {
		d.failAt(start, errors.New("checksum mismatch"))
	}
}
