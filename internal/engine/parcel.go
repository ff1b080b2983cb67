package engine

import "bytes"

// A Parcel is a key's value as DUMP gives it, for a host that sends it to another server.
type Parcel struct {
	Payload  []byte // nil if there is no such key
	Deadline int64  // in Unix milliseconds, or keyspace.NoDeadline
}

// Pack returns a copy of a key.
func (e *Engine) Pack(db int, key []byte) Parcel {
	defer e.Log.endUnit() // Looking may expire it.
	entry := e.space.DBs[db].Locate(key)
	if !entry.Exists() {
		return Parcel{}
	}
	return Parcel{Payload: bytes.Clone(entry.Dump()), Deadline: entry.Deadline()}
}

// Watch returns a session whose State is Dirty once a key has been written. The host must end it with Reset.
func (e *Engine) Watch(db int, key []byte) *Session {
	s, name := e.NewSession(nil), dbKey{db, string(key)}
	s.tx.watches = map[dbKey]bool{name: true}
	e.watched[name] = append(e.watched[name], s)
	return s
}

// Remove deletes keys as a DEL of the session would, between commands. The host must be admitting writes.
func (e *Engine) Remove(s *Session, db int, keys [][]byte) {
	var removed [][]byte
	for _, key := range keys {
		if entry := e.space.DBs[db].Locate(key); entry.Exists() {
			entry.Delete()
			e.changed(&entry, Event{"del", GenericEvents})
			removed = append(removed, key)
		}
	}
	if len(removed) > 0 {
		e.Log.named(db, "DEL", removed)
	}
	e.finish(&Request{Session: s}, Demand{Flags: Write})
}
