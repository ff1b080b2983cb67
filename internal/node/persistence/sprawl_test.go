package persistence

import "testing"

func TestWritersGrowTheFootprintByAShareOfTheSnapshotAndReuseItForFree(t *testing.T) {
	const allowed, size, step, write = 1000, 16_000, 10, 50
	s, footprint := sprawl{allowed: allowed}, int64(0)
	for written := 0; written < size; written += step {
		if s.owed == 0 {
			footprint += write
		}
		s.reach(footprint)
		s.pay(step)
	}
	if grown := footprint - allowed; grown < size/sprawlPrice/2 || grown > size/sprawlPrice+write {
		t.Errorf("it grew by %d", grown)
	}
	s.pay(size)
	s.reach(footprint - 500)
	s.reach(footprint)
	if s.owed != 0 {
		t.Errorf("writers owe %d for memory that they had before", s.owed)
	}
}
