package keyspace

// Discard frees a part that has been taken out of the entry's value: at once if it has few blocks,
// and otherwise in the background.
func (e *Entry) Discard(weight int, release func(pace func())) {
	if weight <= lightWeight {
		release(func() {})
	} else {
		e.DB.space.discard(release)
	}
}
