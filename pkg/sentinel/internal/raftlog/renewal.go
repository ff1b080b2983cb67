package raftlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/platform/datadir"
)

const (
	renewalFile   = "recovery.json"
	renewalFormat = 1
	seedKey       = "slotkv-seed"
	snapshotsDir  = "snapshots" // Raft's own name for it
)

// A renewal replaces all that a folder holds. Writing its file is the one step that decides that; OpenStore does
// the rest, and does it again after a crash.
type renewal struct {
	Format   int              `json:"format"`
	Identity Identity         `json:"identity"`
	Seed     *planner.Recover `json:"seed,omitempty"`
}

// Renew makes this a new sentinel of a group, from the next OpenStore on. With a seed it founds the group as its only
// voter. Otherwise it waits to be taken in.
func (s *Store) Renew(group Group, seed *planner.Recover) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.renewed.Load() {
		return errors.New("this sentinel is already joining a recovery")
	}
	next := Identity{Format: identityFormat, ID: newID(), Group: group, Addrs: s.Identity().Addrs}
	if seed != nil {
		next.Founders = []string{next.ID}
	}
	text, _ := json.Marshal(renewal{renewalFormat, next, seed}) // It has no field that can fail.
	err := datadir.WriteFile(filepath.Join(s.dir, renewalFile), append(text, '\n'))
	s.renewed.Store(err == nil || errors.Is(err, datadir.ErrNotDurable))
	return err
}

// Renewed reports whether the store must be closed and opened again.
func (s *Store) Renewed() bool { return s.renewed.Load() }

// Seed returns the first change of a group that this sentinel has founded in a recovery, or nil.
func (s *Store) Seed() (*planner.Recover, error) {
	text, err := s.db.Get([]byte(seedKey))
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	seed := new(planner.Recover)
	return seed, json.Unmarshal(text, seed)
}

// beginRenewal empties the folder and returns what is to be put there, or returns nil if that has not been asked for.
func (s *Store) beginRenewal() (*renewal, error) {
	path := filepath.Join(s.dir, renewalFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r := new(renewal)
	if err := decode(text, renewalFormat, r); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if r.Identity.Format != identityFormat || r.Identity.ID == "" {
		return nil, fmt.Errorf("%s is damaged; delete it, and run `clusterctl recover` again", path)
	}
	for _, name := range []string{storeFile, snapshotsDir, lastMapFile} {
		if err := os.RemoveAll(filepath.Join(s.dir, name)); err != nil {
			return nil, err
		}
	}
	return r, nil
}

// finishRenewal fills the new database. Raft must not start before the file is gone for good, or its votes could be erased.
func (s *Store) finishRenewal(r *renewal) error {
	if r.Seed != nil {
		text, _ := json.Marshal(r.Seed) // It was read from JSON.
		if err := s.db.Set([]byte(seedKey), text); err != nil {
			return err
		}
	}
	if err := s.save(r.Identity); err != nil {
		return err
	}
	files := datadir.Disk{}.FS()
	if err := files.SyncDir(s.dir); err != nil {
		return err
	}
	if err := files.Remove(filepath.Join(s.dir, renewalFile)); err != nil {
		return err
	}
	return files.SyncDir(s.dir)
}
