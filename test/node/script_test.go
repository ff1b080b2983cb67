package node_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

const (
	busyScript = "BUSY Valkey is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."
	library    = `"#!lua name=lib\nredis.register_function('one', function() return 1 end) redis.register_function('spin', function() while true do end end)"`
)

func awaitBusy(t *testing.T, node *harness.Process) {
	t.Helper()
	harness.Await(t, "the node is busy", func() bool { return strings.HasPrefix(node.Do("PING"), "BUSY") })
}

func TestABusyScriptCanBeKilled(t *testing.T) {
	for _, threads := range []string{"1", "2"} {
		t.Run("io-threads "+threads, func(t *testing.T) {
			t.Parallel()
			node := harness.Node(t, "--lua-time-limit", "20", "--io-threads", threads)
			caller, other := dial(t, node), dial(t, node)
			caller.send("GET k\r\n").expect("$-1\r\n")
			other.send("SET k v\r\n").expect("+OK\r\n")

			caller.send("EVAL \"while true do pcall(function() while true do end end) end\" 0\r\nGET k\r\n")
			awaitBusy(t, node)
			caller.send("ECHO late\r\n")
			other.send("MULTI\r\nDEL k\r\nEXEC\r\nSHUTDOWN\r\n").expect("+OK\r\n-" + busyScript + "\r\n").
				expect("-EXECABORT Transaction discarded because of: " + busyScript + "\r\n-" + busyScript + "\r\n")
			other.send("*2\r\n$3\r\nGET\r\n$1") // the rest comes after the script
			dial(t, node).send("FUNCTION KILL\r\nSCRIPT KILL\r\n").expect("-" + busyScript + "\r\n+OK\r\n")

			caller.expect("-ERR Script killed by user with SCRIPT KILL... script: on @user_script:1.\r\n$1\r\nv\r\n$4\r\nlate\r\n")
			other.send("\r\nk\r\n").expect("$1\r\nv\r\n")
			node.Expect("SCRIPT KILL", "NOTBUSY No scripts in execution right now.")
		})
	}
}

// The requests of both clients come while the node is stopped, so that they share a batch.
func TestAClientInTheBatchOfABusyScriptIsAnswered(t *testing.T) {
	t.Parallel()
	node := harness.Node(t, "--busy-reply-threshold", "20")
	first, second := dial(t, node), dial(t, node)
	first.send("PING\r\n").expect("+PONG\r\n")
	second.send("PING\r\n").expect("+PONG\r\n")
	node.Signal(syscall.SIGSTOP)
	first.send("EVAL \"while true do end\" 0\r\n")
	second.send("PING\r\n")
	node.Signal(syscall.SIGCONT)
	if line, _ := second.in.ReadString('\n'); line != "+PONG\r\n" && line != "-"+busyScript+"\r\n" {
		t.Fatalf("got %q", line)
	}
	awaitBusy(t, node)
	second.send("SCRIPT KILL\r\n").expect("+OK\r\n")
	first.expect("-ERR Script killed")
	second.send("PING\r\n").expect("+PONG\r\n")
}

// These clients are read together with the script's, and the rest of their requests comes while it is busy.
func TestABusyScriptKeepsTheOrderOfOthersInput(t *testing.T) {
	t.Parallel()
	node := harness.Node(t, "--busy-reply-threshold", "20")
	var clients []*wire
	for range 8 {
		clients = append(clients, dial(t, node).send("PING\r\n").expect("+PONG\r\n"))
	}
	caller, others := clients[0], clients[1:]
	node.Signal(syscall.SIGSTOP)
	caller.send("EVAL \"while true do end\" 0\r\n")
	for _, w := range others {
		w.send("ECHO a")
	}
	node.Signal(syscall.SIGCONT)
	awaitBusy(t, node)
	for _, w := range others {
		w.send("b")
	}
	node.Expect("SCRIPT KILL", "OK")
	caller.expect("-ERR Script killed")
	for _, w := range others {
		w.send("c\r\n").expect("$3\r\nabc\r\n")
	}
}

func TestABusyFunctionShowsInStats(t *testing.T) {
	t.Parallel()
	node := harness.Node(t, "--busy-reply-threshold", "20")
	caller := dial(t, node).send("FUNCTION LOAD " + library + "\r\n").expect("$3\r\nlib\r\n").send("FCALL spin 0\r\n")
	awaitBusy(t, node)
	contains(t, node.Do("FUNCTION STATS"), "spin", "duration_ms")
	contains(t, node.Do("SCRIPT KILL"), "You can only call FUNCTION KILL")
	node.Expect("FUNCTION KILL", "OK")
	caller.expect("-ERR Script killed by user with FUNCTION KILL")
}

