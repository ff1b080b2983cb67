package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/slotkv/slotkv/internal/admin"
)

// FunctionLoad puts the library in a file on every shard.
func (c *CLI) FunctionLoad(ctx context.Context, path string) error {
	code, err := admin.ReadLibrary(path)
	if err != nil {
		return err
	}
	name, shards, err := c.Admin.LoadLibrary(ctx, code)
	if err == nil {
		c.printf("Loaded the library %s on %s.\n", name, admin.Count(shards, "shard"))
	}
	return err
}

// FunctionDelete removes a library from every shard.
func (c *CLI) FunctionDelete(ctx context.Context, name string) error {
	shards, err := c.Admin.DeleteLibrary(ctx, name)
	if err == nil {
		c.printf("Deleted the library %s from %s.\n", name, admin.Count(shards, "shard"))
	}
	return err
}

// FunctionList shows the libraries. One whose code differs between shards has a line for each version.
func (c *CLI) FunctionList(ctx context.Context) error {
	libraries, err := c.Admin.Libraries(ctx)
	if err != nil {
		return err
	}
	if len(libraries) == 0 {
		c.printf("No shard has a library.\n")
		return nil
	}
	table := newTable(c.Out)
	fmt.Fprintln(table, "LIBRARY\tCODE\tSHARDS\tFUNCTIONS")
	for _, l := range libraries {
		fmt.Fprintf(table, "%s\t%08x\t%s\t%s\n", l.Name, l.Sum, strings.Trim(fmt.Sprint(l.Shards), "[]"), strings.Join(l.Functions, " "))
	}
	return table.Flush()
}
