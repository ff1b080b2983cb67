// Package peers makes a node part of a cluster: it keeps its identity, and its connections to the sentinels.
package peers

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/datadir"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	identityFile    = "node.json"
	identityVersion = 1
)

// An Identity is what node.json holds.
type Identity struct {
	Version int             `json:"version"`
	ID      topology.NodeID `json:"id"`
	Cluster string          `json:"cluster"` // empty until the node has seen a map
}

// LoadIdentity reads the identity in a node's folder, or stores a new one there.
func LoadIdentity(dir string) (Identity, error) {
	path := filepath.Join(dir, identityFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		fresh := Identity{Version: identityVersion, ID: topology.NodeID(replication.NewID())}
		return fresh, fresh.store(dir)
	}
	var id Identity
	if err == nil {
		err = json.Unmarshal(data, &id)
	}
	switch {
	case err != nil:
		return id, fmt.Errorf("%s: %w", path, err)
	case id.Version != identityVersion:
		return id, fmt.Errorf("%s has format version %d, and this program reads version %d", path, id.Version, identityVersion)
	case !replication.IsID(string(id.ID)):
		return id, fmt.Errorf("%s: the id is not 40 hexadecimal digits", path)
	}
	return id, nil
}

func (id Identity) store(dir string) error {
	data, err := json.MarshalIndent(id, "", "  ")
	if err != nil {
		return err
	}
	return datadir.WriteFile(filepath.Join(dir, identityFile), append(data, '\n'))
}
