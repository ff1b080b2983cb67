// Package monitoring_test tests what real nodes and sentinels serve over HTTP.
package monitoring_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/platform/telemetry"
	"github.com/slotkv/slotkv/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.Main(m)) }

// get returns the status and body of a response, or 0 and the error.
func get(url string) (int, string) {
	response, err := (&http.Client{Timeout: harness.Patience}).Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // a short one fails the test
	return response.StatusCode, string(body)
}

func site(p *harness.Process) string {
	return "http://127.0.0.1:" + p.Command[slices.Index(p.Command, "--http-port")+1]
}

func httpPort(t *testing.T, options ...string) []string {
	return append(options, "--http-port", strconv.Itoa(harness.Port(t)))
}

func awaitPage(t *testing.T, p *harness.Process, path string, status int, text string) {
	t.Helper()
	harness.Await(t, fmt.Sprintf("%s of %s answers %d with %q", path, p.Addr(), status, text), func() bool {
		got, body := get(site(p) + path)
		return got == status && strings.Contains(body, text)
	})
}

// metric returns the value of a series, or -1.
func metric(p *harness.Process, series string) float64 {
	_, body := get(site(p) + "/metrics")
	value := -1.0
	if _, rest, found := strings.Cut(body, "\nslotkv_"+series+" "); found {
		_, _ = fmt.Sscan(rest, &value)
	}
	return value
}

func awaitMetric(t *testing.T, p *harness.Process, series string, want float64) {
	t.Helper()
	harness.Await(t, fmt.Sprint(series, " of ", p.Addr(), " is ", want), func() bool { return metric(p, series) == want })
}

// watchedCluster returns shards of two nodes each, with every process serving HTTP.
func watchedCluster(t *testing.T, shards int) *harness.Cluster {
	c := harness.NewCluster(t, harness.Shape{Sentinels: 3, Shards: shards, Replicas: 1})
	for _, p := range slices.Concat(c.Nodes, c.Sentinels) {
		p.Kill()
		p.Command = httpPort(t, p.Command...)
		p.Start()
	}
	c.Settle()
	return c
}

func TestNodeTellsWhatItHasDone(t *testing.T) {
	node := harness.Node(t, httpPort(t, "--appendonly", "yes", "--appendfsync", "always", "--log-format", "json")...)
	for _, command := range []string{"SET k v", "GET k", "GET k", "GET none", "LLEN k"} {
		node.Do("%s", command)
	}
	for series, want := range map[string]float64{
		`commands_total{command="get"}`: 3, `command_duration_seconds_count{command="get"}`: 3, "keyspace_misses_total": 1,
		`errors_total{code="WRONGTYPE"}`: 1, "keys": 1, "primary": 1, "aof_enabled": 1, "gate_held_clients": 0,
	} {
		awaitMetric(t, node, series, want)
	}
	harness.Await(t, "a write has waited for the disk", func() bool { return node.Do("INCR n") != "" && metric(node, "gate_wait_seconds_count") > 0 })
	awaitPage(t, node, "/healthz", http.StatusOK, "ok")
	awaitPage(t, node, "/readyz", http.StatusOK, "ok")
	awaitPage(t, node, "/debug/pprof/heap", http.StatusNotFound, "")
	for line := range strings.Lines(node.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("the log has the line %q", line)
		}
	}
}

func TestBusyNodeIsScrapedAndUnhealthy(t *testing.T) {
	node := harness.Node(t, httpPort(t, "--busy-down-after", "1", "--busy-reply-threshold", "600000", "--pprof", "yes")...)
	node.Do("SET k v")
	awaitMetric(t, node, "keys", 1)
	go node.Client.Eval(t.Context(), "while true do end", nil)
	awaitPage(t, node, "/healthz", http.StatusServiceUnavailable, "its loop has been busy")
	if keys, age := metric(node, "keys"), metric(node, "status_age_seconds"); keys != 1 || age < 1 {
		t.Errorf("a busy node tells of %v keys, %v seconds ago", keys, age)
	}
	awaitPage(t, node, "/debug/pprof/goroutine?debug=1", http.StatusOK, "(*node).takeTurns")
	awaitPage(t, node, "/debug/pprof/profile?seconds=1", http.StatusOK, "\x1f\x8b")
	awaitPage(t, node, "/debug/pprof/profile?seconds=601", http.StatusBadRequest, "between 1 and 600")
	awaitPage(t, node, "/debug/pprof/cmdline", http.StatusNotFound, "")
}

func TestReplicaWithoutItsPrimaryIsNotReady(t *testing.T) {
	primary := harness.Node(t, httpPort(t)...)
	replica := harness.Node(t, httpPort(t, "--replicaof", "127.0.0.1", strconv.Itoa(primary.Port))...)
	awaitPage(t, replica, "/readyz", http.StatusOK, "ok")
	awaitMetric(t, primary, `replica_lag_bytes{replica="`+replica.Addr()+`"}`, 0)
	primary.Kill()
	awaitPage(t, replica, "/readyz", http.StatusServiceUnavailable, "not following a primary")
	awaitPage(t, replica, "/healthz", http.StatusOK, "ok")
}

func TestSentinelsTellOfTheCluster(t *testing.T) {
	c := watchedCluster(t, 1)
	all := slices.Concat(c.Nodes, c.Sentinels)
	for _, p := range all {
		awaitPage(t, p, "/readyz", http.StatusOK, "ok")
	}
	listsAll := func(s *harness.Process) bool {
		var targets []telemetry.Target
		_, body := get(site(s) + "/targets")
		return json.Unmarshal([]byte(body), &targets) == nil && len(targets) == len(all) && !slices.ContainsFunc(targets, func(to telemetry.Target) bool {
			return "http://"+to.Addrs[0] != site(harness.At(all, to.Labels["instance"]))
		})
	}
	for _, s := range c.Sentinels {
		harness.Await(t, "a sentinel lists every process", func() bool { return listsAll(s) })
	}

	s := c.Sentinels[0]
	awaitMetric(t, s, `shard_in_sync{shard="1"}`, 2)
	primary, _ := c.Shard("")
	before := metric(s, "failovers_total")
	primary.Kill()
	awaitMetric(t, s, `node_up{node="`+primary.Addr()+`",shard="1"}`, 0)
	awaitMetric(t, s, `shard_in_sync{shard="1"}`, 1)
	if after := metric(s, "failovers_total"); after <= before || !listsAll(s) {
		t.Errorf("after a failover the count has gone from %v to %v, and all are listed: %v", before, after, listsAll(s))
	}
	c.Sentinels[1].Kill()
	c.Sentinels[2].Kill()
	awaitPage(t, s, "/readyz", http.StatusServiceUnavailable, "no leader")
}
