package ledger

import (
	"encoding/json"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/slotkv/slotkv/internal/decide"
	"github.com/slotkv/slotkv/internal/topology"
)

const snapshotFormat = 1

// An Outcome is what a committed change did.
type Outcome struct {
	Map *topology.Map // after it
	Err error         // the precondition that did not hold
}

// A machine applies the log to the map. Raft calls it from one goroutine.
type machine struct {
	current atomic.Pointer[topology.Map]
	onNews  func()
	fail    func(error)
	halted  error // set by an entry that it cannot read: to skip one would give a map that no other sentinel has
}

// Apply returns the Outcome of each change in an entry.
func (m *machine) Apply(entry *raft.Log) any {
	changes, err := decide.Decode(entry.Data)
	if err != nil && m.halted == nil {
		m.halted = fmt.Errorf("entry %d of the sentinels' log: %w", entry.Index, err)
		m.fail(m.halted)
	}
	if m.halted != nil {
		return nil
	}
	before := m.current.Load()
	outcomes, next := make([]Outcome, len(changes)), before
	for i, change := range changes {
		next, err = decide.Apply(next, change)
		outcomes[i] = Outcome{next, err}
	}
	if next != before {
		m.publish(next)
	}
	return outcomes
}

func (m *machine) publish(next *topology.Map) {
	m.current.Store(next)
	m.onNews()
}

type snapshot struct {
	Format int           `json:"format"`
	Map    *topology.Map `json:"map"`
}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	return snapshot{snapshotFormat, m.current.Load()}, m.halted
}

func (m *machine) Restore(source io.ReadCloser) error {
	var s snapshot
	text, err := io.ReadAll(source)
	if err == nil {
		err = decode(text, snapshotFormat, &s)
	}
	if err != nil {
		m.halted = fmt.Errorf("a snapshot of the map: %w", err)
		m.fail(m.halted)
		return m.halted
	}
	m.publish(s.Map)
	return nil
}

func (s snapshot) Persist(sink raft.SnapshotSink) error { return json.NewEncoder(sink).Encode(s) }

func (snapshot) Release() {}
