package persistence_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/test/looptest"
)

func TestASnapshotHoldsItsMomentAndItsPlaceInTheLog(t *testing.T) {
	rig := looptest.New(t)
	n := rig.Node().Start()
	n.Shipper.Lead(0)
	c := n.Dial()
	c.Expect("SET k before", "OK")
	at := n.Shipper.Ship()

	outcome := errors.New("it is still running")
	n.Store.Save(func(err error) { outcome = err })
	rig.Turn()
	c.Expect("SET k after", "OK")
	rig.Until("the save ends", func() bool { return !n.Store.Saving() })
	if outcome != nil || n.Store.Saved() != at.Offset || n.Store.Unsaved() != 1 {
		t.Fatalf("%v: saved up to %d of %d, with %d changes unsaved", outcome, n.Store.Saved(), at.Offset, n.Store.Unsaved())
	}

	restarted := rig.Node("--dir", n.Config.Dir).Start()
	restarted.Dial().Expect("GET k", `"before"`)
	if got := restarted.Shipper.Ship(); got != at {
		t.Errorf("the loaded data stands at %v, want %v", got, at)
	}
}

func TestTheAOFHoldsWritesFromBothSidesOfARewrite(t *testing.T) {
	rig := looptest.New(t)
	n := rig.Node("--appendonly", "yes").Start()
	n.Shipper.Lead(0)
	c := n.Dial()
	c.Expect("RPUSH list before", "(integer) 1")
	n.Store.Rewrite()
	rig.Turn()
	c.Expect("RPUSH list during", "(integer) 2")
	rig.Until("the rewrite ends", func() bool { return n.Store.Rewrites == 1 })
	c.Expect("RPUSH list after", "(integer) 3")
	if err := n.Store.StopAOF(); err != nil {
		t.Fatal(err)
	}

	rig.Node("--appendonly", "yes", "--dir", n.Config.Dir).Start().Dial().Expect("LRANGE list 0 -1", `["before", "during", "after"]`)
}

type sink struct {
	events    []string
	congested bool
}

func (s *sink) Append(records []byte, end replication.Offset) {
	s.events = append(s.events, fmt.Sprintf("%q up to %d", records, end))
}

func (s *sink) SetHistory(at replication.Stamp) {
	s.events = append(s.events, fmt.Sprintf("epoch %d from %d", at.Epoch, at.Offset))
}

func (s *sink) Congested() bool { return s.congested }

func TestASinkGetsAllRecordsOfAHistoryBeforeTheNext(t *testing.T) {
	n := looptest.New(t).Node().Start()
	var s sink
	n.Shipper.AddSink(&s)
	n.Shipper.Lead(1)
	n.Engine.Log.Note("PING")
	n.Shipper.Lead(2)
	n.Shipper.Adopt(n.Shipper.History)
	if want := []string{"epoch 1 from 0", `"*1\r\n$4\r\nPING\r\n" up to 14`, "epoch 2 from 14"}; !slices.Equal(s.events, want) {
		t.Errorf("got %q, want %q", s.events, want)
	}

	for _, s.congested = range []bool{true, false} {
		if n.Shipper.Congested() != s.congested {
			t.Errorf("with a sink whose congestion is %t, the shipper says otherwise", s.congested)
		}
	}
}

func TestASnapshotIsCompressedUnlessTheOptionSaysNo(t *testing.T) {
	rig := looptest.New(t)
	n := rig.Node().Start()
	n.Shipper.Lead(0)
	const size = 1_000_000 // many steps of a snapshot
	n.Dial().Expect(fmt.Sprintf("SETRANGE k %d end", size), fmt.Sprintf("(integer) %d", size+3))
	for _, compressed := range []bool{true, false, true} {
		n.Config.RDBCompression = compressed
		n.Store.Save(func(error) {})
		rig.Until("the save ends", func() bool { return !n.Store.Saving() })
		file, err := os.Stat(filepath.Join(n.Config.Dir, n.Config.DBFilename))
		if err != nil || (file.Size() < size/10) != compressed {
			t.Fatalf("with compression %v, the file is %v: %v", compressed, file, err)
		}
		rig.Node("--dir", n.Config.Dir).Start().Dial().Expect("GETRANGE k -3 -1", `"end"`)
	}
}
