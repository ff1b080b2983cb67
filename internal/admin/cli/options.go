package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/slotkv/slotkv/internal/admin"
)

// ConfigGet shows an option or, without a name, those that are set for the cluster or at some node.
func (c *CLI) ConfigGet(ctx context.Context, name string) error {
	options, err := c.Admin.Options(ctx, name)
	if err != nil {
		return err
	}
	if len(options) == 0 {
		c.printf("All nodes have the default options.\n")
		return nil
	}
	table := newTable(c.Out)
	fmt.Fprintln(table, "OPTION\tCLUSTER\tNODES")
	for _, o := range options {
		value := "-"
		if o.IsSet {
			value = fmt.Sprintf("%q", o.Value)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", o.Name, value, admin.ByValue(o.Nodes, "%q at %s"))
	}
	return table.Flush()
}

// ConfigSet gives an option a value on all nodes or, with nil, leaves it to each.
func (c *CLI) ConfigSet(ctx context.Context, name string, value *string) error {
	if strings.EqualFold(name, "requirepass") && value != nil {
		err := c.Admin.SetPassword(ctx, *value)
		if err == nil {
			c.printf("The default user's password has been changed for the cluster.\n")
		}
		return err
	}
	o, err := c.Admin.SetOption(ctx, name, value)
	if errors.Is(err, admin.ErrNotSet) {
		c.printf("%s is not set for the cluster; nothing has changed.\n", name)
		return nil
	} else if err != nil {
		return err
	}
	if o.IsSet {
		c.printf("%s is %q for the cluster.\n", o.Name, o.Value)
	} else {
		c.printf("%s is each node's own.\n", o.Name)
	}
	if len(o.Nodes) > 0 {
		c.printf("Applied: %s.\n", admin.ByValue(o.Nodes, "%q at %s"))
	}
	if len(o.Down) > 0 {
		c.printf("Down, and will apply it before they serve: %s.\n", strings.Join(o.Down, ", "))
	}
	return nil
}
