package raftlog

import (
	"crypto/rand"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

const (
	storeFile      = "raft.db"
	identityKey    = "slotkv-identity"
	identityFormat = 1
)

// An Identity is kept in the same file as Raft's votes and log, so a sentinel that has lost those has
// lost its id too, and cannot vote twice in a term.
type Identity struct {
	Format int    `json:"format"`
	ID     string `json:"id"`
	Group
	// Founders are the first voters, if this sentinel chose them.
	Founders []string `json:"founders,omitempty"`
	// Addrs say where the other sentinels were last heard, by id.
	Addrs map[string]string `json:"addrs,omitempty"`
}

// A Group names a Raft group. A cluster has a new one after each recovery.
type Group struct {
	Cluster  string         `json:"cluster,omitempty"` // empty while the sentinel is blank
	Recovery topology.MapID `json:"recovery,omitzero"` // the first map of the recovery, if there has been one
}

// A database is raft.db.
type database interface {
	raft.LogStore
	raft.StableStore
	io.Closer
}

// A Store is a sentinel's folder.
type Store struct {
	dir      string
	db       database
	writing  sync.Mutex
	identity atomic.Pointer[Identity]
	renewed  atomic.Bool
}

// OpenStore opens the state in a folder, which the caller has locked, or makes a blank one.
func OpenStore(dir string) (*Store, error) {
	s := &Store{dir: dir}
	renewal, err := s.beginRenewal()
	if err != nil {
		return nil, err
	}
	err = s.guard(func() error {
		db, err := raftboltdb.NewBoltStore(filepath.Join(dir, storeFile))
		if err != nil {
			return err
		}
		s.db = db
		if renewal != nil {
			return s.finishRenewal(renewal)
		}
		return s.load()
	})
	if err != nil && s.db != nil {
		_ = s.db.Close()
	}
	return s, err
}

// guard names the file in an error. bbolt and Raft panic on a damaged one, which becomes an error too.
func (s *Store) guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("it is damaged (%v); give this sentinel an empty --dir", cause)
		}
		if err != nil {
			err = fmt.Errorf("%s: %w", filepath.Join(s.dir, storeFile), err)
		}
	}()
	return read()
}

func (s *Store) load() error {
	text, err := s.db.Get([]byte(identityKey))
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return s.save(Identity{Format: identityFormat, ID: newID()})
	} else if err != nil {
		return err
	}
	identity := new(Identity)
	if err := decode(text, identityFormat, identity); err != nil {
		return err
	}
	s.identity.Store(identity)
	return nil
}

// decode reads a JSON object that has the given format.
func decode(text []byte, format int, value any) error {
	var header struct{ Format int }
	if err := json.Unmarshal(text, &header); err != nil {
		return err
	}
	if header.Format != format {
		return fmt.Errorf("its format is %d, and this program reads %d", header.Format, format)
	}
	return json.Unmarshal(text, value)
}

func newID() string {
	var id [20]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}

func (s *Store) save(identity Identity) error {
	text, err := json.Marshal(identity)
	if err == nil {
		err = s.db.Set([]byte(identityKey), text)
	}
	if err == nil {
		s.identity.Store(&identity)
	}
	return err
}

// Identity returns what has been stored. Its slices and maps must not be changed.
func (s *Store) Identity() Identity { return *s.identity.Load() }

// Cluster returns the id of the sentinel's cluster, or "" while it is blank.
func (s *Store) Cluster() string { return s.identity.Load().Cluster }

// Group returns the sentinel's group, which is zero while it is blank.
func (s *Store) Group() Group { return s.identity.Load().Group }

// Join ties a blank sentinel to a group. It fails if the sentinel is in another.
func (s *Store) Join(group Group, founders []string) error {
	if s.Group() == group {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	identity := s.Identity()
	switch identity.Group {
	case group:
		return nil
	case Group{}:
		identity.Group = group
		identity.Founders = founders
		return s.save(identity)
	}
	return fmt.Errorf("this sentinel has entered cluster %s", identity.Cluster)
}

// SaveAddrs stores the addresses of the other sentinels, if they have changed.
func (s *Store) SaveAddrs(addrs map[string]string) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	identity := s.Identity()
	if maps.Equal(identity.Addrs, addrs) {
		return nil
	}
	identity.Addrs = addrs
	return s.save(identity)
}

// Close frees the file.
func (s *Store) Close() error { return s.db.Close() }
