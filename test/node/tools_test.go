package node_test

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

func matches(t *testing.T, text, pattern string) {
	t.Helper()
	if !regexp.MustCompile(pattern).MatchString(text) {
		t.Fatalf("%.2000q does not match %s", text, pattern)
	}
}

func invalidation(key string) string { return `(push) ["invalidate", [` + strconv.Quote(key) + `]]` }

const forgetAll = `(push) ["invalidate", (null)]`

// caching returns a connection in RESP3 that has tracking on.
func caching(t *testing.T, node *harness.Process, options string) *wire {
	t.Helper()
	w := dial(t, node)
	w.do("HELLO 3")
	return w.want("CLIENT TRACKING ON "+options, "OK")
}

func TestInvalidationsFollowTheReplyEvenIfThatIsDropped(t *testing.T) {
	node := harness.Node(t)
	w := caching(t, node, "").want("GET k", "(null)")
	w.want("MULTI", "OK").want("SET k v", "QUEUED").want("GET k", "QUEUED").want("EXEC", `[OK, "v"]`, invalidation("k"))
	w.want("CLIENT REPLY SKIP").want("DEL k", invalidation("k")).want("PING", "PONG")
}

func TestARedirectThatHasEndedIsReported(t *testing.T) {
	node := harness.Node(t)
	id := dial(t, node).do("CLIENT ID").Text
	w := caching(t, node, "REDIRECT "+id).want("GET k", "(null)")
	node.Expect("CLIENT KILL ID "+id, "1")
	node.Expect("SET k v", "OK")
	w.want("", `(push) ["tracking-redir-broken", (integer) `+id+`]`)
	w.want("CLIENT TRACKINGINFO", `(map) ["flags", (set) ["on", "broken_redirect"], "redirect", (integer) `+id+`, "prefixes", []]`)
	contains(t, w.do("CLIENT INFO").Text, " flags=tR ", " redir="+id+" ", " cmd=client|info ")
}

func TestAReplicaInvalidatesForItsLogAndForAFullResync(t *testing.T) {
	primary := harness.Node(t)
	replica := harness.Node(t, replicaOf(primary)...)
	replica.CatchUp(primary)
	w := caching(t, replica, "").want("MGET a b", "[(null), (null)]")
	primary.Expect("SET a 1", "OK")
	w.want("", invalidation("a"))
	replica.Expect(fmt.Sprint("REPLICAOF 127.0.0.1 ", harness.Node(t).Port), "OK")
	w.want("", forgetAll)
}

func TestMonitor(t *testing.T) {
	primary := harness.Node(t)
	replica := harness.Node(t, replicaOf(primary)...)
	replica.CatchUp(primary)
	monitor, copied, w := dial(t, primary).want("MONITOR", "OK"), dial(t, replica).want("MONITOR", "OK"), dial(t, primary)
	for _, command := range []string{`SET "a\"b" "\x00\r\n\xff"`, "NOSUCH", "CONFIG GET port", "SELECT 2", "MULTI", "INCR n", "EXEC", "EVAL redis.call(ARGV[1]) 0 TIME"} {
		w.do("%s", command)
	}
	for _, want := range [][2]string{{"0", `"SET" "a\"b" "\x00\r\n\xff"`}, {"0", `"SELECT" "2"`}, {"2", `"MULTI"`}, {"2", `"INCR" "n"`}, {"2", `"EXEC"`}} {
		matches(t, monitor.next().Text, `^\d{10}\.\d{6} `+regexp.QuoteMeta(fmt.Sprintf("[%s %s] %s", want[0], w.LocalAddr(), want[1]))+"$")
	}
	contains(t, monitor.next().Text, `"EVAL"`)
	contains(t, monitor.next().Text, ` [2 lua] "TIME"`)
	for line := ""; !strings.HasSuffix(line, primary.Addr()+`] "INCR" "n"`); {
		line = copied.next().Text
	}
	contains(t, w.do("CLIENT LIST FLAGS O").Text, "addr="+monitor.LocalAddr().String())
	monitor.want("RESET", "RESET")
	w.want("PING", "PONG")
	monitor.want("PING", "PONG")
}

