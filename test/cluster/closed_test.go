package cluster_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/platform/trust"
	"github.com/slotkv/slotkv/test/harness"
)

// as sends a command with a user's password and no secret.
func as(t *testing.T, addr, user, password, command string) string {
	client := redis.NewClient(&redis.Options{Addr: addr, Username: user, Password: password, Protocol: 2, MaxRetries: -1, ReadTimeout: harness.Patience})
	defer client.Close()
	return harness.Do(t, client, command)
}

func says(t *testing.T, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func checks(c *harness.Cluster) (output string, passes bool) {
	out, err := c.Command("check").CombinedOutput()
	return string(out), err == nil
}

func awaitWhole(t *testing.T, c *harness.Cluster) (output string) {
	t.Helper()
	c.Settle()
	harness.Await(t, "check passes", func() (passes bool) {
		output, passes = checks(c)
		return passes
	})
	return output
}

func TestAClosedMemberNeedsASecret(t *testing.T) {
	t.Parallel()
	dir, join := t.TempDir(), fmt.Sprint("127.0.0.1:", harness.Port(t))
	file := func(name, content string) string {
		path := filepath.Join(dir, name)
		harness.Must(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	program := harness.Program("slotkv-node")
	for _, command := range [][]string{
		{program, "--requirepass", "pw"},
		{program, "--requirepass", "pw", "--masterauth", "pw"},
		{program, "--requirepass-file", file("password", "pw\n")},
		{"env", "SLOTKV_REQUIREPASS=pw", program},
		{program, "--user", "default off"},
		{program, "--user", "default on nopass ~* +@all -@admin"},
		{program, "--aclfile", file("closed.acl", "user default on >pw ~* &* +@all\n")},
	} {
		node := harness.NewProcess(t, append(command, "--join", join)...).Start()
		if node.Exit() == 0 {
			t.Errorf("%v has run", command)
		}
		says(t, node.Log(), trust.SecretVariable)
	}

	node := harness.Node(t, "--join", join, "--aclfile", file("users.acl", "user app on >pw +get\n"))
	before := node.Do("ACL LIST") + node.Do("CONFIG GET requirepass hz")
	file("users.acl", "user other on\nuser default off\n")
	for _, command := range []string{
		"CONFIG SET hz 20 requirepass pw", "ACL SETUSER default >pw", "ACL SETUSER default off", "ACL SETUSER default resetchannels", "ACL LOAD",
	} {
		says(t, node.Do("%s", command), trust.SecretVariable)
	}
	says(t, node.Do("ACL DELUSER app default"), "cannot be removed")
	says(t, node.Do("ACL LIST")+node.Do("CONFIG GET requirepass hz"), before)
}

func TestAPasswordThatIsTheSecretChangesOnlyWithIt(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Secret: "pw", Options: []string{"--requirepass", "pw"}})
	node := c.Nodes[0]
	for _, command := range []string{
		"ACL SETUSER default -flushall", "ACL SETUSER default off", "ACL SETUSER default >new <pw", "CONFIG SET requirepass new", "ACL SETUSER app on >pw +get",
		"ACL SETUSER default nopass",
	} {
		says(t, as(t, node.Addr(), "", "pw", command), "is also the cluster-secret")
	}
	says(t, as(t, node.Addr(), "", "pw", "ACL SETUSER exporter on >other +config|get"), "OK")
	says(t, as(t, node.Addr(), "", "pw", "CONFIG GET requirepass"), "[requirepass pw]")
	says(t, as(t, node.Addr(), "", "pw", "CONFIG SET masterauth pw"), "OK") // as members needed it in 0.1.0
	says(t, as(t, node.Addr(), "exporter", "other", "CONFIG GET requirepass masterauth primaryauth"), "[]")

	node.Stop()
	c.Sentinels[0].Stop()
	c.UseSecret("new")
	for _, p := range []*harness.Process{c.Sentinels[0], node} {
		for i := slices.Index(p.Command, "pw"); i >= 0; i = slices.Index(p.Command, "pw") {
			p.Command[i] = "new"
		}
		p.Start()
	}
	c.Settle()
	says(t, as(t, node.Addr(), "", "new", "SET k v"), "OK")
	says(t, as(t, node.Addr(), "", "pw", "GET k"), "WRONGPASS")
	says(t, as(t, node.Addr(), "exporter", "other", "CONFIG GET hz"), "10")
}

func TestRestrictedUsersAreNoPeers(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Replicas: 1, Secret: "secret", Options: []string{
		"--user", "default off", "--user", "admin on >first +@admin", "--user", "app on >second ~* &* +@all -@admin",
	}})
	primary, replicas := c.Shard("")
	for _, command := range []string{"SLOTKV.LEASE", "SLOTKV.EXPORT 1", "SLOTKV.PUBLISH a b", "SLOTKV.PEER a b c d 1 1"} {
		says(t, as(t, primary.Addr(), "app", "second", command), "NOPERM")
		says(t, as(t, primary.Addr(), "admin", "first", command), string(trust.ErrUnproven))
	}
	for _, command := range []string{"PSYNC ? -1", "SYNC", "REPLCONF rdb-only 1"} {
		says(t, as(t, primary.Addr(), "app", "second", command), "NOPERM")
	}
	for _, login := range [][]string{{}, {"--password", "first"}, {"--user", "admin", "--password", "first"}} {
		out, _ := exec.Command(harness.Program("clusterctl"), append(login, "--addr", c.Join(), "failover")...).CombinedOutput()
		says(t, string(out), string(trust.ErrUnproven))
	}

	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{primary.Addr(), replicas[0].Addr()}, Username: "app", Password: "second"})
	defer client.Close()
	harness.Must(t, client.Set(t.Context(), lastTag, "kept", 0).Err())
	grow(c)
	c.Ctl("rebalance --yes")
	primary, _ = c.Shard(lastTag)
	c.Settle()
	primary.Kill()
	harness.Await(t, "the key is served again", func() bool {
		client.ReloadState(t.Context())
		return client.Get(t.Context(), lastTag).Val() == "kept"
	})
}

