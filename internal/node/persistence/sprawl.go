package persistence

const (
	// sprawlPrice is the bytes of snapshot that writers wait for, for each byte by which they take the footprint to a new height.
	// It rises with the height, since queued snapshots leave no time to compact.
	sprawlPrice = 16
	// maxOwed keeps each wait shorter than the one for which a replica is asked out of the in-sync set.
	maxOwed = 8 << 20
)

// A sprawl slows the growth of pages during a snapshot. Compaction stands still then, so eviction leaves gaps
// that new values of other sizes cannot use. Those outlast the snapshot's copies, so writes that waited for them to go
// would wait until its end. They pay for growth instead.
type sprawl struct {
	data int64 // when the snapshot began. It leaves out the gaps, or each of a series of snapshots would add its own
	peak int64 // of the footprint
	owed int64
}

// reach takes the footprint, and maxmemory as it is now.
func (s *sprawl) reach(footprint, limit int64) {
	allowed := max(s.data, limit) + overdraft(limit)
	if free := max(s.peak, allowed); limit > 0 && footprint > free {
		price := sprawlPrice + 2*sprawlPrice*(free-allowed)/overdraft(limit)
		s.owed = min(s.owed+(footprint-free)*price, maxOwed)
	}
	s.peak = max(s.peak, footprint)
}

func (s *sprawl) pay(written int) { s.owed = max(0, s.owed-int64(written)) }
