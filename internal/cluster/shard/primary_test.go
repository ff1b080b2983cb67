package shard

import (
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

func TestOnlyShedSlotsAreDeleted(t *testing.T) {
	m := &topology.Map{
		Shards: []topology.Shard{{ID: 1, Slots: slots.Span(0, 9), Shed: slots.Span(9, 19)}, {ID: 2, Slots: slots.Span(10, slots.Count-1)}},
		Moves:  []topology.Move{{From: 2, To: 1, Attempt: topology.Attempt{ID: 1, Slots: slots.Span(15, 19)}}},
	}
	if got := slotsToDelete(m, m.Shard(1)); got != slots.Span(10, 14) {
		t.Errorf("got %s", got)
	}
}
