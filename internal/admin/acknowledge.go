package admin

import (
	"context"
	"fmt"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// Acknowledge clears the warnings of losses and of unfinished imports, and prints those that it has cleared.
func (c *Ctl) Acknowledge(ctx context.Context) error {
	status, err := c.statusFor(ctx, checkCreated)
	if err != nil {
		return err
	}
	m := status.Map
	if len(m.Losses)+len(m.Imports) == 0 {
		c.printf("There is nothing to acknowledge.\n")
		return nil
	}
	if _, err := c.change(ctx, topology.CmdAcknowledge, m.Version, func(*topology.Map) bool { return false }); err != nil {
		return err
	}
	for _, loss := range m.Losses {
		c.printf("Cleared: shard %d %s\n", loss.Shard, loss.Text)
	}
	for _, unfinished := range m.Imports {
		c.printf("Cleared: an import of %s has not finished\n", unfinished.Source)
	}
	return nil
}

// unacknowledged returns the warnings that stay until Acknowledge.
func unacknowledged(m *topology.Map) (all []string) {
	for _, loss := range m.Losses {
		all = append(all, fmt.Sprintf("shard %d %s; restore what is missing from slots %s, or accept that, and run `clusterctl acknowledge`",
			loss.Shard, loss.Text, ranges(loss.Slots)))
	}
	for _, unfinished := range m.Imports {
		all = append(all, fmt.Sprintf("an import of %s has not finished, so keys may be missing or never expire; "+
			"unless it is still running, run it again with --merge, or empty the cluster and run `clusterctl acknowledge`", unfinished.Source))
	}
	return all
}
