package node_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/test/harness"
)

// refusedStart returns what a node prints that does not start with some options.
func refusedStart(t *testing.T, options ...string) string {
	t.Helper()
	node := harness.NewProcess(t, append([]string{harness.Program("slotkv-node")}, options...)...).Start()
	if node.Exit() == 0 {
		t.Fatalf("%q ended well", options)
	}
	return node.Log()
}

func TestRenamedCommandsAreLoggedUnderTheirOwnNames(t *testing.T) {
	primary := harness.Node(t, "--appendonly", "yes", "--rename-command", "FLUSHALL", "", "--rename-command", "DEL", "",
		"--rename-command", "SET", "Put", "--rename-command", "CONFIG", "cfg", "--rename-command", "PFDEBUG", "")
	replica := harness.Node(t, append(replicaOf(primary), "--rename-command", "SET", "", "--rename-command", "GET", "set")...)
	replica.CatchUp(primary)
	for _, command := range []string{"FLUSHALL", "SET k v", "CONFIG GET hz"} {
		contains(t, primary.Do("%s", command), "ERR unknown command")
	}
	primary.Expect("cfg GET hz", "[hz 10]")
	w := dial(t, primary).want("PUT k v", "OK").want("PUT gone v", "OK").want("GETDEL gone", `"v"`)
	w.want("MULTI", "OK").want("put queued v", "QUEUED").want("EXEC", "[OK]")
	w.want(`EVAL "return redis.call('put', 'scripted', 'v')" 0`, "OK")
	contains(t, w.do(`EVAL "return redis.call('flushall')" 0`).Text, "Unknown command")
	w.want("COMMAND LIST FILTERBY PATTERN flush*", `["flushdb"]`).want("COMMAND GETKEYS put k v", `["k"]`)
	contains(t, w.do("COMMAND INFO put").String(), `[["set", `)
	w.want("ACL SETUSER reader on nopass ~* +@all -set -flushall", "OK").want("AUTH reader x", "OK")
	contains(t, w.do("PUT k w").Text, "NOPERM")

	replica.CatchUp(primary)
	replica.Expect("SET k", "v")
	primary.Stop()
	for _, node := range []*harness.Process{replica, primary.Start().Ready()} {
		node.Expect("MGET k queued scripted", "[v v v]")
		node.Expect("EXISTS gone", "0")
	}
	primary.ExpectInfo("aof_enabled", "1")
}

func TestWhoeverProvesTheSecretCanUseARemovedCommand(t *testing.T) {
	node := harness.Node(t, "--cluster-secret", "sesame", "--rename-command", "CONFIG", "")
	contains(t, node.Do("CONFIG GET hz"), "unknown command")
	node.Secret = "sesame"
	if got := harness.Do(t, node.Connect(2), "CONFIG GET hz"); got != "[hz 10]" {
		t.Errorf("got %s", got)
	}
}

func TestARenamedShutdownStopsABusyScript(t *testing.T) {
	node := harness.Node(t, "--busy-reply-threshold", "10", "--rename-command", "SHUTDOWN", "halt")
	dial(t, node).request(`EVAL "while true do end" 0`)
	harness.Await(t, "the script is busy", func() bool { return strings.HasPrefix(node.Do("PING"), "BUSY") })
	contains(t, node.Do("SHUTDOWN NOSAVE"), "unknown command")
	node.Do("HALT NOSAVE")
	if status := node.Exit(); status != 0 {
		t.Errorf("it ended with %d", status)
	}
}

func TestARenamingThatCannotWorkStopsTheStart(t *testing.T) {
	contains(t, refusedStart(t, "--rename-command", "PSYNC", ""), "psync must keep its name")
	contains(t, refusedStart(t, "--rename-command", "FLUSHAL", ""), "there is no such command")
	contains(t, refusedStart(t, "--rename-command", "KEYS", "get"), "another command has the new name")
}

func TestAReplicaCountsForMinReplicasMaxLag(t *testing.T) {
	primary := harness.Node(t, "--min-replicas-to-write", "1", "--min-replicas-max-lag", "1")
	replica := harness.Node(t, replicaOf(primary)...)
	answers := func(want string) {
		harness.Await(t, "a write gets "+want, func() bool { return strings.HasPrefix(primary.Do("SET k v"), want) })
	}
	answers("OK")
	replica.Signal(syscall.SIGSTOP)
	answers("NOREPLICAS")
	primary.ExpectInfo("min_slaves_good_slaves", "0")
	primary.Expect("CONFIG SET min-replicas-max-lag 3600", "OK")
	answers("OK")
	replica.Kill()
	answers("NOREPLICAS")
	primary.Expect("CONFIG SET min-replicas-max-lag 0", "OK")
	answers("OK")
}

func TestAUnixSocketWithoutAPort(t *testing.T) {
	folder, err := os.MkdirTemp("", "socket") // A test's own folder may have too long a path.
	harness.Must(t, err)
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "s")
	harness.Must(t, os.WriteFile(path, []byte("precious"), 0o600))
	contains(t, refusedStart(t, "--unixsocket", path), "not a socket")
	harness.Must(t, os.Remove(path))

	node := harness.NewProcess(t, harness.Program("slotkv-node"), "--unixsocket", path, "--unixsocketperm", "660")
	node.Port = 0
	client := redis.NewClient(&redis.Options{Network: "unix", Addr: path, DialerRetries: 1})
	defer client.Close()
	start := func() {
		node.Start()
		harness.Await(t, "the socket answers", func() bool { return harness.Do(t, client, "SET k v") == "OK" })
	}
	start()
	contains(t, harness.Do(t, client, "CLIENT LIST"), " addr="+path+":0 ", " flags=U ")
	contains(t, harness.Do(t, client, "INFO server"), "tcp_port:0\r\n", "listener1:name=unix,bind="+path)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o660 {
		t.Errorf("the socket is %v, %v", info, err)
	}
	contains(t, refusedStart(t, "--unixsocket", path), "another process listens there")
	node.Kill()
	start()
	node.Stop()
	if _, err := os.Lstat(path); !os.IsNotExist(err) {
		t.Errorf("the socket outlasts the node: %v", err)
	}
}

func TestInfoAndHelloDescribeTheNode(t *testing.T) {
	node := harness.Node(t, "--availability-zone", "east")
	w := dial(t, node)
	contains(t, w.do("HELLO 2").String(), `"modules", [["name", "bf", `, `"availability_zone", "east"]`)
	w.do(`EVAL "return 1" 0`)
	w.want(`FUNCTION LOAD "#!lua name=l\nredis.register_function('a', function() end) redis.register_function('b', function() end)"`, `"l"`)
	w.want("XGROUP CREATE s g $ MKSTREAM", "OK").request("XREADGROUP GROUP g c BLOCK 0 STREAMS s >")
	dial(t, node).request("BLPOP a b 1000")
	node.AwaitInfo("total_blocking_keys", "3")
	for field, want := range map[string]string{
		"availability_zone": "east", "total_blocking_keys_on_nokey": "1", "clients_in_timeout_table": "1", "paused_reason": "none",
		"number_of_cached_scripts": "1", "used_memory_scripts_eval": "8", "number_of_libraries": "1", "number_of_functions": "2",
	} {
		node.ExpectInfo(field, want)
	}
	matches(t, node.Info("total_system_memory"), `^[1-9]\d{8,}$`)
	matches(t, node.Info("eventloop_cycles"), `^[1-9]\d*$`)
}