func TestTheSlowLogAndTheLatencyMonitor(t *testing.T) {
	node := harness.Node(t, "--slowlog-log-slower-than", "0", "--slowlog-max-len", "3")
	w := dial(t, node).want("CLIENT SETNAME slow", "OK")
	w.want("DEL "+strings.Repeat("k", 130)+strings.Repeat(" x", 40), "(integer) 0")
	matches(t, w.do("SLOWLOG GET 1").String(), `^\[\[\(integer\) \d+, \(integer\) \d{10}, \(integer\) \d+, `+
		`\["DEL", "k{128}\.\.\. \(2 more bytes\)"(, "x"){29}, "\.\.\. \(11 more arguments\)"\], "`+w.LocalAddr().String()+`", "slow"\]\]$`)
	w.want("SLOWLOG LEN", "(integer) 3").want("CONFIG SET slowlog-log-slower-than -1 latency-monitor-threshold 1", "OK").want("SLOWLOG RESET", "OK")

	w.want("SETRANGE a 2000 x", "(integer) 2001").want("SETRANGE b 2000 y", "(integer) 2001")
	harness.Await(t, "a command takes a millisecond", func() bool {
		return w.want("LCS a b LEN", "(integer) 2000").do("LATENCY HISTORY command").String() != "[]"
	})
	matches(t, w.do("LATENCY LATEST").String(), `\["command", \(integer\) \d{10}, \(integer\) [1-9]\d*, \(integer\) [1-9]\d*\]`)
	contains(t, w.do("LATENCY GRAPH command").Text, " ms ####")
	contains(t, w.do("LATENCY DOCTOR").Text, "command: ")
	w.want("CONFIG SET latency-monitor-threshold 0", "OK").want("LATENCY RESET command nosuch", "(integer) 1").want("SLOWLOG LEN", "(integer) 0")
}

func TestStatisticsOfCommands(t *testing.T) {
	node := harness.Node(t)
	const calls = 5000
	w := dial(t, node).send(strings.Repeat("SET k v\r\n", calls)).expect(strings.Repeat("+OK\r\n", calls))
	w.do("SET k")
	w.do("SET k v NOSUCH")
	matches(t, w.do("INFO commandstats").Text, `\ncmdstat_set:calls=5001,usec=\d+,usec_per_call=\d+\.\d\d,rejected_calls=1,failed_calls=1\r\n`)
	matches(t, w.do("INFO all").Text, `\nlatency_percentiles_usec_set:p50=[\d.]+,p99=[\d.]+,p99\.9=[\d.]+\r\n`)
	matches(t, w.do("LATENCY HISTOGRAM SET").String(), `^\["set", \["calls", \(integer\) 5001, "histogram_usec", \[.*\(integer\) 5001\]\]\]$`)
	if info := w.do("INFO").Text; strings.Contains(info, "cmdstat_") || !strings.Contains(info, "\nerrorstat_ERR:count=") {
		t.Errorf("got %q", info)
	}
	w.want("CONFIG RESETSTAT", "OK").want("LATENCY HISTOGRAM set", "[]")
}

func TestClientNoTouch(t *testing.T) {
	node := harness.Node(t)
	node.Expect("SET k v", "OK")
	harness.Must(t, node.Client.Do(t.Context(), "RESTORE", "k", 0, node.Do("DUMP k"), "REPLACE", "IDLETIME", 1000).Err())
	w := dial(t, node).want("CLIENT NO-TOUCH ON", "OK")
	matches(t, w.want("GET k", `"v"`).do("OBJECT IDLETIME k").Text, `^1\d\d\d$`)
	matches(t, w.want("TOUCH k", "(integer) 1").do("OBJECT IDLETIME k").Text, `^\d\d?$`)
}

func TestWhatIsLackingIsRefusedClearly(t *testing.T) {
	w := dial(t, harness.Node(t)).want("MODULE LIST", `[["name", "bf", "ver", (integer) 20600, "path", "", "args", []]]`)
	contains(t, w.do("MODULE LOAD a.so").Text, "slotkv has no modules")
	contains(t, w.do("DEBUG SLEEP 0").Text, "ERR DEBUG command not allowed")
	contains(t, w.do("LOLWUT").Text, "slotkv ver. ")
}

func TestSyncSendsASizedSnapshotAndThenTheLog(t *testing.T) {
	node := harness.Node(t)
	harness.Fill(t, node.Client, "k", 300)
	for _, request := range []string{"SYNC", "PSYNC ? -1"} {
		w := dial(t, node).request(request)
		header := ""
		for !strings.HasPrefix(header, "$") {
			line, err := w.in.ReadString('\n')
			harness.Must(t, err)
			header = strings.TrimSpace(line)
			if request == "SYNC" && strings.HasPrefix(header, "+") {
				t.Fatalf("SYNC got the status %q", header)
			}
		}
		size, err := strconv.Atoi(header[1:])
		harness.Must(t, err)
		file := make([]byte, size)
		_, err = io.ReadFull(w.in, file)
		harness.Must(t, err)
		loader := harness.NewProcess(t, node.Command...)
		writeFile(t, filepath.Join(loader.Dir, "dump.rdb"), string(file))
		harness.Same(t, harness.Contents(t, loader.Start().Ready()), harness.Contents(t, node))
		node.Expect("SET after cut", "OK")
		for record := ""; !strings.EqualFold(record, `["SET", "after", "cut"]`); {
			record = w.next().String()
		}
	}
}
