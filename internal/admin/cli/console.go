package cli

import (
	"context"
	"fmt"

	"github.com/slotkv/slotkv/internal/admin/console"
)

// Console prints the address of the web console, and serves it until ctx ends.
func (c *CLI) Console(ctx context.Context, options console.Options) error {
	server, err := console.Listen(c.Admin, options)
	if err != nil {
		return err
	}
	c.printf("%s\n", server.URL)
	if options.Token == "" {
		fmt.Fprintln(c.Err, "Open that address in a browser. Whoever has its token can change the cluster.")
	} else {
		fmt.Fprintln(c.Err, "Open that address in a browser, and sign in with the token that the console was given.")
	}
	if server.Everywhere {
		fmt.Fprintln(c.Err, "If its port is forwarded, put that host and port into the address. Under Compose, deploy/console-url prints the result.")
	}
	return server.Serve(ctx)
}
