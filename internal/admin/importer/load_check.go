package importer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/pkg/slots"
)

// copyCommands are those that a copier sends for the keys of a snapshot. None of them runs without arguments.
var copyCommands = []string{"SET", "RESTORE", "RPUSH", "SADD", "HSET", "HSETEX", "ZADD", "PEXPIREAT"}

// Check returns why the cluster would refuse some of the load, once it has the planned options. It changes nothing, and
// reads the snapshots only if they may have a value that is too large.
func (l Load) Check(ctx context.Context, cluster *admin.Client, planned map[string]string) error {
	t, err := newTarget(ctx, cluster)
	if err != nil {
		return err
	}
	defer t.close()
	d := &dryRun{importing: &importing{wanted: l.Slots, databases: math.MaxInt, largest: math.MaxInt, split: true}, owned: slots.Full()}
	for _, name := range requestLimits {
		limit, err := strconv.Atoi(planned[name])
		if err != nil {
			limit, err = t.lowest(ctx, l.Slots, name)
		}
		if err != nil {
			return err
		}
		d.largest = min(d.largest, limit)
	}
	err = t.checkCommands(ctx, l.Slots)
	if err == nil && len(l.Contents.Libraries) > 0 {
		err = d.checkLibraries(ctx, t, l.Contents.Libraries)
	}
	if err == nil && l.Contents.Largest > int64(d.largest) {
		err = d.checkValues(ctx, l.Snapshots)
	}
	return err
}

func (t *target) checkCommands(ctx context.Context, set slots.Set) error {
	for _, name := range copyCommands {
		replies, err := t.atOwners(ctx, set, name)
		if _, answered := errors.AsType[redis.Error](err); err != nil && !answered {
			return err
		}
		for _, reply := range replies {
			if redis.HasErrorPrefix(reply.Err(), "unknown command") {
				return fmt.Errorf("a node has renamed or removed %s, which is needed; only in a cluster with a secret can clusterctl still use it", name)
			}
		}
	}
	return nil
}

func (d *dryRun) checkLibraries(ctx context.Context, t *target, codes []string) (err error) {
	defer d.scratches.close()
	d.libraries, err = t.libraries(ctx, d.wanted)
	if err != nil {
		return err
	}
	c, err := d.newIdleCopier()
	for i := 0; err == nil && i < len(codes); i++ {
		err = d.keyless(c, asBytes([]any{"FUNCTION", "LOAD", "REPLACE", codes[i]}))
	}
	if err == nil && len(d.obstacles) > 0 {
		return fmt.Errorf("the cluster would refuse %s; see `clusterctl function list`, and delete the library that is in its way", d.obstacles[0].Reason)
	}
	return err
}

func (d *dryRun) checkValues(ctx context.Context, snapshots []Snapshot) error {
	for _, snapshot := range snapshots {
		file, err := snapshot.Open(ctx)
		if err == nil {
			err = errors.Join(d.snapshot(ctx, file), file.Close())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", snapshot.Name, err)
		}
	}
	for _, o := range d.obstacles {
		if !o.Chosen {
			return fmt.Errorf("the cluster would refuse %s (%s): %s; raise %s with `clusterctl config set`",
				admin.Count(int(o.Count), "key"), strings.Join(o.Keys, ", "), o.Reason, strings.Join(requestLimits, " and "))
		}
	}
	return nil
}
