package ledger

import (
	"sync"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// writesPerVote are the term, the term of the vote, and the candidate. Raft stores each by itself.
	writesPerVote      = 3
	maxElectionTimeout = 30 * time.Second
)

// A pace fits the election time-out to the disks. Within that time a candidate stores its own vote, and then
// another sentinel stores one; if that takes longer, no election ever ends. The time after which a follower
// misses its leader stays the same, since heartbeats touch no disk.
type pace struct {
	mu    sync.Mutex
	write time.Duration // the latest of this sentinel
	vote  time.Duration // the slowest of another sentinel, since there last was a leader
	raft  *raft.Raft    // nil until it has started
}

func (p *pace) electionTimeout() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.needed()
}

func (p *pace) needed() time.Duration {
	own := writesPerVote * p.write
	return min(max((own+max(own, p.vote))*3/2, heartbeatTimeout), maxElectionTimeout)
}

// update makes a change, and passes its effect on to Raft's next election.
func (p *pace) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	if p.raft != nil {
		config := p.raft.ReloadableConfig()
		config.ElectionTimeout = p.needed()
		_ = p.raft.ReloadConfig(config) // It refuses only a time-out below the heartbeats'.
	}
}

func (p *pace) start(r *raft.Raft) { p.update(func() { p.raft = r }) }

func (p *pace) wrote(began time.Time) { p.update(func() { p.write = time.Since(began) }) }

func (p *pace) gotVote(asked time.Time) {
	p.update(func() { p.vote = max(p.vote, time.Since(asked)) })
}

// A timedStore tells a pace how long Raft's writes take.
type timedStore struct {
	database
	pace *pace
}

func (s timedStore) Set(key, value []byte) error {
	defer s.pace.wrote(time.Now())
	return s.database.Set(key, value)
}

func (s timedStore) SetUint64(key []byte, value uint64) error {
	defer s.pace.wrote(time.Now())
	return s.database.SetUint64(key, value)
}

// StoreLogs is called only under a leader.
func (s timedStore) StoreLogs(entries []*raft.Log) error {
	s.pace.update(func() { s.pace.vote = 0 })
	defer s.pace.wrote(time.Now())
	return s.database.StoreLogs(entries)
}
