package node_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func TestAMalformedFrameClosesOnlyItsConnection(t *testing.T) {
	node := harness.Node(t)
	other := dial(t, node).send("SET k v\r\n").expect("+OK\r\n")
	for frame, want := range map[string]string{
		"*1\r\n$-2\r\n":                  "invalid bulk length",
		"*1\r\n$9223372036854775807\r\n": "invalid bulk length",
		"*9223372036854775807\r\n":       "invalid multibulk length",
		"*1\r\n+PING\r\n":                "expected '$', got '+'",
		"GET \"k\r\n":                    "unbalanced quotes in request",
	} {
		if got := dial(t, node).send("PING\r\n" + frame).rest(); got != "+PONG\r\n-ERR Protocol error: "+want+"\r\n" {
			t.Errorf("%q: got %q", frame, got)
		}
	}
	dial(t, node).send("POST / HTTP/1.1\r\nDEL k\r\n").rest()
	other.send("GET k\r\n").expect("$1\r\nv\r\n")
}

func TestRequestsMayComeInAnyPieces(t *testing.T) {
	node := harness.Node(t)
	w := dial(t, node)
	for _, b := range "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$2\r\nab\r\nGET k\n" {
		w.send(string(b))
		node.Expect("PING", "PONG")
	}
	w.expect("+OK\r\n$2\r\nab\r\n")

	big := strings.Repeat("0123456789", 1<<20)
	bulk := fmt.Sprintf("$%d\r\n%s\r\n", len(big), big)
	w.send("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n" + bulk + "GET k\r\nGET k\r\n").expect("+OK\r\n" + bulk + bulk)
}

func TestAPipelineIsAnsweredAfterItsSenderHasFinished(t *testing.T) {
	const count = 400_000
	w := dial(t, harness.Node(t)).send(strings.Repeat("INCR n\r\n", count))
	harness.Must(t, w.CloseWrite())
	if got := w.rest(); strings.Count(got, ":") != count || !strings.HasSuffix(got, fmt.Sprintf(":%d\r\n", count)) {
		t.Errorf("got %d replies", strings.Count(got, ":"))
	}
}

func TestTheGreetingsOfClients(t *testing.T) {
	node := harness.Node(t)
	got := dial(t, node).send("HELLO 3 SETNAME x\r\nCLIENT SETINFO LIB-NAME y\r\nCOMMAND DOCS\r\nCLIENT NOSUCH\r\nCLIENT INFO\r\nPING\r\nQUIT\r\n").rest()
	contains(t, got, "%7\r\n$6\r\nserver\r\n", "*0\r\n+OK\r\n%", "-ERR unknown subcommand 'NOSUCH'. Try CLIENT HELP.\r\n", " name=x ", " lib-name=y ", "+PONG\r\n+OK\r\n")
	node.Expect("INFO modules", "# Modules\r\nmodule:name=bf,ver=20600,api=1,filters=0,usedby=[],using=[],options=[]\r\n")
	node.Expect("INFO nosuch", "")
	node.Expect("CLUSTER INFO", "ERR This instance has cluster support disabled")
	node.ExpectInfo("redis_version", "7.4.0")
}

func TestAClientThatNeverReadsIsThrottled(t *testing.T) {
	node := harness.Node(t)
	node.Expect("SETRANGE big 999999 x", "1000000")
	w := dial(t, node).send("INCR sent\r\n" + strings.Repeat("GET big\r\n", 100) + "INCR sent\r\n")
	harness.Await(t, "the pipeline has begun", func() bool { return node.Do("GET sent") == "1" })
	for range 200 {
		node.Expect("GET sent", "1")
	}
	contains(t, w.send("QUIT\r\n").rest()[100_000_000:], ":2\r\n")
}

func TestASlowSubscriberHurtsOnlyItself(t *testing.T) {
	node := harness.Node(t, "--client-output-buffer-limit", "pubsub 1mb 0 0")
	const confirmed = "*3\r\n$9\r\nsubscribe\r\n$1\r\nc\r\n:1\r\n"
	dial(t, node).send("SUBSCRIBE c\r\n").expect(confirmed)
	quick, message := dial(t, node).send("SUBSCRIBE c\r\n").expect(confirmed), strings.Repeat("m", 100_000)
	for receivers := "2"; receivers == "2"; {
		receivers = node.Do("PUBLISH c %s", message)
		quick.expect("*3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$100000\r\n" + message + "\r\n")
	}
	node.Expect("PUBLISH c last", "1")
	node.ExpectInfo("client_output_buffer_limit_disconnections", "1")
}

