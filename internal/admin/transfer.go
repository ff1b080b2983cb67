package admin

import (
	"context"
	"sync"

	"github.com/slotkv/slotkv/internal/admin/importer"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

func (c *Ctl) cluster() importer.Cluster {
	var asking sync.Mutex
	newestMap := func(ctx context.Context) (*topology.Map, error) {
		asking.Lock()
		defer asking.Unlock()
		status, err := c.leaderStatus(ctx, c.newWait())
		if err != nil {
			return nil, err
		}
		return status.Map, nil
	}
	record := func(ctx context.Context, state topology.ImportState) error {
		asking.Lock()
		defer asking.Unlock()
		_, err := c.change(ctx, topology.CmdImport, state, func(*topology.Map) bool { return false }) // A repeat is not refused.
		return err
	}
	return importer.Cluster{Options: c.Access.options(), Timeout: c.Timeout, Map: newestMap, Record: record}
}

// Import copies data from files or a live server into the cluster. Unlike other commands it does the
// work itself, so an interrupted one leaves part of the data.
func (c *Ctl) Import(ctx context.Context, options importer.ImportOptions) error {
	return c.summarize(importer.Import(ctx, c.cluster(), options, c.Err))
}

// Backup writes one RDB file for each shard into a folder.
func (c *Ctl) Backup(ctx context.Context, dir string) error {
	return c.summarize(importer.Backup(ctx, c.cluster(), dir, c.Err))
}

func (c *Ctl) summarize(summary string, err error) error {
	if err == nil {
		c.printf("%s.\n", summary)
	}
	return err
}
