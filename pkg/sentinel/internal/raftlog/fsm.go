package raftlog

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const maxEvents = 4096 // earlier ones are forgotten

// An Outcome is what a committed change did.
type Outcome struct {
	Map   *topology.Map  // after all changes of its entry
	Event topology.Event // zero for a change that failed, or is quiet
	Err   error          // the precondition that did not hold
}

// An fsm is Raft's state machine: it applies the log to the map. Raft calls it from one goroutine.
type fsm struct {
	current atomic.Pointer[topology.Map]
	events  atomic.Pointer[[]topology.Event] // only ever appended to, so readers may share it
	onNews  func()
	fail    func(error)
	halted  error // set by an entry that it cannot read: to skip one would give a map that no other sentinel has
}

// Apply returns the Outcome of each change in an entry.
func (m *fsm) Apply(entry *raft.Log) any {
	changes, err := planner.Decode(entry.Data)
	if err != nil && m.halted == nil {
		m.halted = fmt.Errorf("entry %d of the sentinels' log: %w", entry.Index, err)
		m.fail(m.halted)
	}
	if m.halted != nil {
		return nil
	}
	before := m.current.Load()
	outcomes := make([]Outcome, len(changes))
	draft := planner.Draft{Map: before}
	events := m.history()
	for i, change := range changes {
		outcome := &outcomes[i]
		outcome.Err = draft.Apply(change)
		if outcome.Err == nil && !change.Quiet() {
			outcome.Event = topology.Event{Time: entry.AppendedAt, Version: draft.Map.Version, Text: change.Describe(draft.Map)}
			events = append(events, outcome.Event)
		}
	}
	for i := range outcomes {
		outcomes[i].Map = draft.Map
	}
	if draft.Map != before {
		m.publish(draft.Map, events[max(0, len(events)-maxEvents):])
	}
	return outcomes
}

func (m *fsm) history() []topology.Event {
	if events := m.events.Load(); events != nil {
		return *events
	}
	return nil
}

func (m *fsm) publish(next *topology.Map, events []topology.Event) {
	m.events.Store(&events)
	m.current.Store(next)
	m.onNews()
}

type snapshot struct {
	Format topology.Protocol `json:"format"`
	Map    *topology.Map     `json:"map"`
	Events []topology.Event  `json:"events,omitempty"`

	Settings *topology.Settings `json:"settings,omitempty"`
}

func (m *fsm) Snapshot() (raft.FSMSnapshot, error) {
	current := m.current.Load()
	s := snapshot{Format: current.InUse(), Map: current, Events: m.history()}
	if current != nil {
		s.Settings = current.Settings()
	}
	return s, m.halted
}

func (m *fsm) Restore(source io.ReadCloser) error {
	var s snapshot
	text, err := io.ReadAll(source)
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	if err == nil || s.Format != 0 {
		err = cmp.Or(planner.CheckFormat(s.Format), err)
	}
	if err != nil {
		m.halted = fmt.Errorf("a snapshot of the map: %w", err)
		m.fail(m.halted)
		return m.halted
	}
	if s.Map != nil {
		s.Map.SetSettings(s.Settings)
	}
	m.publish(s.Map, s.Events)
	return nil
}

func (s snapshot) Persist(sink raft.SnapshotSink) error { return json.NewEncoder(sink).Encode(s) }

func (snapshot) Release() {}
