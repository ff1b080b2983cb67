package sentinel

import (
	"context"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// saveEvery is how far the copy of the map on disk may lag.
const saveEvery = 200 * time.Millisecond

// loadLastMap must come before the sentinel serves.
func (s *sentinel) loadLastMap() error {
	m, err := s.store.LoadLastMap()
	if err != nil {
		s.Logger.Warn("cannot read the last map; clients learn of no primary until the sentinels have a leader", "error", err)
	}
	s.mapAtStart = m
	return s.checkSecret(m)
}

// lastKnown returns the newer of m and the map that this sentinel had when it last ran. Either may be nil.
// The result is only for telling clients.
func (s *sentinel) lastKnown(m *topology.Map) *topology.Map {
	if m == nil || s.mapAtStart != nil && s.mapAtStart.Version > m.Version {
		return s.mapAtStart
	}
	return m
}

// saveMaps keeps the copy on disk up to date until ctx ends. It has a goroutine, so that a slow disk delays no decision.
func (s *sentinel) saveMaps(ctx context.Context) {
	saved := s.mapAtStart
	tick := time.Tick(saveEvery)
	for last := false; !last; {
		select {
		case <-tick:
		case <-ctx.Done():
			last = true
		}
		m := s.raft.Map()
		if m == nil || saved != nil && saved.Version >= m.Version {
			continue
		}
		saved = m
		if err := s.store.SaveLastMap(m); err != nil {
			s.Logger.Warn("cannot keep a copy of the map", "error", err)
		}
	}
}
