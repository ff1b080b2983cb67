package persistence

import "testing"

const mib = 1 << 20

func TestWritersGrowTheFootprintByAShareOfTheSnapshotAndReuseItForFree(t *testing.T) {
	const limit, step, write = 256 * mib, 64 << 10, 256 << 10
	s, footprint := sprawl{data: limit}, int64(limit)
	for written := 0; written < limit; written += step {
		if s.owed == 0 {
			footprint += write
		}
		s.reach(footprint, limit)
		s.pay(step)
	}
	if grown := footprint - limit - overdraft(limit); grown < limit/sprawlPrice/2 || grown > limit/sprawlPrice+write {
		t.Errorf("it grew by %d", grown)
	}
	s.pay(limit)
	s.reach(footprint-mib, limit)
	s.reach(footprint, limit)
	if s.owed != 0 {
		t.Errorf("writers owe %d for memory that they had before", s.owed)
	}
}

func TestGrowthIsJudgedByTheLimitAsItIsNow(t *testing.T) {
	for name, limits := range map[string][2]int64{"set": {0, 8192 * mib}, "raised": {1000 * mib, 8192 * mib}, "removed": {1000 * mib, 0}} {
		s := sprawl{data: 400 * mib}
		s.reach(900*mib, limits[0])
		s.reach(2000*mib, limits[1])
		if s.owed != 0 {
			t.Errorf("a limit that is %s makes writers owe %d", name, s.owed)
		}
	}
}

func TestGapsThatTheLastSnapshotLeftCountAgainstTheOverdraft(t *testing.T) {
	const limit = 256 * mib
	left := limit + overdraft(limit)
	s := sprawl{data: limit, peak: left}
	if s.reach(left, limit); s.owed != 0 {
		t.Errorf("writers owe %d before anything has grown", s.owed)
	}
	if s.reach(left+1000, limit); s.owed != 1000*sprawlPrice {
		t.Errorf("writers owe %d", s.owed)
	}
}

func TestASeriesOfSnapshotsGrowsTheFootprintEverLess(t *testing.T) {
	const limit, step = 256 * mib, 64 << 10
	footprint := int64(limit)
	for range 8 {
		s := sprawl{data: limit, peak: footprint}
		for written := 0; written < limit; written += step {
			if s.owed == 0 {
				footprint += step
			}
			s.reach(footprint, limit)
			s.pay(step)
		}
	}
	if footprint > limit+3*overdraft(limit) {
		t.Errorf("it reached %d MiB", footprint/mib)
	}
}
