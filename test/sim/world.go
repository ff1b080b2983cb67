package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// An instant is the true time since the world began. No process can read it.
type instant = time.Duration

// A shape says what cluster to simulate.
type shape struct {
	shards, replicas int
	spares           int
	downAfter        time.Duration
	lease            time.Duration // zero for the default
	fsyncAlways      bool
	noAOF            bool // a node saves when it stops, when a move asks it to, and every saveEvery
	minReplicas      int
	backlog          int  // records
	calm             bool // every delay is the same, and every clock true
	unsharded        bool
}

type world struct {
	shape
	random *rand.Rand
	now    instant
	queue  eventQueue

	hosts     []*host // the sentinels' first
	byNodeID  map[topology.NodeID]*host
	cuts      map[route]int // how many partitions block each
	congested bool
	// lossyMoves makes a move lose its next record, as a bug would.
	lossyMoves bool
	raft       raft
	oracle     oracle

	narrate func(line string) // may be nil
	meter   func(from, to *process, message any)
	failure error // the first
}

func (w *world) tell(format string, args ...any) {
	if w.narrate != nil {
		w.narrate(fmt.Sprintf(format, args...))
	}
}

func (w *world) fail(format string, args ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf(format, args...)
		w.tell("VIOLATION: %v", w.failure)
	}
}

// between returns a random duration, or in a calm world the shortest.
func (w *world) between(least, most time.Duration) time.Duration {
	if w.calm {
		return least
	}
	return least + time.Duration(w.random.Int64N(int64(most-least)+1))
}

// oneIn is never true in a calm world.
func (w *world) oneIn(n int) bool { return !w.calm && w.random.IntN(n) == 0 }

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

func (w *world) after(d time.Duration, do func()) { w.queue.push(w.now+d, nil, do) }

// runUntil lets time pass until done is true, a check fails or the limit is up. It returns done's answer.
func (w *world) runUntil(limit time.Duration, done func() bool) bool {
	for end := w.now + limit; w.failure == nil; {
		if done() {
			return true
		}
		if w.queue.events[0].at > end {
			w.now = end
			break
		}
		e := w.queue.pop()
		w.now = e.at
		if e.process != nil {
			e.process.run(e.do)
		} else {
			e.do()
		}
	}
	return false
}

func (w *world) runFor(d time.Duration) { w.runUntil(d, func() bool { return false }) }
