package engine

import (
	"math"

	"github.com/slotkv/slotkv/internal/cluster/footprint"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/pkg/slots"
)

// An export is the log of some slots, for the target of a move. It is made record by record, since a
// unit may also hold records of other slots, and of none:
//
//	a write to a key of the slots   is copied
//	FLUSHALL, FLUSHDB               become a drop of the slots
//	a change to the libraries       becomes a FUNCTION LOAD or DELETE for each library that differs
//	anything else                   is left out
//
// What remains of a unit is a unit again. Slots are exported only from a sharded engine, where all keys
// of a record are in one slot of database 0.
type export struct {
	on       bool
	slots    slots.Set
	commands *index

	out     resp.Writer
	start   int // of the open unit
	records int // in it

	args   [][]byte
	places []int
}

// Export starts to copy the records that concern some slots, or with none stops.
func (l *Log) Export(set slots.Set) {
	l.export = export{on: set != slots.Set{}, slots: set, commands: l.export.commands}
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

// endUnit takes the records of a unit of the log, and the slots that it has written to.
func (x *export) endUnit(unit []byte, written *footprint.Unit) {
	if written.Concerns(&x.slots) {
		x.sift(unit)
	}
	if x.records > 1 {
		x.out.Buf = enclose(x.out.Buf, x.start)
	}
	x.records = 0
}

func (x *export) sift(unit []byte) {
	const keptArgs = 1024
	parser := resp.Parser{MaxBulk: math.MaxInt}
	for len(unit) > 0 {
		args, size, _ := parser.Next(unit, x.args)
		if size == 0 {
			panic("the log has a damaged record")
		}
		x.consider(unit[:size], args)
		unit = unit[size:]
		if cap(args) <= keptArgs {
			clear(args) // or they would keep an old buffer of the log alive
			x.args = args[:0]
		}
	}
}

func (x *export) consider(record []byte, args [][]byte) {
	c := x.commands.find(args)
	x.places = c.Keys.Places(args, x.places[:0])
	r := footprint.Record{Keyed: len(x.places) > 0 && !c.Keys.Channels, Empties: c.Flags&Empties != 0}
	if r.Keyed {
		r.Slot = slots.Of(args[x.places[0]])
	}
	switch r.Fate(&x.slots) {
	case footprint.Drop:
		x.add(dropCommand, x.slots.String())
	case footprint.Copy:
		out := x.next()
		out.Buf = bulk.Append(out.Buf, record)
	}
}
