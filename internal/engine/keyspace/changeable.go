package keyspace

// Changeable reports whether a command that only reads may change the key on the side, as lazy expiry does.
// It may not on a replica, or while writes to the key's slot are paused.
func (e *Entry) Changeable() bool { return e.DB.space.Replaying || e.DB.space.Expirable.Has(e.Slot) }
