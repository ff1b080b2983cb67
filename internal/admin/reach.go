package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// AddrOf returns whichever of a node's addresses leads to it from here.
func (c *Client) AddrOf(ctx context.Context, node *topology.Node) (string, error) {
	if node.Outside == "" {
		return node.Addr, nil
	}
	var failures []error
	for _, addr := range []string{node.Addr, node.Outside} {
		info, err := send(ctx, c.Access.Options(), addr, "INFO", "server")
		if strings.Contains(info, "run_id:"+string(node.Run)) {
			return addr, nil
		}
		if err == nil {
			err = fmt.Errorf("another node answers at %s", addr)
		}
		failures = append(failures, err)
	}
	return "", errors.Join(failures...)
}

// reach returns a client of a node that has just answered.
func (c *Client) reach(ctx context.Context, node *topology.Node) (*redis.Client, error) {
	return c.reachWith(ctx, node, c.Access.Options())
}

// reachToSample is reach for a client whose readings the node is to leave out of its logs.
func (c *Client) reachToSample(ctx context.Context, node *topology.Node) (*redis.Client, error) {
	options := c.Access.Options()
	options.MaxRetries = 1 // The node's timeout may close the connection between readings, which under TLS only a request finds out.
	options.OnConnect = func(ctx context.Context, conn *redis.Conn) error {
		err := conn.ClientSetName(ctx, topology.SamplerName).Err()
		if _, refused := errors.AsType[redis.Error](err); refused { // CLIENT may be renamed or denied.
			return nil
		}
		return err
	}
	return c.reachWith(ctx, node, options)
}

func (c *Client) reachWith(ctx context.Context, node *topology.Node, options redis.Options) (*redis.Client, error) {
	addr, err := c.AddrOf(ctx, node)
	if err != nil {
		return nil, err
	}
	client := connect(options, addr)
	if err := client.Ping(ctx).Err(); err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return client, nil
}
