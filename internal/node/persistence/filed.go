package persistence

import "github.com/slotkv/slotkv/pkg/replication"

// Saved returns the offset of the last snapshot of the present data that this run has written, or 0.
func (s *Store) Saved() replication.Offset { return s.savedTo }

// File has the log so far put on the disk for good: it syncs the AOF or, without one, saves.
func (s *Store) File() {
	if s.Logs() {
		s.RequestSync()
	} else {
		s.Save(func(error) {})
	}
}

// KeepsFiles reports whether a restart would find any of the data.
func (s *Store) KeepsFiles() bool { return s.Logs() || len(s.env.Config.Save) > 0 || s.Saves > 0 }

// SyncAlways makes the AOF sync each write whatever appendfsync says, or with false heed that again.
func (s *Store) SyncAlways(on bool) {
	if on != s.syncsAlways {
		s.syncsAlways = on
		s.Configure()
	}
}
