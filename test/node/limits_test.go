package node_test

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func frame(args ...string) string {
	text := fmt.Sprintf("*%d\r\n", len(args))
	for _, arg := range args {
		text += bulk(arg)
	}
	return text
}

func bulk(text string) string { return fmt.Sprintf("$%d\r\n%s\r\n", len(text), text) }

func infoNumber(t *testing.T, p *harness.Process, field string) (n int) {
	t.Helper()
	_, err := fmt.Sscan(p.Info(field), &n)
	harness.Must(t, err)
	return n
}

func TestTheSizesOfARequest(t *testing.T) {
	const line, argument = 64 << 10, 1 << 20
	node := harness.Node(t, "--proto-max-bulk-len", "1mb")
	longest := strings.Repeat("x", argument)
	w := dial(t, node).send(frame("SET", "k", longest)).expect("+OK\r\n")
	w.send("APPEND k x\r\n").expect("-ERR string exceeds maximum allowed size (proto-max-bulk-len)\r\n")
	contains(t, w.send(fmt.Sprintf("*2\r\n$4\r\nECHO\r\n$%d\r\n", argument+1)).rest(), "invalid bulk length")
	node.Expect("CONFIG SET proto-max-bulk-len 2mb", "OK")
	dial(t, node).send(frame("SET", "k", longest+"x")).expect("+OK\r\n")

	inline := "ECHO " + longest[:line-len("ECHO ")]
	dial(t, node).send(inline + "\n").expect("$65531\r\n")
	contains(t, dial(t, node).send(inline+"x").rest(), "too big inline request")
	contains(t, dial(t, node).send("*2147483648\r\n").rest(), "invalid multibulk length")

	node.Expect("CLIENT SETNAME "+longest[:4096], "OK")
	contains(t, node.Do("CLIENT SETNAME %s", longest[:4097]), "ERR")
}

func TestTheQueryBufferLimit(t *testing.T) {
	const limit, header = 1 << 20, "*2\r\n$4\r\nECHO\r\n$2000000\r\n"
	node := harness.Node(t, "--client-query-buffer-limit", "1mb")
	w := dial(t, node).send(header + strings.Repeat("x", limit-len(header)))
	harness.Await(t, "the input is at the limit", func() bool { return strings.Contains(node.Do("CLIENT LIST"), fmt.Sprintf(" qbuf=%d ", limit)) })
	w.send("x").rest()
	node.ExpectInfo("client_query_buffer_limit_disconnections", "1")
}

func TestTheOutputBufferLimit(t *testing.T) {
	node := harness.Node(t, "--client-output-buffer-limit", "normal 40mb 0 0")
	node.Expect("SETRANGE fits 39999999 x", "40000000")
	node.Expect("SETRANGE more 79999999 x", "80000000")
	if got := dial(t, node).send("GET fits\r\nQUIT\r\n").rest(); !strings.HasSuffix(got, "x\r\n+OK\r\n") {
		t.Errorf("got %d bytes", len(got))
	}
	dial(t, node).send("GET more\r\n")
	node.AwaitInfo("client_output_buffer_limit_disconnections", "1")
	node.Expect("CONFIG RESETSTAT", "OK")
	harness.Must(t, node.Client.ConfigSet(t.Context(), "client-output-buffer-limit", "normal 0 1mb 1").Err())
	dial(t, node).send("GET fits\r\n")
	node.AwaitInfo("client_output_buffer_limit_disconnections", "1")
}

func TestMaxClients(t *testing.T) {
	node := harness.Node(t)
	node.Expect("CONFIG SET maxclients 2", "OK")
	node.AwaitInfo("connected_clients", "1")
	last := dial(t, node).send("PING\r\n").expect("+PONG\r\n")
	contains(t, dial(t, node).rest(), "-ERR max number of clients reached")
	last.send("QUIT\r\n").rest()
	dial(t, node).send("PING\r\n").expect("+PONG\r\n")
}

func TestAnAnnouncedLengthTakesNoMemory(t *testing.T) {
	node := harness.Node(t)
	for range 100 {
		dial(t, node).send("PING\r\n*2147483647\r\n$536870912\r\nx").expect("+PONG\r\n")
	}
	if bytes := infoNumber(t, node, "mem_clients_normal"); bytes > 1<<20 {
		t.Errorf("the clients hold %d bytes", bytes)
	}
}