func TestBlockedClients(t *testing.T) {
	node := harness.Node(t)
	gone := dial(t, node).send("BLPOP q 0\r\n")
	node.AwaitInfo("blocked_clients", "1")
	waiting := dial(t, node).send("BLPOP q 0\r\nPING\r\n")
	node.AwaitInfo("blocked_clients", "2")
	harness.Must(t, gone.Close())
	node.AwaitInfo("blocked_clients", "1")
	node.Expect("RPUSH q a b", "2")
	waiting.expect("*2\r\n$1\r\nq\r\n$1\r\na\r\n+PONG\r\n").send("BLPOP other 0.01\r\n").expect("*-1\r\n")
}

func TestClientPauseHoldsWritesAndExpiry(t *testing.T) {
	node := harness.Node(t)
	dial(t, node).send("MULTI\r\nSET dying v PX 1\r\nCLIENT PAUSE 600000 WRITE\r\nEXEC\r\n").expect("+OK\r\n+QUEUED\r\n+QUEUED\r\n*2\r\n")
	writer := dial(t, node).send("SET k v\r\n")
	node.AwaitInfo("blocked_clients", "1")
	harness.Await(t, "the key is dead", func() bool { return node.Do("GET dying") == "nil" })
	node.Expect("GET k", "nil")
	node.Expect("DBSIZE", "1")
	node.Expect("CLIENT UNPAUSE", "OK")
	writer.expect("+OK\r\n")
	node.AwaitInfo("expired_keys", "1")
}

func TestLimitsOnConnections(t *testing.T) {
	node := harness.Node(t, "--client-query-buffer-limit", "1mb")
	greedy := dial(t, node).send("*2\r\n$4\r\nECHO\r\n$2000000\r\n" + strings.Repeat("x", 1<<20))
	if got := greedy.rest(); got != "" {
		t.Errorf("got %q", got)
	}
	node.Expect("CONFIG SET maxclients 1", "OK")
	contains(t, dial(t, node).rest(), "-ERR max number of clients reached")
	node.Expect("CONFIG SET maxclients 10 timeout 1", "OK")
	dial(t, node).send("PING\r\n").expect("+PONG\r\n").rest()
}

func TestConfig(t *testing.T) {
	node := harness.Node(t)
	node.Expect("CONFIG SET hash-max-listpack-entries 1 hz nonsense",
		"ERR CONFIG SET failed (possibly related to argument 'hz') - argument couldn't be parsed into an integer")
	node.Expect("CONFIG GET hash-max-listpack-entries", "[hash-max-listpack-entries 512]")
	node.Expect("CONFIG SET hash-max-listpack-entries 1", "OK")
	node.Expect("HSET h a 1 b 2", "2")
	node.Expect("OBJECT ENCODING h", "hashtable")
	node.Expect("GET absent", "nil")
	node.ExpectInfo("keyspace_misses", "1")
	node.Expect("CONFIG RESETSTAT", "OK")
	node.ExpectInfo("keyspace_misses", "0")
}

func TestABadStartIsExplainedInOneLine(t *testing.T) {
	running := harness.Node(t)
	for want, spoil := range map[string]func(*harness.Process){
		"nosuch":       func(p *harness.Process) { p.Command = append(p.Command, "--nosuch", "1") },
		running.Addr(): func(p *harness.Process) { p.Port = running.Port },
		running.Dir:    func(p *harness.Process) { p.Dir = running.Dir },
	} {
		p := harness.NewProcess(t, harness.Program("slotkv-node"))
		spoil(p)
		if p.Start().Exit() == 0 || strings.Count(p.Log(), "\n") != 1 || !strings.Contains(p.Log(), want) {
			t.Errorf("want a failure that names %s, got %q", want, p.Log())
		}
	}
}