func TestSentinelsWithoutASecretKeepNoClosedCluster(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Secret: "secret", Options: []string{"--requirepass", "pw"}})
	sentinel := c.Sentinels[0]
	sentinel.Stop()
	sentinel.Command = sentinel.Command[:slices.Index(sentinel.Command, "--cluster-secret")]
	if sentinel.Start().Exit() == 0 {
		t.Error("the sentinel has run")
	}
	says(t, sentinel.Log(), trust.SecretVariable)

	sentinel.Wipe()
	sentinel.Start()
	awaitLog(t, c.Nodes[0], "this server has none")
	awaitLog(t, sentinel, "this server has none")

	node := c.Nodes[0]
	node.Stop()
	node.Command = node.Command[:slices.Index(node.Command, "--requirepass")]
	if node.Start().Exit() == 0 {
		t.Error("the node has run")
	}
	says(t, node.Log(), "this node's cluster has a password")
}

// localPort returns one for which clusterctl local finds its sentinels' ports free, below the ephemeral range.
func localPort(t *testing.T) int {
	for {
		if port := harness.Port(t); port < 12700 && port%4 == 0 {
			return port
		}
	}
}

func TestALocalClusterIsClosedByOnePassword(t *testing.T) {
	t.Parallel()
	for _, variable := range []string{trust.PasswordVariable, trust.RequirePassVariable} {
		port, clusterctl := localPort(t), harness.Program("clusterctl")
		node, sentinel := fmt.Sprint("127.0.0.1:", port), fmt.Sprint("127.0.0.1:", port+20000)
		local := harness.NewProcess(t, "env", variable+"=pw", clusterctl, "local", "--shards", "1", "--replicas", "0", "--no-console")
		local.Port = port
		awaitLog(t, local.Start(), "Use it:")
		says(t, as(t, node, "", "", "SET k v"), "NOAUTH")
		says(t, as(t, node, "", "pw", "SET k v"), "OK")
		out, _ := exec.Command(clusterctl, "--addr", sentinel, "status").CombinedOutput()
		says(t, string(out), string(trust.ErrUnproven))
		out, _ = exec.Command("env", variable+"=pw", clusterctl, "--addr", sentinel, "status").CombinedOutput()
		says(t, string(out), node)
		local.Signal(syscall.SIGTERM)
		local.Exit()
	}
}
