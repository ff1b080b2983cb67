package cli

import (
	"context"
	"fmt"

	"github.com/slotkv/slotkv/internal/admin"
)

// Reshape brings the cluster to a shape, on the nodes that the options name.
func (c *CLI) Reshape(ctx context.Context, options admin.ReshapeOptions, consent Consent) error {
	plan, err := c.Admin.PlanReshape(ctx, options)
	if err != nil {
		return err
	}
	if len(plan.Steps) > 0 {
		c.printf("The plan:\n")
	}
	for _, step := range plan.Steps {
		c.printf("  %s\n", step)
	}
	if agreed, err := c.seek(ctx, consent, len(plan.Steps) > 0); !agreed {
		return err
	}
	advice, err := c.Admin.ApplyReshape(ctx, plan)
	if err != nil {
		return err
	}
	for _, warning := range advice {
		fmt.Fprintf(c.Err, "Warning: %s\n", warning)
	}
	if options.Vacate {
		c.printf("No other node has a role.\n")
	} else {
		c.printCreated(options.Shape)
	}
	return nil
}
