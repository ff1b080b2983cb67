package engine

import (
	"time"

	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// Active expiry samples the keys that have a deadline, and goes on in a database while many are dead.
const (
	sampleSize     = 20
	deadPercent    = 25
	slowCycleShare = 4                      // a slow cycle may take this part of a tick: 25 ms at hz 10
	expirySlice    = 250 * time.Microsecond // clients are served between the slices of a cycle
	fastCycle      = time.Millisecond       // runs at most every other millisecond while a slow one has left dead keys
)

type expiry struct {
	budget   time.Duration // left in this cycle
	db       int           // the next to sample
	pending  int           // databases that this round has yet to find clean
	nextFast time.Time
}

// Tick starts a slow cycle of active expiry, and does other upkeep. The host calls it once per period.
func (e *Engine) Tick(period time.Duration) {
	e.expiry.budget = period / slowCycleShare
	e.expiry.pending = len(e.space.DBs)
	e.space.Rehash()
	e.space.Age(period.Milliseconds())
	e.checkFragmentation()
	e.renewTiming(period)
}

// Expire spends a slice of time on active expiry, and reports whether the cycle wants another at once.
func (e *Engine) Expire() bool {
	x := &e.expiry
	if x.pending == 0 {
		return false
	}
	start := time.Now()
	if x.budget <= 0 {
		if start.Before(x.nextFast) {
			return false
		}
		x.budget = fastCycle
	}
	var spent time.Duration
	for ; x.pending > 0 && spent < expirySlice; spent = time.Since(start) {
		seen, dead := e.space.DBs[x.db].Sweep(sampleSize)
		timed, stale, _ := e.space.DBs[x.db].SweepFields(sampleSize, e.reapFields)
		if fewAreDead(seen, dead) && fewAreDead(timed, stale) {
			x.db = (x.db + 1) % len(e.space.DBs)
			x.pending--
		}
	}
	x.budget -= spent
	e.Stats.ExpiryTime += spent
	if x.pending > 0 && x.budget <= 0 {
		e.Stats.ExpiryCapped++
	}
	x.nextFast = start.Add(spent + fastCycle)
	e.serveBlocked()
	e.wakeAll()
	return x.pending > 0 && x.budget > 0
}

// payExpiry has writers clear dead keys in proportion to the deadlines that they have set, so that
// they cannot outrun expiry however little time they leave it. Where few are dead it takes one sample.
func (e *Engine) payExpiry() {
	db, deadlines := e.space.ExpiryDebt()
	for left := 2 * deadlines; left > 0; {
		seen, dead := db.Sweep(sampleSize)
		timed, stale, fields := db.SweepFields(sampleSize, e.reapFields)
		if fewAreDead(seen, dead) && fewAreDead(timed, stale) {
			return
		}
		left -= dead + max(fields, stale)
	}
}

func fewAreDead(seen, dead int) bool { return dead*100 <= seen*deadPercent }

// expired logs and announces the deletion of a dead key.
func (e *Engine) expired(entry *keyspace.Entry) {
	e.Stats.Expired++
	e.Log.named(entry.DB.Index, "DEL", [][]byte{entry.Key})
	e.changed(entry, Event{"expired", expiredEvents})
	if e.running == nil {
		e.Log.endUnit()
	}
}
