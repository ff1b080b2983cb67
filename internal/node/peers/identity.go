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

// CheckStandalone returns an error if a folder is a cluster member's. Started alone, the node would
// serve stale data at the member's address, and take writes that are discarded when it joins again.
func CheckStandalone(dir string) error {
	path := filepath.Join(dir, identityFile)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	identity, err := LoadIdentity(dir)
	if err != nil || identity.Cluster == "" {
		return err
	}
	return fmt.Errorf("%s is the folder of a member of cluster %s: start it with --join and the sentinels' addresses. "+
		"To serve its data as a standalone node, which cannot rejoin with it, delete %s", dir, identity.Cluster, path)
}
