package peers

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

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
