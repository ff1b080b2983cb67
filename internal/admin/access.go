package admin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

// Access is what lets a Ctl into a cluster.
type Access struct {
	trust.Credentials
	// User and Password are for a node that does not take the secret. The default user's password
	// is also tried in place of a secret, as clusters of compose and Local have it.
	User, Password string
}

func (a Access) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	if a.Secret != "" || a.User != "" || a.Password == "" {
		return a.Dial(ctx, network, addr)
	}
	conn, err := trust.Credentials{Secret: trust.Secret(a.Password), Certs: a.Certs}.Dial(ctx, network, addr)
	if _, refused := errors.AsType[trust.Mismatch](err); refused {
		return a.Dial(ctx, network, addr)
	}
	return conn, err
}

// options are for the sentinels and nodes of a cluster, which is open unless it has a secret.
func (a Access) options() redis.Options { return redis.Options{Dialer: a.dial} }

func (a Access) withLogin() redis.Options {
	return redis.Options{Dialer: a.Dial, Username: a.User, Password: a.Password}
}

// openNodes warns of the nodes that let anyone in, while others do not.
func openNodes(m *topology.Map) (warnings []string) {
	if !slices.ContainsFunc(m.Nodes, func(node topology.Node) bool { return node.Closed }) {
		return nil
	}
	for _, node := range byAddr(m.Nodes) {
		if !node.Closed {
			warnings = append(warnings, fmt.Sprintf("node %s has no password, while other nodes have one", node.Addr))
		}
	}
	return warnings
}
