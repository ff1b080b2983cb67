package admin

import "slices"

// usualCPU is the seconds that a command may take without any proof that it is no stall.
const usualCPU = 10e-6

// Steadied returns the load without what looks like stalls. A command's time includes any stall of its node, and on a
// quiet cluster one stall makes any key the hottest. So a slot's time counts only as far as its commands explain it,
// or as it is at most twice that of the sample before. The status is the one that l was sampled with.
func (l *Load) Steadied(before *Load, status *Status) *Load {
	if before == nil || status.View.Map == nil {
		return l
	}
	lasting := func(r Rates, earlier SlotLoad) Rates {
		r.CPU = min(r.CPU, max(r.Commands*usualCPU, 2*earlier.CPU))
		return r
	}
	steady := *l
	steady.Total = Usage{}
	steady.Shards = nil
	steady.HotKeys = nil
	steady.BigKeys = slices.Clone(l.BigKeys)
	steady.Slots = slices.Clone(l.Slots)
	for i := range steady.Slots {
		slot := &steady.Slots[i]
		slot.Rates = lasting(slot.Rates, before.Slots[i])
		slot.Share = 0
	}
	hot := map[Key]Rates{}
	for _, key := range l.HotKeys {
		hot[key.Key] = lasting(key.Rates, before.Slots[key.Slot])
	}
	steady.sumUp(status.View.Map, hot)
	return &steady
}
