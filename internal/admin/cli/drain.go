package cli

import "context"

// Drain has the primaries of a host, or one node, hand over, and keeps it from getting others.
func (c *CLI) Drain(ctx context.Context, name string, consent Consent) error {
	plan, err := c.Admin.PlanDrain(ctx, name)
	if err != nil {
		return err
	}
	for _, shard := range plan.Shards {
		c.printf("The plan hands shard %d over to a replica.\n", shard)
	}
	for _, shard := range plan.Short {
		c.printf("Warning: shard %d will refuse writes while %s is stopped (min-replicas-to-write); use `clusterctl add-replica` first.\n", shard, name)
	}
	if agreed, err := c.seek(ctx, consent, len(plan.Shards)+len(plan.Short) > 0); !agreed {
		return err
	}
	if err := c.Admin.ApplyDrain(ctx, plan); err != nil {
		return err
	}
	c.printf("%s has no primary. After its maintenance, use `clusterctl undrain` and `clusterctl rebalance`.\n", name)
	return nil
}

// Undrain ends a drain.
func (c *CLI) Undrain(ctx context.Context, name string) error {
	switch wasDrained, err := c.Admin.Undrain(ctx, name); {
	case err != nil:
		return err
	case wasDrained:
		c.printf("%s is no longer drained. `clusterctl rebalance` gives it primaries again.\n", name)
	default:
		c.printf("%s is not drained.\n", name)
	}
	return nil
}
