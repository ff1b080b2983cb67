package node_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/test/harness"
)

func TestTheCommandLogKeepsLargeRequestsAndReplies(t *testing.T) {
	node := harness.Node(t)
	harness.Must(t, node.Client.Set(t.Context(), "big", strings.Repeat("x", 1<<20), 0).Err())
	harness.Must(t, node.Client.Get(t.Context(), "big").Err())
	w := dial(t, node)
	const head, tail = `^\[\[\(integer\) 0, \(integer\) \d{10}, \(integer\) `, `, "127.0.0.1:\d+", ""\]\]$`
	matches(t, w.do("COMMANDLOG GET -1 large-request").String(), head+`1048610, \["set", "big", "x{128}\.\.\. \(1048448 more bytes\)"\]`+tail)
	matches(t, w.do("COMMANDLOG GET -1 large-reply").String(), head+`1048588, \["get", "big"\]`+tail)

	w.want("CONFIG SET commandlog-request-larger-than 0 commandlog-execution-slower-than 0", "OK")
	w.do("AUTH nobody sesame")
	for _, kind := range []string{"slow", "large-request"} {
		if log := w.do("COMMANDLOG GET -1 %s", kind).String(); strings.Contains(log, "sesame") || !strings.Contains(log, "(redacted)") {
			t.Errorf("the %s log has %s", kind, log)
		}
	}
	w.want("CONFIG SET slowlog-log-slower-than -1", "OK").want("SLOWLOG GET -1", w.do("COMMANDLOG GET -1 slow").String())
}

func TestASessionOfHotKeys(t *testing.T) {
	node := harness.Node(t)
	w := dial(t, node).want("HOTKEYS GET", "(nil)").want("HOTKEYS STOP", "(nil)")
	for options := range strings.SplitSeq("; METRICS 0; METRICS 2 CPU; METRICS 2 CPU CPU; METRICS 1 X; METRICS 1 CPU COUNT 65; METRICS 1 CPU COUNT; "+
		"METRICS 1 CPU DURATION -1; METRICS 1 CPU SAMPLE 0; METRICS 1 CPU SLOTS 1 0; METRICS 1 CPU X 1", "; ") {
		matches(t, w.do("HOTKEYS START %s", options).String(), `^\(error\) ERR `)
	}
	for _, protocol := range []int{2, 3} {
		client := node.Connect(protocol)
		both := []redis.HotKeysMetric{redis.HotKeysMetricCPU, redis.HotKeysMetricNET}
		harness.Must(t, client.HotKeysStart(t.Context(), &redis.HotKeysStartArgs{Metrics: both, Count: 2}).Err())
		matches(t, w.do("HOTKEYS START METRICS 1 CPU").String(), "already in progress")
		matches(t, w.do("HOTKEYS RESET").String(), "stop tracking first")
		for range 1000 {
			w.request("GET a")
		}
		for range 1000 {
			w.next()
		}
		w.do("GET c")
		w.do("MGET b a")
		w.do("GET b")
		w.do("SLOTKV.LOAD")
		w.want("HOTKEYS STOP", "OK").do("GET a")
		got, err := client.HotKeysGet(t.Context()).Result()
		harness.Must(t, err)
		if got.TrackingActive || len(got.ByCPUTime) != 2 || got.TotalNetBytes < 25_000 || got.CollectionStartTime.IsZero() ||
			fmt.Sprint(got.SelectedSlots, got.ByNetBytes) != "[[0 16383]] [{a 25021} {b 46}]" {
			t.Errorf("RESP%d: got %+v", protocol, got)
		}
	}
	w.want("HOTKEYS RESET", "OK").want("HOTKEYS GET", "(nil)").want("HOTKEYS START METRICS 1 CPU DURATION 1", "OK")
	harness.Await(t, "the session ends", func() bool {
		got := node.Client.HotKeysGet(t.Context()).Val()
		return !got.TrackingActive && got.CollectionDuration.Seconds() == 1 && got.ByNetBytes == nil
	})
}

func TestAUserLearnsOnlyTheNamesOfKeysThatItMayRead(t *testing.T) {
	node := harness.Node(t, "--slowlog-log-slower-than", "0")
	w := dial(t, node).want("ACL SETUSER app on nopass +@all ~*:app %W~secret", "OK").want("HOTKEYS START METRICS 1 NET", "OK")
	looksAllowed := strings.Repeat("x", 1020) + ":app:secret"
	for _, key := range []string{"own:app", "secret", looksAllowed} {
		w.want("SET "+key+" v", "OK")
	}
	w.do("SPUBLISH channel:app x")
	names := func() (hot, big, slow int) {
		var report topology.LoadReport
		harness.Must(t, json.Unmarshal([]byte(w.do("SLOTKV.LOAD").Text), &report))
		return len(report.HotKeys), len(report.BigKeys), len(report.Slow)
	}
	harness.Await(t, "the default user sees all", func() bool {
		hot, big, slow := names()
		return hot == 4 && big == 3 && slow > 0
	})
	w.want("AUTH app x", "OK")
	if hot, big, slow := names(); hot != 1 || big != 1 || slow != 0 {
		t.Errorf("the user sees %d hot keys, %d big ones and %d slow commands", hot, big, slow)
	}
	matches(t, w.do("HOTKEYS GET").String(), `"by-net-bytes", \["own:app", \(integer\) \d+\]\]\]$`)
	w.want("ACL SETUSER app -@dangerous", "OK")
	for _, command := range []string{"SLOTKV.LOAD", "HOTKEYS GET", "COMMANDLOG GET 1 slow"} {
		matches(t, w.do("%s", command).String(), "NOPERM")
	}
}
