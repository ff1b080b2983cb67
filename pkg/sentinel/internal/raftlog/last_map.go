package raftlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/datadir"
)

const (
	lastMapFile   = "last-map.json"
	lastMapFormat = 1
)

// A lastMap is a copy of the latest map that the sentinel has applied. After a start, Raft applies nothing
// until a leader says what is committed; the copy is for answering questions meanwhile. It never reaches the
// fsm, so nothing is applied to it, only a recovery decides on it, and it may be deleted.
type lastMap struct {
	Format   int             `json:"format"`
	Checksum uint32          `json:"crc32"`
	Map      json.RawMessage `json:"map"`

	Settings *topology.Settings `json:"settings,omitempty"`
}

// LoadLastMap returns what SaveLastMap stored, or nil if there is nothing of this sentinel's cluster.
func (s *Store) LoadLastMap() (*topology.Map, error) {
	path := filepath.Join(s.dir, lastMapFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	m, err := decodeLastMap(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if m.Cluster != s.Cluster() {
		return nil, nil
	}
	return m, nil
}

func decodeLastMap(text []byte) (*topology.Map, error) {
	var stored lastMap
	if err := decode(text, lastMapFormat, &stored); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(stored.Map) != stored.Checksum {
		return nil, errors.New("checksum mismatch")
	}
	m := new(topology.Map)
	err := json.Unmarshal(stored.Map, m)
	m.SetSettings(stored.Settings)
	return m, err
}

// SaveLastMap replaces the copy.
func (s *Store) SaveLastMap(m *topology.Map) error {
	body, _ := json.Marshal(m) // Neither has a field that can fail.
	text, _ := json.Marshal(lastMap{lastMapFormat, crc32.ChecksumIEEE(body), body, m.Settings()})
	return datadir.WriteFile(filepath.Join(s.dir, lastMapFile), append(text, '\n'))
}
