package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/slotkv/slotkv/internal/admin"
)

// Recover has blank or outdated sentinels take the map from the nodes.
func (c *CLI) Recover(ctx context.Context, acceptDataLoss bool, consent Consent) error {
	plan, err := c.Admin.PlanRecover(ctx)
	if err != nil {
		return err
	}
	if plan.Resumed {
		c.printf("A recovery is under way already.\n")
	} else {
		c.printRecovery(plan)
	}
	if len(plan.Doubts) > 0 && !acceptDataLoss {
		return errors.New("nothing has been changed, since acknowledged data could be lost; start the missing nodes on their folders or, " +
			"once you are sure that they do not run, pass --accept-data-loss")
	}
	if agreed, err := c.seek(ctx, consent, !plan.Resumed); !agreed {
		return err
	}
	status, err := c.Admin.ApplyRecover(ctx, plan)
	if err != nil {
		return err
	}
	c.printf("The cluster is recovered.\n")
	for _, warning := range status.Health.Warnings {
		c.printf("Warning: %s\n", warning)
	}
	return nil
}

func (c *CLI) printRecovery(plan *admin.RecoverPlan) {
	m := plan.Map
	c.printf("The newest map of cluster %s is version %d, held by %s.\n", m.Cluster, plan.Version, plan.Source)
	c.printf("It has %s and %s, with %s and %s; %d answered.\n", admin.Count(len(m.Shards), "shard"), admin.Count(len(m.Nodes), "node"),
		admin.Count(plan.Users, "user"), admin.Count(plan.Options, "option"), plan.Nodes)
	c.printf("The plan:\n")
	c.printf("  replaces the state of the sentinels at %s, and shuts out all earlier copies\n", strings.Join(plan.Sentinels, ", "))
	c.printf("  pauses every shard, until it has elected the node with the most data\n")
	for _, move := range plan.Aborted {
		c.printf("  aborts the attempt to move slots %s (%s), which is then made again\n", admin.Ranges(move.Attempt.Slots), route(move))
	}
	for _, doubt := range plan.Doubts {
		if doubt.Shard == 0 {
			c.printf("Warning: users or options may be lost: %s.\n", doubt.Text)
		} else {
			c.printf("Warning: shard %d may lose acknowledged writes: %s.\n", doubt.Shard, doubt.Text)
		}
	}
}
