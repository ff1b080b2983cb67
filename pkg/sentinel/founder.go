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
	// usualStart is how long it keeps quiet about the steps that every start goes through.
	usualStart = 2 * time.Second
)

// A founder is a blank sentinel's part in starting a cluster. The blank sentinels with the lowest ids
// each propose themselves as its voters; once all agree, the first of them founds it.
type founder struct {
	proposed atomic.Value           // a string: the hash of those ids, or ""
	witness  atomic.Pointer[string] // who has told of an existing cluster, which rules out a new one
}

func (f *founder) proposal() string {
	proposed, _ := f.proposed.Load().(string)
	return proposed
}

func (f *founder) heardOf(cluster, kind, addr string) {
	if cluster != "" && f.witness.Load() == nil {
		witness := fmt.Sprintf("the %s at %s knows cluster %.40s", kind, addr, cluster)
		f.witness.Store(&witness)
	}
}

func (s *sentinel) ifSlow(waiting string) string {
	if time.Since(s.started) < usualStart {
		return ""
	}
	return waiting
}

// tryToFound returns what a blank sentinel is waiting for, if that is worth saying.
func (s *sentinel) tryToFound() (waiting string) {
	ids, proposals := []string{s.id}, make(map[string]string)
	for _, peer := range s.mesh.Peers() {
		s.founder.heardOf(peer.Cluster, "sentinel", peer.Addr)
		if peer.Live() {
			ids, proposals[peer.ID] = append(ids, peer.ID), peer.Founders
		}
	}
	if witness := s.founder.witness.Load(); witness != nil {
		s.founder.proposed.Store("")
		return s.ifSlow("waiting for a leader to take this blank sentinel in; it founds no cluster, because " + *witness)
	}
	if time.Since(s.started) < listenFirst {
		return ""
	}
	if len(ids) < s.Sentinels {
		s.founder.proposed.Store("")
		return fmt.Sprintf("waiting for the other sentinels: %d of %d have met (--sentinels, --join)", len(ids), s.Sentinels)
	}
	slices.Sort(ids)
	ids = ids[:s.Sentinels]
	proposal := fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.Join(ids, " "))))
	s.founder.proposed.Store(proposal)
	proposals[s.id] = proposal
	if ids[0] != s.id || slices.ContainsFunc(ids, func(id string) bool { return proposals[id] != proposal }) {
		return s.ifSlow("waiting for the sentinels to agree on a new cluster; all need the same --sentinels")
	}
	if err := s.ledger.Found(ids); err != nil && s.store.Cluster() == "" {
		s.fail(err)
	}
	return ""
}
