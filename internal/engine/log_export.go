package engine

import (
	"math"
	"strconv"

	"github.com/slotkv/slotkv/internal/cluster/footprint"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/pkg/slots"
)

// An export is the log of some slots, for the target of a move. It is made record by record, since a
// unit may also hold records of other slots, and of none:
//
//	a write to a key of the slots   is copied, after a SELECT if its database is not that of the last
//	FLUSHALL, FLUSHDB               become a drop of the slots, in all databases or in one
//	a change to the libraries       becomes a FUNCTION LOAD or DELETE for each library that differs
//	anything else                   is left out
//
// What remains of a unit is a unit again. Slots are exported only from a sharded engine, where all keys
// of a record are in one slot, even if it writes to two databases. The first write always has a SELECT, since
// the snapshot before it may end in any database.
type export struct {
	on       bool
	slots    slots.Set
	commands *index

	out     resp.Writer
	db      int // selected at the end of out, or -1
	start   int // of the open unit
	records int // in it

	args   [][]byte
	places []int
}

// Export starts to copy the records that concern some slots, or with none stops.
func (l *Log) Export(set slots.Set) {
	l.export = export{on: set != slots.Set{}, slots: set, commands: l.export.commands, db: -1}
}

// TakeExport is Take for the exported slots.
func (l *Log) TakeExport() []byte { return take(&l.export.out.Buf) }

// next returns where to write one more record of the open unit.
func (x *export) next() *resp.Writer {
	if x.records == 0 {
		x.start = len(x.out.Buf)
	}
	x.records++
	return &x.out
}

// add adds a record that the log does not have.
func (x *export) add(words ...string) {
	if x.on {
		x.next().Strings(words...)
	}
}

// endUnit takes the records of a unit of the log, the database that it starts in, and the slots that it has written to.
func (x *export) endUnit(unit []byte, db int, written *footprint.Unit) {
	if written.Concerns(&x.slots) {
		x.sift(unit, db)
	}
	if x.records > 1 {
		x.out.Buf = enclose(x.out.Buf, x.start)
	}
	x.records = 0
}

func (x *export) sift(unit []byte, db int) {
	const keptArgs = 1024
	parser := resp.Parser{MaxBulk: math.MaxInt}
	for len(unit) > 0 {
		args, size, _ := parser.Next(unit, x.args)
		if size == 0 {
			panic("the log has a damaged record")
		}
		if Is(args[0], "select") {
			selected, _ := resp.ParseInt(args[1])
			db = int(selected)
		} else {
			x.consider(unit[:size], args, db)
		}
		unit = unit[size:]
		if cap(args) <= keptArgs {
			clear(args) // or they would keep an old buffer of the log alive
			x.args = args[:0]
		}
	}
}

func (x *export) consider(record []byte, args [][]byte, db int) {
	c := x.commands.find(args)
	x.places = c.Keys.Places(args, x.places[:0])
	r := footprint.Record{Keyed: len(x.places) > 0 && !c.Keys.Channels, Empties: c.Flags&Empties != 0}
	if r.Keyed {
		r.Slot = slots.Of(args[x.places[0]])
	}
	switch r.Fate(&x.slots) {
	case footprint.Drop:
		if c.Flags&AllDBs != 0 {
			x.add(dropCommand, x.slots.String())
		} else {
			x.add(dropCommand, x.slots.String(), strconv.Itoa(db))
		}
	case footprint.Copy:
		if db != x.db {
			x.db = db
			x.out.Strings("SELECT", strconv.Itoa(db))
		}
		out := x.next()
		out.Buf = bulk.Append(out.Buf, record)
	}
}
