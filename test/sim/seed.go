package sim

import (
	"math/rand/v2"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	// Faults begin for faultPeriod times down-after, and none lasts longer than faultLength times.
	faultPeriod, faultLength = 7, 4
	// recoveryLimit is how long after the last fault the cluster must be whole, and every key answer.
	recoveryLimit = 10 * time.Second
)

// A faultRun is a world with clients and random faults.
type faultRun struct {
	*world
	focused   int  // chooses the shard where most faults strike, so that they meet
	loadEnded bool // the load has ended
	ongoing   int
	backup    *topology.Map // of the sentinels
	// beyondGuarantee lets crashes destroy every copy of a shard's data. The cluster must still recover.
	beyondGuarantee bool
}

// runSeed draws a cluster and its faults from a seed, and runs them. The world's failure is the result.
func runSeed(seed uint64, narrate func(*world, string)) *world {
	random := rand.New(rand.NewPCG(seed, 0))
	layout := [][2]int{{1, 1}, {1, 2}, {2, 1}, {2, 1}, {2, 2}, {3, 1}, {2, 0}}[random.IntN(7)]
	files := random.IntN(8)
	w := newWorld(random, shape{
		shards: layout[0], replicas: layout[1], downAfter: time.Duration([]int{300, 300, 500, 1000}[random.IntN(4)]) * time.Millisecond,
		fsyncAlways: files < 3, noAOF: files == 3, minReplicas: min(layout[1], random.IntN(8)/7),
		backlog: []int{4, 64, 64}[random.IntN(3)], spares: []int{0, 0, 1, 2}[random.IntN(4)],
		lease: []time.Duration{0, 0, 0, 60 * time.Millisecond}[random.IntN(4)], unsharded: layout[0] == 1 && random.IntN(2) == 0,
	})
	if narrate != nil {
		w.narrate = func(line string) { narrate(w, line) }
		w.tell("%+v", w.shape)
	}
	s := &faultRun{world: w, beyondGuarantee: w.oneIn(30) || w.noAOF && w.oneIn(3)}
	s.load()
	s.await("after its creation", w.unfinished)
	s.backUp()
	pause := pick(w, w.downAfter/2, w.downAfter, 2*w.downAfter)
	for end := w.now + faultPeriod*w.downAfter; w.now < end && w.failure == nil; w.runFor(w.between(0, pause)) {
		s.injectFault()
	}
	w.runUntil(time.Minute, func() bool { return s.ongoing == 0 })
	w.tell("the faults have ended")
	s.await("after the faults", w.unfinished)
	s.loadEnded = true
	s.readAll()
	return w
}

func (w *world) await(when string, unfinished func() string) {
	for end := w.now + recoveryLimit; w.failure == nil && unfinished() != ""; w.runFor(checkEvery) {
		if w.now > end {
			w.fail("stuck %s: %s", when, unfinished())
		}
	}
}

// load sends commands to every node that takes itself for a key's primary, and now and then to another, without
// waiting for replies. Sometimes it rests for so long that the leases lapse.
func (s *faultRun) load() {
	if s.loadEnded {
		return
	}
	c := command{key: key(s.random.IntN(keys)), writes: !s.oneIn(3), loadsLibrary: s.oneIn(8)}
	everyone := s.oneIn(16)
	for _, h := range s.nodeHosts() {
		if n := h.node; n != nil && (everyone || n.machine.Leading() && n.machine.Admission().Owned.Has(c.key.slot())) {
			s.send(n, new(c))
		}
	}
	if s.oneIn(200) {
		s.after(s.between(s.downAfter, 2*s.downAfter), s.load)
	} else {
		s.after(s.between(0, s.downAfter/12), s.load)
	}
}

func (s *faultRun) readAll() {
	var asked, answered [keys]bool
	s.await("at the end", func() (unfinished string) {
		for k := range key(keys) {
			if answered[k] {
				continue
			}
			unfinished = "a key cannot be read"
			if n := s.byNodeID[s.raft.committed.Owner(k.slot()).LastPrimary].node; n != nil && !asked[k] {
				asked[k] = true
				c := &command{key: k}
				c.done = func(string) {
					asked[k] = false
					answered[k] = c.released
				}
				s.send(n, c)
			}
		}
		return unfinished
	})
}
