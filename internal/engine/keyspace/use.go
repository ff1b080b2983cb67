package keyspace

import (
	"encoding/binary"
	"math/rand/v2"
)

// A use is the 24 bits in which an entry tells how it has been used. It takes one of three forms:
//
//	| 0 | last use, in 16 ms: 23       |   wraps after 37 hours, so Age changes it to the next form
//	| 1 | last use, in 2 s: 23         |   wraps after 194 days
//	| last use, in minutes: 16 | count: 8 |   while Space.Counting is set
//
// A cache whose keys turn over in seconds needs the fine clock to tell them apart. After a change of
// Counting the old uses mean nothing, until each key is used again.
type use uint32

const (
	isCoarse    use = 1 << 23
	clockMask       = 1<<23 - 1
	fineShift       = 4
	coarseShift     = 11

	coarseAfter = 60 * 60 * 1000 // milliseconds of idleness
	agingLap    = 6 * coarseAfter

	minute     = 60 * 1000
	firstCount = 5 // so that a new key is not the first to be evicted
	maxCount   = 255
)

// Counting says how the uses of keys are counted.
type Counting struct {
	On bool
	// LogFactor makes each step of a count take this many more uses than the one before.
	LogFactor int
	// DecayMinutes of idleness take one off a count. With 0 counts never fall.
	DecayMinutes int
}

func (s *Space) fineUse() use { return use(s.Now>>fineShift) & clockMask }

func (s *Space) counted(count int) use { return use(uint16(s.Now/minute))<<8 | use(count) }

// lastUse returns the time of a use, rounded down to its clock.
func (s *Space) lastUse(u use) int64 {
	shift := fineShift
	if u&isCoarse != 0 {
		shift = coarseShift
	}
	now := s.Now >> shift
	ticks := (now - int64(u)) & clockMask
	if ticks > clockMask-clockMask/16 { // the system's clock has been set back
		ticks = 0
	}
	return (now - ticks) << shift
}

func (s *Space) idle(u use) int64 { return s.Now - s.lastUse(u) }

func (s *Space) idleMinutes(u use) int { return int(uint16(s.Now/minute) - uint16(u>>8)) }

func (s *Space) count(u use) int {
	if s.Counting.DecayMinutes == 0 {
		return int(uint8(u))
	}
	return max(0, int(uint8(u))-s.idleMinutes(u)/s.Counting.DecayMinutes)
}

func (e *Entry) use() use { return use(binary.LittleEndian.Uint32(e.block()) >> 8) }

// setUse keeps no copy for a snapshot, which does not store uses.
func (e *Entry) setUse(u use) {
	block := e.block()
	if word := binary.LittleEndian.Uint32(block); use(word>>8) != u {
		binary.LittleEndian.PutUint32(block, word&0xff|uint32(u)<<8)
	}
}

// nextUse returns the use for a block that takes the place of the entry's, if it has one.
func (e *Entry) nextUse() use {
	switch s := e.DB.space; {
	case !s.Counting.On:
		return s.fineUse()
	case e.ref == 0:
		return s.counted(firstCount)
	}
	return e.use()
}

// Touch notes that the key was used now.
func (e *Entry) Touch() {
	s := e.DB.space
	if !s.Counting.On {
		e.setUse(s.fineUse())
		return
	}
	count := s.count(e.use())
	if count < maxCount && rand.IntN(max(0, count-firstCount)*s.Counting.LogFactor+1) == 0 {
		count++
	}
	e.setUse(s.counted(count))
}

// Counted reports whether the key has a Frequency in place of IdleSeconds.
func (e *Entry) Counted() bool { return e.DB.space.Counting.On }

// IdleSeconds returns the time since the key was last used.
func (e *Entry) IdleSeconds() int64 { return e.DB.space.idle(e.use()) / 1000 }

// Frequency returns the key's count, which grows with the logarithm of its uses.
func (e *Entry) Frequency() int { return e.DB.space.count(e.use()) }

// SetIdleSeconds dates the key's last use, unless it is Counted.
func (e *Entry) SetIdleSeconds(seconds int64) {
	const longest = clockMask << coarseShift / 1000 / 2 // leaves it time to grow older
	if !e.Counted() {
		e.setIdle(min(seconds, longest) * 1000)
	}
}

func (e *Entry) setIdle(idle int64) {
	if then := e.DB.space.Now - idle; idle < coarseAfter {
		e.setUse(use(then>>fineShift) & clockMask)
	} else {
		e.setUse(use(then>>coarseShift)&clockMask | isCoarse)
	}
}

// SetFrequency sets the key's count, if it is Counted.
func (e *Entry) SetFrequency(count uint8) {
	if e.Counted() {
		e.setUse(e.DB.space.counted(int(count)))
	}
}

// Age gives long idle keys the coarse clock. It must be called at the given period of milliseconds,
// and looks at as many keys as it takes to pass them all in agingLap.
func (s *Space) Age(period int64) {
	const mostKeys = 8192 // of one call: at hz 10, enough for 10^10 keys before the fine clock wraps
	if s.Counting.On {
		return
	}
	for _, db := range s.DBs {
		for left := min(int64(db.keys.total)*period/agingLap, mostKeys); left >= 0 && db.keys.total > 0; {
			var seen int
			db.aging, seen = db.Scan(db.aging, func(e *Entry) {
				if u := e.use(); u&isCoarse == 0 && s.idle(u) >= coarseAfter {
					e.setIdle(s.idle(u))
				}
			})
			left -= int64(max(seen, 1))
		}
	}
}
