package mesh

import (
	"context"
	"sync"
	"time"
)

// ProbeTimeout is the longest that Probe takes.
const ProbeTimeout = cardLife

// Probe asks each live peer whether it still runs, and ends the life of the card of one that does not answer.
// A peer has for as long as its card would have lasted, so one that is merely slow is judged as ever.
func (m *Mesh) Probe(ctx context.Context) {
	var probes sync.WaitGroup
	for _, peer := range m.Peers() {
		if peer.Live() {
			probes.Go(func() { m.probe(ctx, peer) })
		}
	}
	probes.Wait()
}

func (m *Mesh) probe(ctx context.Context, peer Peer) {
	conn, id, err := m.open(ctx, peer.Route.String(), Hello{Purpose: forProbe}, cardLife-peer.Silence())
	if err == nil {
		_ = conn.Close()
	}
	if id == peer.ID {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if latest := m.peers[peer.ID]; latest.heardAt.Equal(peer.heardAt) && latest.Live() {
		latest.heardAt = time.Now().Add(-cardLife)
		m.peers[peer.ID] = latest
	}
}
