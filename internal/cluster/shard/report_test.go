package shard

import (
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

func TestAReportSaysWhereTheLogEnds(t *testing.T) {
	c := &Conditions{History: replication.History{}.Branch(7, 0), End: 90}
	report := New(topology.Member{ID: "a", Run: "1"}, nil, 0, c).Report(c)
	if report.Position != (replication.Position{Epoch: 7, Offset: 90}) {
		t.Errorf("the report is %+v", report)
	}
}
