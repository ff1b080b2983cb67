package cluster_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestAnOptionIsSetForPresentAndFutureNodes(t *testing.T) {
	t.Parallel()
	c, primary, replica := pair(t, "--maxmemory", "1gb")
	for command, why := range map[string]string{
		"set nosuch 1": "no option", "set maxmemory lots": "maxmemory", "set port 1": "each process's own", "set protected-mode yes": "each process's own",
		"set requirepass pw": "needs a cluster-secret", "set daemonize no": "one value", "unset nosuch": "no option", "get nosuch": "no option",
	} {
		refused(t, c, "config "+command, why)
	}

	replica.Stop()
	harness.Await(t, "it is down", func() bool { return strings.Contains(c.Ctl("status"), " is down") })
	out := c.Ctl("config set MAXMEMORY 100mb")
	says(t, out, `Applied: "104857600" at `+primary.Addr())
	says(t, out, "before they serve: "+replica.Addr())
	c.Ctl("config set appendonly no")
	replica.Start()
	c.AddNodes(1)
	harness.Await(t, "the spare has joined", func() bool { return len(c.Status().Map.Nodes) == 3 })
	awaitWhole(t, c)
	for _, node := range c.Nodes {
		node.ExpectInfo("maxmemory", "104857600")
		node.ExpectInfo("aof_enabled", "0")
	}

	replica.Expect("CONFIG SET maxmemory 200mb hz 20", "OK")
	c.Ctl("config set timeout 300")
	c.Ctl("config set slowlog-log-slower-than -1")
	says(t, c.Ctl("config unset hz"), "nothing has changed")
	awaitCheck(t, c, `maxmemory is "104857600" for the cluster, but "209715200" at `+replica.Addr())
	c.Ctl("config set maxmemory 100mb")
	says(t, awaitWhole(t, c), `"20" at `+replica.Addr())
	says(t, c.Ctl("config get"), "timeout")
	c.Ctl("config unset maxmemory")
	replica.ExpectInfo("maxmemory", "1073741824")
}

func TestAnAOFCountsAsAppliedOnceItIsComplete(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Options: []string{"--appendonly", "no"}})
	node := c.Nodes[0]
	node.Expect("SETRANGE k 50000000 x", "50000001")
	c.Ctl("config set appendonly yes")
	node.Kill()
	node.Start()
	c.Settle()
	node.Expect("STRLEN k", "50000001")
}

func TestAPartOfAnOptionLeavesTheRest(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1})
	for _, part := range []string{"normal 5000000 0 0", "pubsub 7000000 0 0"} {
		cmd := c.Command("config set client-output-buffer-limit")
		cmd.Args = append(cmd.Args, part)
		harness.Must(t, cmd.Run())
	}
	says(t, c.Nodes[0].Do("CONFIG GET client-output-buffer-limit"), "normal 5000000 0 0 slave 0 0 0 pubsub 7000000 0 0")
}

func TestConfigRewriteLeavesOutWhatIsTheClusters(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 1, Secret: "secret"})
	node, path := c.Nodes[0], filepath.Join(t.TempDir(), "redis.conf")
	harness.Must(t, os.WriteFile(path, []byte("requirepass first\n"), 0o600))
	node.Stop()
	node.Command = slices.Insert(node.Command, 1, path)
	node.Start()
	awaitWhole(t, c)
	c.Ctl("config set maxmemory 100mb")
	node.Expect("ACL SETUSER default >second <first", "OK")
	node.Expect("CONFIG REWRITE", "OK")
	if text, err := os.ReadFile(path); err != nil || strings.Contains(string(text), "maxmemory") || strings.Contains(string(text), "first") {
		t.Errorf("the file has %s (%v)", text, err)
	}
	node.Stop()
	node.Start()
	awaitWhole(t, c)
}

func TestDurabilityAndCopiesAreTheClustersToSet(t *testing.T) {
	t.Parallel()
	c, primary, replica := pair(t)
	says(t, primary.Do("CONFIG SET durability async"), "immutable")
	c.Ctl("config set durability async")
	primary.Expect("CONFIG GET durability", "[durability async]")
	c.Ctl("config unset durability")
	c.Ctl("config set min-replicas-to-write 1")
	primary.Expect("SET k v", "OK")
	replica.Expect("DBSIZE", "1")
	replica.Signal(syscall.SIGTERM)
	replica.Exit()
	harness.Await(t, "writes are refused", func() bool { return strings.HasPrefix(primary.Do("SET k w"), "NOREPLICAS") })
}

func TestLibrariesAreManagedOnEveryShard(t *testing.T) {
	t.Parallel()
	c := harness.NewCluster(t, harness.Shape{Sentinels: 1, Shards: 2})
	path := filepath.Join(t.TempDir(), "lib.lua")
	load := func(code string) string {
		harness.Must(t, os.WriteFile(path, []byte(code), 0o600))
		out, _ := c.Command("function load %s", path).CombinedOutput()
		return string(out)
	}
	const code = "#!lua name=lib\nredis.register_function('one', function() return 1 end)\n"
	says(t, load("\xff\xfe#\x00!\x00"), "UTF-8")
	says(t, load("#!lua name=lib\nend"), "shard 1")
	says(t, load("\uFEFF"+strings.ReplaceAll(code, "\n", "\r\n")), "lib on 2 shards")
	harness.Must(t, c.Nodes[0].Client.FunctionLoadReplace(t.Context(), code).Err())
	says(t, c.Ctl("function list"), "1 2     one")
	awaitWhole(t, c)

	harness.Must(t, c.Nodes[0].Client.FunctionLoadReplace(t.Context(), code+"-- changed").Err())
	awaitCheck(t, c, "the function libraries differ between the shards (1), (2)")
	c.Nodes[0].Expect("FUNCTION FLUSH", "OK")
	says(t, c.Ctl("function delete lib"), "from 1 shard")
	refused(t, c, "function delete lib", "no shard has")
	awaitWhole(t, c)

	first, _ := c.Shard("")
	second, _ := c.Shard(lastTag)
	second.Kill()
	says(t, load(code), "shard 2")
	first.Expect("FUNCTION LIST", "[]")
}
