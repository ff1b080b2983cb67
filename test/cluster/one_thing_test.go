package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/platform/trust"
	"github.com/slotkv/slotkv/test/harness"
)

// restartEach restarts every process as the runbook says, and lets a test change it meanwhile.
func restartEach(t *testing.T, c *harness.Cluster, load *harness.Load, change func(*harness.Process)) {
	for _, p := range slices.Concat(c.Sentinels, c.Nodes) {
		p.Stop()
		change(p)
		p.Start()
		awaitWhole(t, c)
		load.Advance()
	}
}

func TestAClusterIsRunAsOneThingUnderLoad(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "secret")
	harness.Must(t, os.WriteFile(path, []byte("old secret\n"), 0o600))
	c := harness.NewCluster(t, harness.Shape{
		Sentinels: 3, Shards: 2, Replicas: 1, Secret: "old secret", SecretFile: path, Options: []string{"--requirepass", "old"},
	})
	var password atomic.Value
	password.Store("old")
	client := redis.NewClusterClient(&redis.ClusterOptions{
		Addrs: []string{c.Nodes[0].Addr(), c.Nodes[1].Addr()}, CredentialsProvider: func() (string, string) { return "default", password.Load().(string) },
	})
	defer client.Close()
	load := harness.StartLoad(t, client)

	c.Ctl("config set maxmemory 200mb")
	harness.Must(t, client.ACLSetUser(t.Context(), "app", "on", ">apps", "~*", "+@read", "+ping").Err())
	everywhere(t, c, "ACL SETUSER default >new")
	password.Store("new")
	load.Advance()
	everywhere(t, c, "ACL SETUSER default <old")

	for step, secrets := range []string{"old secret\nnew secret\n", "new secret\nold secret\n", "new secret\n"} {
		harness.Must(t, os.WriteFile(path, []byte(secrets), 0o600))
		for _, p := range slices.Concat(c.Sentinels, c.Nodes) {
			harness.Await(t, "the file has been read", func() bool { return strings.Count(p.Log(), "cluster-secret has been reloaded") > step })
		}
		awaitWhole(t, c)
		c.UseSecret("new secret")
	}
	oldSecretIsRefused := func() {
		for _, p := range slices.Concat(c.Sentinels, c.Nodes) {
			_, err := trust.Credentials{Secret: trust.Secret("old secret")}.Dial(t.Context(), "tcp", p.Addr())
			says(t, fmt.Sprint(err), "differs")
		}
	}
	oldSecretIsRefused()
	restartEach(t, c, load, func(*harness.Process) {})

	replaced, _ := c.Shard("")
	for range 3 {
		c.Nodes = append(c.Nodes, c.NewNode().Start())
	}
	c.Ctl("add-replica 1")
	c.Ctl("remove-node %s", replaced.Addr())
	load.Advance()
	replaced.Stop()
	c.Nodes = slices.DeleteFunc(c.Nodes, func(p *harness.Process) bool { return p == replaced })
	c.Ctl("add-shard")
	c.Ctl("rebalance --yes")
	noErrors(t, load.Finish())

	if output := awaitWhole(t, c); strings.Contains(output, "Advice") {
		t.Error(output)
	}
	oldSecretIsRefused()
	for _, node := range c.Nodes {
		node.ExpectInfo("maxmemory", "209715200")
		node.Expect("ACL LIST", c.Nodes[0].Do("ACL LIST"))
		says(t, as(t, node.Addr(), "", "old", "PING"), "WRONGPASS")
		says(t, as(t, node.Addr(), "", "new", "PING")+as(t, node.Addr(), "app", "apps", "PING"), "PONGPONG")
	}
}

func TestAnUpgradeToANewProtocolRolls(t *testing.T) {
	t.Parallel()
	next := harness.Variant(t, map[string][2]string{
		"internal/cluster/topology/protocol.go": {"Newest: 2}", "Newest: 3}"},
		"internal/platform/release/release.go":  {`Version = "0.`, `Version = "99.`},
	})
	c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: 1, Replicas: 1})
	load := harness.StartLoad(t, c.Client())
	restartEach(t, c, load, func(p *harness.Process) {
		if p == c.Nodes[0] {
			output, _ := checks(c)
			says(t, output, "Advice: the version is 0.")
			says(t, c.Ctl("status"), "  99.")
		}
		if protocol := c.Status().Map.Protocol; protocol > 2 {
			t.Errorf("the cluster uses protocol %d, which %s does not speak", protocol, p.Addr())
		}
		p.Command[0] = next
	})
	harness.Await(t, "the cluster uses the new protocol", func() bool { return c.Status().Map.Protocol == 3 })
	c.Ctl("failover")
	noErrors(t, load.Finish())
	awaitLog(t, c.NewNode().Start(), "start a newer one")
}
