package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	sampleKeys  = 16  // of each slot of a database, which stand for all of its keys
	sampleSlots = 256 // in one pipeline
)

// measureSlots estimates each slot's bytes, from a sample of its keys at its primary.
func (c *Client) measureSlots(ctx context.Context, status *topology.Status) ([]float64, error) {
	bytes := make([]float64, slots.Count)
	for _, shard := range status.Map.Shards {
		if why := outage(status, &shard); why != "" {
			return nil, fmt.Errorf("shard %d cannot be measured: %s", shard.ID, why)
		}
		primary := status.Map.Node(shard.Primary.ID)
		if err := c.measure(ctx, primary, shard.Slots, bytes); err != nil {
			return nil, fmt.Errorf("measuring the slots of %s: %w", primary.Addr, err)
		}
	}
	return bytes, nil
}

func (c *Client) measure(ctx context.Context, node *topology.Node, owned slots.Set, bytes []float64) error {
	client, err := c.reach(ctx, node)
	if err != nil {
		return err
	}
	defer client.Close()
	info, err := client.Info(ctx, "keyspace").Result()
	if err != nil {
		return err
	}
	conn := client.Conn()
	defer conn.Close()
	for line := range strings.Lines(info) {
		var db int
		if _, err := fmt.Sscanf(line, "db%d:", &db); err != nil {
			continue
		}
		if db != 0 { // which comes first, and is selected
			if err := conn.Select(ctx, db).Err(); err != nil {
				return err
			}
		}
		if err := measureDatabase(ctx, conn, owned, bytes); err != nil {
			return err
		}
	}
	return nil
}

// measureDatabase adds what the selected database has in some slots.
func measureDatabase(ctx context.Context, conn *redis.Conn, owned slots.Set, bytes []float64) error {
	for batch := range slices.Chunk(slices.Collect(owned.All()), sampleSlots) {
		pipe := conn.Pipeline()
		counts := make([]*redis.IntCmd, len(batch))
		samples := make([]*redis.StringSliceCmd, len(batch))
		for i, slot := range batch {
			counts[i] = pipe.ClusterCountKeysInSlot(ctx, int(slot))
			samples[i] = pipe.ClusterGetKeysInSlot(ctx, int(slot), sampleKeys)
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
		usages := make([][]*redis.IntCmd, len(batch))
		for i := range batch {
			for _, key := range samples[i].Val() {
				usages[i] = append(usages[i], pipe.MemoryUsage(ctx, key))
			}
		}
		if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) { // a key may have gone since
			return err
		}
		for i, slot := range batch {
			for _, usage := range usages[i] {
				bytes[slot] += float64(usage.Val()) * float64(counts[i].Val()) / float64(len(usages[i]))
			}
		}
	}
	return nil
}