func TestAThousandBadClientsStarveNoGoodOne(t *testing.T) {
	node := harness.Node(t, "--maxmemory-clients", "32mb")
	node.Expect("SETRANGE big 19999 x", "20000")
	for i := range 1000 {
		if w := dial(t, node); i%2 == 0 {
			w.send("*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$1000\r\nhalf")
		} else {
			harness.Must(t, w.SetReadBuffer(4096))
			w.send(strings.Repeat("GET big\r\n", 20))
		}
		if i%50 == 49 {
			node.Expect("INCR served", fmt.Sprint(i/50+1))
		}
	}
	if bytes := infoNumber(t, node, "mem_clients_normal"); bytes > 32<<20 {
		t.Errorf("the clients hold %d bytes", bytes)
	}
}

func TestTheGreediestClientsAreClosed(t *testing.T) {
	node := harness.Node(t, "--maxmemory-clients", "8mb")
	begin := func(w *wire, size int) *wire {
		_, _ = io.WriteString(w, "*2\r\n$6\r\nEXISTS\r\n$20000000\r\n"+strings.Repeat("x", size)) // it may be closed meanwhile
		return w
	}
	finish := func(w *wire, size int) { w.send(strings.Repeat("x", 20_000_000-size) + "\r\n").expect(":0\r\n") }
	spared := dial(t, node).send("CLIENT NO-EVICT on\r\n").expect("+OK\r\n")
	contains(t, node.Do("CLIENT LIST"), " flags=e ")
	begin(spared, 10<<20)
	modest := begin(dial(t, node), 100<<10)
	begin(dial(t, node), 10<<20).rest()
	queuing := dial(t, node).send("MULTI\r\n")
	_, _ = io.WriteString(queuing, strings.Repeat(frame("SET", "k", strings.Repeat("x", 10_000)), 1000))
	queuing.rest()
	node.ExpectInfo("evicted_clients", "2")
	finish(spared, 10<<20)
	node.Expect("CONFIG SET maxmemory-clients 0", "OK")
	finish(modest, 100<<10)
}

func TestRunningOutOfDescriptorsRefusesOnlyNewClients(t *testing.T) {
	node := harness.NewProcess(t, "sh", "-c", `ulimit -n 128 && exec "$0" "$@"`, harness.Program("slotkv-node"), "--appendonly", "yes").Start().Ready()
	replica := harness.Node(t, "--replicaof", "127.0.0.1", fmt.Sprint(node.Port))
	replica.CatchUp(node)
	var clients []*wire
	for range 300 {
		clients = append(clients, dial(t, node))
	}
	contains(t, clients[299].rest(), "-ERR max number of clients reached")
	clients[0].send("SET k v\r\nSAVE\r\nBGREWRITEAOF\r\n").expect("+OK\r\n+OK\r\n+Background")
	node.AwaitInfo("aof_rewrite_in_progress", "0")
	node.ExpectInfo("aof_last_bgrewrite_status", "ok")
	replica.CatchUp(node)
	node.ExpectInfo("sync_full", "1")
	for _, w := range clients {
		harness.Must(t, w.Close())
	}
	node.AwaitInfo("connected_clients", "1")
	dial(t, node).send("GET k\r\n").expect(bulk("v"))
}

func TestAClientsTextStaysText(t *testing.T) {
	const forged = "x\r\n+FORGED\r\nlevel=FORGED"
	node := harness.Node(t, "--loglevel", "debug")
	for _, args := range [][]string{
		{forged, forged}, {"CLIENT", forged}, {"CLIENT", "SETNAME", forged}, {"CLIENT", "SETINFO", "LIB-NAME", forged},
		{"CLIENT", "SETINFO", forged, "x"}, {"CLIENT", "KILL", "TYPE", forged}, {"CONFIG", "SET", forged, "1"},
		{"CONFIG", "SET", "maxmemory-policy", forged}, {"HELLO", "3", forged}, {"AUTH", forged, forged},
		{"EXPIRE", "k", "1", forged}, {"EVAL", "return redis.error_reply(ARGV[1])", "0", forged},
		{"EVAL", "redis.log(redis.LOG_WARNING, ARGV[1]) return redis.status_reply(ARGV[1])", "0", forged},
		{"REPLCONF", "ip-address", forged}, {"REPLICAOF", forged, "x"},
	} {
		if got := dial(t, node).send(frame(args...) + "QUIT\r\n").rest(); strings.Count(got, "\n") != 2 {
			t.Errorf("%q got %q", args, got)
		}
	}
	for _, text := range []string{node.Do("CLIENT LIST"), node.Do("INFO everything"), node.Log()} {
		if strings.Contains(text, "\n+FORGED") || strings.Contains(text, "\nlevel=FORGED") {
			t.Errorf("a client has written a line of %q", text)
		}
	}
}
