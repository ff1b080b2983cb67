package main

import (
	"context"
	"errors"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/cli"
)

type reshape struct {
	shape
	Nodes    []string `required:"" placeholder:"HOST:PORT" help:"The nodes that the cluster is to have, as they announce themselves. All others are removed."`
	Vacate   bool     `help:"Prepare for the other nodes to be stopped: do nothing unless one has a role, and do not wait for them to go."`
	IfExists string   `placeholder:"HOST" help:"With --vacate, the first host to go. If the sentinels have no current map and DNS does not know it, succeed."`
	consent
}

func (r reshape) run(ctx context.Context, c *cli.CLI) error {
	if r.IfExists != "" && !r.Vacate {
		return errors.New("--if-exists needs --vacate")
	}
	options := admin.ReshapeOptions{Shape: r.resolve(), Nodes: r.Nodes, Vacate: r.Vacate, IfExists: r.IfExists}
	return c.Reshape(ctx, options, cli.Consent(r.consent))
}
