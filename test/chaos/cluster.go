// Package chaos harms a cluster of real processes at random while clients use it, and checks that what
// they saw is linearizable. See docs/guarantees.md.
//
// A run is a series of rounds. In each, clients use a few new subjects, such as a pair of lists, while a
// plan of faults is carried out. When the cluster is whole again, each subject is read once more, and its
// history is checked against the model that its commands carry. What is rejected counts as a loss, and is
// compared with the losses that `clusterctl check` reports.
package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// A Machine runs one node or sentinel. Its methods return when they have had their effect.
type Machine interface {
	Kill()
	Stop() // with SIGTERM
	Start()
	Freeze()
	Thaw()
	// Network returns the path of its network namespace and its address on eth0 there, or nothing while
	// it has none.
	Network() (namespace, ip string)
}

// A Local is a Machine whose folder the test can change while it does not run.
type Local interface {
	Folder() string
	Wipe() // removes a node's data, and leaves it its identity
}

// A Server is a node or a sentinel.
type Server struct {
	Machine
	Addr    string // as the cluster knows it
	Outside string // for the clients
}

// A Cluster has been created, and has no spare nodes.
type Cluster struct {
	Nodes, Sentinels []*Server
	// NoAOF says that the nodes keep only snapshots, so that a crash may lose data.
	NoAOF bool
	// Ctl is the path of clusterctl, and its options.
	Ctl []string
	// Client holds what an application's connection needs besides an address, such as a password, and
	// Operator what one needs that asks sentinels too.
	Client, Operator redis.Options
}

// requestTimeout is when a client gives up, and no longer knows whether its command has run.
const requestTimeout = 1500 * time.Millisecond

// connect returns a client that never sends a command twice.
func connect(options redis.Options, addr string) *redis.Client {
	options.Addr, options.Protocol, options.DisableIdentity = addr, 2, true
	options.MaxRetries, options.DialerRetries, options.PoolSize = -1, 1, 1000
	options.DialTimeout, options.ReadTimeout, options.WriteTimeout = requestTimeout, requestTimeout, requestTimeout
	return redis.NewClient(&options)
}

// ask returns the reply to one command, or nothing.
func (c *Cluster) ask(server *Server, command ...any) string {
	client := connect(c.Operator, server.Outside)
	defer client.Close()
	reply, _ := client.Do(context.Background(), command...).Text()
	return reply
}

// ctl runs clusterctl, and returns its standard output. The error holds all that it has printed.
func (c *Cluster) ctl(ctx context.Context, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, c.Ctl[0], slices.Concat(c.Ctl[1:], args)...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("clusterctl %v: %w: %s%s", args, err, out, &stderr)
	}
	return string(out), err
}

// status returns the view of the first sentinel that has one.
func (c *Cluster) status() (status topology.Status, ok bool) {
	ok = slices.ContainsFunc(c.Sentinels, func(s *Server) bool {
		return json.Unmarshal([]byte(c.ask(s, topology.CmdStatus)), &status) == nil && status.Map != nil
	})
	return status, ok
}

// whole reports whether every server is up, no slots are moving, and all of each shard's nodes are in sync
// and know it.
func (c *Cluster) whole(status topology.Status) bool {
	m := status.Map
	if len(m.Moves) > 0 || c.leader(status) == nil || slices.ContainsFunc(status.Sentinels, func(s topology.SentinelStatus) bool { return !s.Up }) {
		return false
	}
	return !slices.ContainsFunc(m.Nodes, func(node topology.Node) bool {
		if shard := m.Shard(node.Shard); node.Down || shard != nil && (shard.Fenced() || !shard.IsInSync(node.Member)) {
			return true
		}
		if status.Nodes[node.ID].Report.MapVersion != m.Version {
			return true
		}
		return !strings.Contains(c.ask(at(c.Nodes, node.Addr), "INFO", "server"), string(node.Run))
	})
}

// leader returns the sentinels' leader, or nil.
func (c *Cluster) leader(status topology.Status) *Server {
	for _, sentinel := range status.Sentinels {
		if sentinel.Leader {
			return at(c.Sentinels, sentinel.Addr)
		}
	}
	return nil
}

func at(servers []*Server, addr string) *Server {
	for _, server := range servers {
		if server.Addr == addr {
			return server
		}
	}
	return nil
}
