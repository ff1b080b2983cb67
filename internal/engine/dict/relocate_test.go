package dict

import "pgregory.net/rapid"

// Compact takes a few steps of a compaction, so that other actions fall in the middle of one.
func (m *machine) Compact(t *rapid.T) {
	m.space.Compact()
	for range rapid.IntRange(1, 4).Draw(t, "steps") {
		m.space.Reclaim()
	}
}