func TestAShutdownLeavesNothingOfABusyScript(t *testing.T) {
	t.Parallel()
	node := harness.Node(t, "--busy-reply-threshold", "20", "--appendonly", "yes")
	listener := dial(t, node).send("SUBSCRIBE c\r\n").expect("*3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n")
	node.Expect("SET k old", "OK")
	caller := dial(t, node).send("EVAL \"redis.call('SET', 'k', 'new') redis.call('PUBLISH', 'c', 'm') while true do end\" 0\r\n")
	awaitBusy(t, node)
	contains(t, node.Do("SCRIPT KILL"), "UNKILLABLE")
	dial(t, node).send("SHUTDOWN NOSAVE\r\n")
	if status, said := node.Exit(), caller.rest()+listener.rest(); status != 0 || said != "" {
		t.Fatalf("the node said %q, and ended with %d", said, status)
	}
	node.Start().Ready().Expect("GET k", "old")
}

func TestLibrariesAreSavedAndReplicated(t *testing.T) {
	for _, appendOnly := range []string{"yes", "no"} {
		t.Run("appendonly "+appendOnly, func(t *testing.T) {
			t.Parallel()
			node, replica := harness.Node(t, "--appendonly", appendOnly), harness.Node(t)
			dial(t, node).send("FUNCTION LOAD " + library + "\r\nSAVE\r\n").expect("$3\r\nlib\r\n+OK\r\n")
			node.Kill()
			node.Start().Ready().Expect("FCALL one 0", "1")

			dial(t, replica).send("FUNCTION LOAD \"#!lua name=own\\nredis.register_function('own', function() end)\"\r\n").expect("$3\r\nown\r\n")
			replica.Do("REPLICAOF 127.0.0.1 %d", node.Port)
			replica.AwaitInfo("master_link_status", "up")
			replica.Expect("FCALL own 0", "ERR Function not found")
			contains(t, replica.Do("FCALL one 0"), "READONLY")
			contains(t, replica.Do("FUNCTION LIST"), "spin")
			node.Expect("FUNCTION DELETE lib", "OK")
			replica.CatchUp(node)
			replica.Expect("FCALL one 0", "ERR Function not found")
		})
	}
}

func TestAScriptHasItsCallersRights(t *testing.T) {
	t.Parallel()
	node := harness.Node(t)
	node.Expect("ACL SETUSER app on nopass ~app:* +@scripting +get", "OK")
	w := dial(t, node).send("AUTH app x\r\n").expect("+OK\r\n")
	w.send("EVAL \"return {redis.acl_check_cmd('GET', 'app:1'), redis.acl_check_cmd('GET', 'k')}\" 0\r\n").expect("*2\r\n:1\r\n$-1\r\n")
	if log := node.Do("ACL LOG"); strings.Contains(log, "app") {
		t.Fatalf("asking was logged as a denial: %s", log)
	}
	w.send("EVAL \"return redis.call('GET', 'k')\" 0\r\n").expect("-ERR ACL failure in script: ")
	contains(t, node.Do("ACL LOG"), "lua")
	contains(t, node.Do("INFO commandstats"), "rejected_calls=1")
}

func TestAClientCanSetUpItsConnectionWhileAScriptIsBusy(t *testing.T) {
	node := harness.Node(t, "--busy-reply-threshold", "10")
	looping := dial(t, node).request(`EVAL "while true do end" 0`)
	harness.Await(t, "the script is busy", func() bool { return strings.HasPrefix(node.Do("PING"), "BUSY") })
	w := dial(t, node).want("SELECT 3", "OK").want("CLIENT SETNAME late", "OK").want("CLIENT SETINFO LIB-NAME lib", "OK")
	w.want("SCRIPT KILL", "OK")
	contains(t, looping.next().Text, "Script killed")
	contains(t, w.do("CLIENT INFO").Text, " name=late ", " db=3 ", " lib-name=lib ")
	contains(t, looping.do("CLIENT INFO").Text, " db=0 ")
}

func TestWaitInAScriptCountsTheReplicasThatHaveAllItsWrites(t *testing.T) {
	primary := harness.Node(t)
	harness.Node(t, replicaOf(primary)...).CatchUp(primary)
	w := dial(t, primary).want("SET k v", "OK").want("WAIT 1 0", "(integer) 1")
	w.want(`EVAL "return redis.call('WAIT', 1, 0)" 0`, "(integer) 1")
	w.want(`EVAL "redis.call('SET', 'k', 'w') return redis.call('WAIT', 1, 0)" 0`, "(integer) 0")
}
