package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/slotkv/slotkv/internal/admin/cli"
	"github.com/slotkv/slotkv/internal/admin/console"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

const tokenVariable = "SLOTKV_CONSOLE_TOKEN"

type consoleFlags struct {
	Listen    string   `placeholder:"HOST:PORT" help:"Where to listen (default: 127.0.0.1:7080, or a free port if that is taken)."`
	TokenFile string   `placeholder:"PATH" help:"A file that holds the token (default: SLOTKV_CONSOLE_TOKEN, or else a random one)."`
	AllowHost []string `placeholder:"NAME" help:"A further name under which browsers reach it. May be repeated."`
}

func (f consoleFlags) run(ctx context.Context, c *cli.CLI) (err error) {
	options := console.Options{
		Listen: cmp.Or(f.Listen, fmt.Sprint("127.0.0.1:", console.DefaultPort)), AnyPort: f.Listen == "",
		Token: os.Getenv(tokenVariable), Hosts: f.AllowHost,
	}
	if f.TokenFile != "" {
		options.Token, err = trust.ReadSecret(f.TokenFile)
		if err != nil {
			return fmt.Errorf("--token-file: %w", err)
		}
	}
	return c.Console(ctx, options)
}
