package sentinel

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// listenFirst is how long a blank sentinel gives nodes and peers to tell it of an existing cluster.
	listenFirst = 500 * time.Millisecond
	// usualStart is how long it logs nothing about the steps that every start goes through.
	usualStart = 2 * time.Second
)

// A bootstrapState is a blank sentinel's part in starting a cluster. The blank sentinels with the lowest ids
// each propose themselves as its voters; once all agree, the first of them founds it.
type bootstrapState struct {
	proposed atomic.Value             // a string: the hash of those ids, or ""
	existing atomic.Pointer[evidence] // of a cluster that is not this sentinel's, which rules out a new one
}

// evidence says who has told of a cluster.
type evidence struct{ cluster, text string }

func (b *bootstrapState) proposal() string {
	proposed, _ := b.proposed.Load().(string)
	return proposed
}

func (b *bootstrapState) heardOf(own, cluster, kind, addr string) {
	if known := b.existing.Load(); cluster != "" && (known == nil || known.cluster == own) {
		b.existing.Store(&evidence{cluster, fmt.Sprintf("the %s at %s knows cluster %s", kind, printable(addr), printable(cluster))})
	}
}

// printable makes a peer's words fit for a terminal.
func printable(text string) string { return strings.Trim(fmt.Sprintf("%.300q", text), `"`) }

func (s *sentinel) ifSlow(waiting string) string {
	if time.Since(s.started) < usualStart {
		return ""
	}
	return waiting
}

// tryBootstrap founds the cluster if it is this sentinel's turn. It returns what a blank sentinel is waiting for, if that is worth saying.
func (s *sentinel) tryBootstrap() (waiting string) {
	ids := []string{s.id}
	proposals := make(map[string]string)
	for _, peer := range s.gossip.Peers() {
		s.bootstrap.heardOf("", peer.Cluster, "sentinel", peer.Addr)
		if peer.Live() {
			ids = append(ids, peer.ID)
			proposals[peer.ID] = peer.Founders
		}
	}
	if existing := s.bootstrap.existing.Load(); existing != nil {
		s.bootstrap.proposed.Store("")
		return s.ifSlow("waiting for a leader to take this blank sentinel in; it founds no cluster, because " + existing.text +
			". If most of the sentinels' folders are lost, run `clusterctl recover`")
	}
	if time.Since(s.started) < listenFirst {
		return ""
	}
	if len(ids) < s.Sentinels {
		s.bootstrap.proposed.Store("")
		return fmt.Sprintf("waiting for the other sentinels: %d of %d have met (--sentinels, --join)", len(ids), s.Sentinels)
	}
	slices.Sort(ids)
	ids = ids[:s.Sentinels]
	proposal := fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(ids, " "))))
	s.bootstrap.proposed.Store(proposal)
	proposals[s.id] = proposal
	if ids[0] != s.id || slices.ContainsFunc(ids, func(id string) bool { return proposals[id] != proposal }) {
		return s.ifSlow("waiting for the sentinels to agree on a new cluster; all need the same --sentinels")
	}
	if err := s.raft.Bootstrap(ids); err != nil && s.store.Cluster() == "" {
		s.fail(err)
	}
	return ""
}
