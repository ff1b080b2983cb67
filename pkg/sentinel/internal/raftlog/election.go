package raftlog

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

// An electionTimer fits the election time-out to the disks. Within that time a candidate stores its own vote, and then
// another sentinel stores one; if that takes longer, no election ever ends. The time after which a follower
// misses its leader stays the same, since heartbeats touch no disk.
type electionTimer struct {
	mu    sync.Mutex
	write time.Duration // the latest of this sentinel
	vote  time.Duration // the slowest of another sentinel, since there last was a leader
	raft  *raft.Raft    // nil until it has started
}

func (e *electionTimer) electionTimeout() time.Duration {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.needed()
}

func (e *electionTimer) needed() time.Duration {
	own := writesPerVote * e.write
	return min(max((own+max(own, e.vote))*3/2, heartbeatTimeout), maxElectionTimeout)
}

// update makes a change, and passes its effect on to Raft's next election.
func (e *electionTimer) update(change func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change()
	if e.raft != nil {
		config := e.raft.ReloadableConfig()
		config.ElectionTimeout = e.needed()
		_ = e.raft.ReloadConfig(config) // It refuses only a time-out below the heartbeats'.
	}
}

func (e *electionTimer) start(r *raft.Raft) { e.update(func() { e.raft = r }) }

func (e *electionTimer) wrote(began time.Time) { e.update(func() { e.write = time.Since(began) }) }

func (e *electionTimer) gotVote(asked time.Time) {
	e.update(func() { e.vote = max(e.vote, time.Since(asked)) })
}

// A timedStore tells an electionTimer how long Raft's writes take.
type timedStore struct {
	database
	electionTimer *electionTimer
}

func (s timedStore) Set(key, value []byte) error {
	defer s.electionTimer.wrote(time.Now())
	return s.database.Set(key, value)
}

func (s timedStore) SetUint64(key []byte, value uint64) error {
	defer s.electionTimer.wrote(time.Now())
	return s.database.SetUint64(key, value)
}

// StoreLogs is called only under a leader.
func (s timedStore) StoreLogs(entries []*raft.Log) error {
	s.electionTimer.update(func() { s.electionTimer.vote = 0 })
	defer s.electionTimer.wrote(time.Now())
	return s.database.StoreLogs(entries)
}
