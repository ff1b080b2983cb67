package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A Cluster is sentinels and nodes.
type Cluster struct {
	Sentinels, Nodes []*Process

	t           testing.TB
	options     []string
	security    *Security
	secret      string
	secretFile  string
	descriptors int
}

// Shape says what cluster to start.
type Shape struct {
	Sentinels, Shards, Replicas int
	Options                     []string // of each node
	SentinelOptions             []string
	Create                      string    // further options of `clusterctl create`
	Security                    *Security // nil for none
	Descriptors                 int       // the most that a process may open, unless 0
	Secret                      string    // for a cluster that has one, and no Security
	SecretFile                  string    // from which the processes get Secret, if it is set
}

// NewCluster starts and creates a cluster.
func NewCluster(t testing.TB, shape Shape) *Cluster {
	t.Helper()
	c := &Cluster{t: t, options: append(shape.Security.NodeFlags(), shape.Options...), security: shape.Security, secret: shape.Secret, descriptors: shape.Descriptors}
	c.secretFile = shape.SecretFile
	for range shape.Sentinels {
		c.Sentinels = append(c.Sentinels, NewProcess(t))
	}
	for _, s := range c.Sentinels {
		s.Command = []string{Program("slotkv-node"), "sentinel", "--bind", "127.0.0.1", "--join", c.Join(), "--sentinels", strconv.Itoa(shape.Sentinels)}
		s.Command, s.Security = slices.Concat(s.Command, c.security.Flags(), shape.SentinelOptions), c.security
		c.prepare(s).Start()
	}
	c.AddNodes(shape.Shards * (1 + shape.Replicas))
	c.Ctl("create --shards %d --replicas %d %s", shape.Shards, shape.Replicas, shape.Create)
	return c
}

// prepare gives a process that has not been started the cluster's secret, and its limit on descriptors.
func (c *Cluster) prepare(p *Process) *Process {
	p.Command = append(p.Command, c.secretFlags()...)
	p.Secret = c.secret
	if c.descriptors != 0 {
		p.Command = append([]string{"sh", "-c", fmt.Sprintf(`ulimit -n %d && exec "$0" "$@"`, c.descriptors)}, p.Command...)
	}
	return p
}

func (c *Cluster) secretFlags() []string {
	if c.secret == "" {
		return nil
	}
	if c.secretFile != "" {
		return []string{"--cluster-secret-file", c.secretFile}
	}
	return []string{"--cluster-secret", c.secret}
}

// UseSecret makes the test's own clients prove another secret from now on.
func (c *Cluster) UseSecret(secret string) {
	c.secret = secret
	for _, p := range slices.Concat(c.Sentinels, c.Nodes) {
		p.Secret = secret
		p.Client = p.Connect(2)
	}
}

// Join returns the sentinels' addresses as the option takes them.
func (c *Cluster) Join() string { return strings.Join(addrs(c.Sentinels), ",") }

func addrs(processes []*Process) (all []string) {
	for _, p := range processes {
		all = append(all, p.Addr())
	}
	return all
}

// NewNode returns a node of the cluster that has not been started, with these options in place of the cluster's.
func (c *Cluster) NewNode(options ...string) *Process {
	return c.prepare(newNode(c.t, c.security, append([]string{"--join", c.Join()}, options...)...))
}

// AddNodes starts nodes that join with no role.
func (c *Cluster) AddNodes(count int) {
	for range count {
		c.Nodes = append(c.Nodes, c.NewNode(c.options...).Start().Ready())
	}
}

// Command returns a call of clusterctl, whose arguments are split at spaces.
func (c *Cluster) Command(format string, args ...any) *exec.Cmd {
	ctx, cancel := context.WithTimeout(c.t.Context(), 2*Patience)
	c.t.Cleanup(cancel)
	return exec.CommandContext(ctx, Program("clusterctl"), append(strings.Fields("--addr "+c.Join()+" "+fmt.Sprintf(format, args...)), slices.Concat(c.security.Flags(), c.secretFlags())...)...)
}

// Ctl runs clusterctl, which must succeed, and returns its output.
func (c *Cluster) Ctl(format string, args ...any) string {
	c.t.Helper()
	cmd := c.Command(format, args...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		c.t.Fatalf("%v: %v\n%s", cmd.Args[3:], err, out)
	}
	return string(out)
}

// Client returns go-redis's cluster client, with default options.
func (c *Cluster) Client() *redis.ClusterClient {
	access := c.security.Application()
	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs(c.Nodes), Dialer: access.Dialer, Password: access.Password})
	c.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Status returns the view of the first sentinel that has one.
func (c *Cluster) Status() (status topology.Status) {
	c.t.Helper()
	Await(c.t, "a sentinel answers", func() bool {
		return slices.ContainsFunc(c.Sentinels, func(s *Process) bool {
			return json.Unmarshal([]byte(s.Do(topology.CmdStatus)), &status) == nil && status.Map != nil
		})
	})
	return status
}

// Shard returns the primary of the shard that owns a key, and its other nodes. It waits for a primary.
func (c *Cluster) Shard(key string) (primary *Process, replicas []*Process) {
	c.t.Helper()
	var m *topology.Map
	var shard *topology.Shard
	Await(c.t, "the shard has a primary", func() bool {
		m = c.Status().Map
		shard = m.Owner(slots.Of([]byte(key)))
		return !shard.Fenced()
	})
	for _, node := range m.NodesOf(shard.ID) {
		if p := At(c.Nodes, node.Addr); node.ID == shard.Primary.ID {
			primary = p
		} else {
			replicas = append(replicas, p)
		}
	}
	return primary, replicas
}

// At returns the process that has an address.
func At(processes []*Process, addr string) *Process {
	return processes[slices.Index(addrs(processes), addr)]
}

// Settle waits until no slots are moving and the present run of every node with a role is in sync and
// has seen that. It returns the primaries and the replicas.
func (c *Cluster) Settle() (primaries, replicas []*Process) {
	c.t.Helper()
	Await(c.t, "the cluster has settled", func() bool {
		status := c.Status()
		m := status.Map
		primaries, replicas = nil, nil
		for _, node := range m.Nodes {
			shard := m.Shard(node.Shard)
			if shard == nil {
				continue
			}
			i := slices.Index(addrs(c.Nodes), node.Addr)
			if i < 0 || shard.Fenced() || !shard.IsInSync(node.Member) || status.Nodes[node.ID].Report.MapVersion != m.Version ||
				c.Nodes[i].Info("run_id") != string(node.Run) {
				return false
			}
			if shard.Primary == node.Member {
				primaries = append(primaries, c.Nodes[i])
			} else {
				replicas = append(replicas, c.Nodes[i])
			}
		}
		// A sentinel that is replaying its log passes through the maps from before there were shards.
		return len(m.Moves) == 0 && len(primaries) > 0
	})
	return primaries, replicas
}

// Contents returns the cluster's data once it has settled, and checks that its replicas have the same.
// Each shard must have one replica.
func (c *Cluster) Contents() map[string]string {
	c.t.Helper()
	primaries, replicas := c.Settle()
	contents := Contents(c.t, primaries...)
	Same(c.t, Contents(c.t, replicas...), contents)
	return contents
}
