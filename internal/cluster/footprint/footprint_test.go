package footprint

import (
	"testing"

	"github.com/slotkv/slotkv/pkg/slots"
)

func TestAReplyWaitsForItsSlotAndForWhatNamesNone(t *testing.T) {
	var writes LastWrites
	var unit Unit
	unit.Touch(1)
	writes.Add(&unit, 10)
	if own, other := writes.Needs(1), writes.Needs(2); own != 10 || other != 0 {
		t.Errorf("after a write to one slot, it needs %d and another %d", own, other)
	}
	unit.Reset()
	unit.Keyless = true
	writes.Add(&unit, 20)
	if other := writes.Needs(2); other != 20 {
		t.Errorf("after a record without a key, a slot needs %d", other)
	}
}

func TestAMoveExportsTheRecordsOfItsSlots(t *testing.T) {
	moving := slots.Span(5, 9)
	for record, want := range map[Record]Fate{{Slot: 5, Keyed: true}: Copy, {Slot: 4, Keyed: true}: Omit, {Slot: 5}: Omit, {Empties: true}: Drop} {
		if got := record.Fate(&moving); got != want {
			t.Errorf("%+v: got %d, want %d", record, got, want)
		}
	}
}
