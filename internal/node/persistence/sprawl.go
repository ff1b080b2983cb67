package persistence

// sprawlPrice is the bytes of snapshot that writers wait for, for each byte by which they take the footprint to a new height.
const sprawlPrice = 16

// A sprawl bounds the pages that writers add during a snapshot. Compaction stands still then, so eviction leaves gaps
// that new values of other sizes cannot use. Those outlast the snapshot's copies, so writes that waited for them to go
// would wait until its end. They pay for growth instead, which keeps it to a sixteenth of the snapshot's size.
type sprawl struct {
	allowed int64 // the footprint that is free, or has been charged for
	owed    int64
}

func (s *sprawl) reach(footprint int64) {
	if footprint > s.allowed {
		s.owed += (footprint - s.allowed) * sprawlPrice
		s.allowed = footprint
	}
}

func (s *sprawl) pay(written int) { s.owed = max(0, s.owed-int64(written)) }
