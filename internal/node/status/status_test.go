package status_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/node/status"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/test/looptest"
)

func collect(n *looptest.Node, role *status.Role) *status.Collector {
	return status.NewCollector(status.Sources{
		Engine: n.Engine, Config: n.Config, Clients: n.Clients, Access: n.Access, Shipper: n.Shipper, Store: n.Store,
		Replicas: n.Replicas, Role: func() status.Role { return *role }, RunID: replication.NewID(),
	})
}

func expectLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	have := strings.Split(strings.ReplaceAll(text, "\r", ""), "\n")
	for _, line := range lines {
		if !slices.Contains(have, line) {
			t.Errorf("no line %q in:\n%s", line, text)
		}
	}
}

func usual(_ string, usual bool) bool { return usual }

// serve starts HTTP at a free port, and returns a function that fetches a page while the loop takes turns.
func serve(t *testing.T, rig *looptest.Rig, n *looptest.Node, c *status.Collector) func(path string) string {
	var addr string
	rig.Until("a port is free", func() bool {
		probe, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		addr = probe.Addr().String()
		n.Config.HTTPPort = probe.Addr().(*net.TCPAddr).Port
		_ = probe.Close()
		stop, err := c.StartHTTP(t.Context(), n.Mailbox, n.Logger)
		if err == nil {
			t.Cleanup(stop)
		}
		return err == nil
	})
	return func(path string) string {
		page := make(chan string, 1)
		go func() {
			response, err := http.Get("http://" + addr + path)
			if err != nil {
				page <- err.Error()
				return
			}
			defer response.Body.Close()
			body, _ := io.ReadAll(response.Body)
			page <- response.Status + "\n" + string(body)
		}()
		rig.Until("the page comes", func() bool { return len(page) > 0 })
		return <-page
	}
}

func TestInfoMetricsAndReportsTellTheSame(t *testing.T) {
	rig := looptest.New(t)
	n := rig.Node("--maxmemory", "100mb").Start()
	n.Shipper.Lead(7)
	client := n.Dial()
	client.Expect("MSET a 1 b 2", "OK")
	client.Expect("GET c", "(nil)")
	collector := collect(n, &status.Role{Leading: true, Primary: true})
	end := n.Engine.Log.End()

	whole, withoutData := collector.Info(usual)
	expectLines(t, withoutData, "role:master", "keyspace_misses:1", "connected_clients:1", "total_reads_processed:2",
		"total_writes_processed:2", "total_net_repl_output_bytes:0", "maxmemory:104857600", fmt.Sprint("master_repl_offset:", end))
	expectLines(t, whole, "db0:keys=2,expires=0,avg_ttl=0,keys_with_volatile_items=0")

	expectLines(t, serve(t, rig, n, collector)("/metrics"),
		"slotkv_primary 1", "slotkv_keyspace_misses_total 1", "slotkv_clients 1", "slotkv_keys 2", fmt.Sprint("slotkv_log_offset_bytes ", end))

	var report topology.Report
	st := collector.Collect()
	st.Describe(&report)
	if report.Keys != 2 || report.MaxMemory != 100<<20 {
		t.Errorf("the report is %+v", report)
	}

	collector.Reset()
	whole, _ = collector.Info(usual)
	expectLines(t, whole, "keyspace_misses:0", "total_connections_received:0", "connected_clients:1")
}

func TestAMemberWithoutARoleIsAReplicaThatIsNotReady(t *testing.T) {
	rig := looptest.New(t)
	n := rig.Node().Start()
	collector := collect(n, &status.Role{Member: true, Sharded: true, Unready: errors.New("it is not in sync")})
	text, _ := collector.Info(usual)
	expectLines(t, text, "role:slave", "master_host:?", "master_link_status:down", "master_last_io_seconds_ago:-1", "cluster_enabled:1")

	get := serve(t, rig, n, collector)
	expectLines(t, get("/healthz"), "200 OK")
	if page := get("/readyz"); !strings.HasPrefix(page, "503") || !strings.Contains(page, "it is not in sync") {
		t.Errorf("/readyz gave %q", page)
	}
}

func TestInfoHasOnlyTheSectionsThatAreWanted(t *testing.T) {
	collector := collect(looptest.New(t).Node().Start(), &status.Role{Primary: true})
	text, withoutData := collector.Info(func(name string, _ bool) bool { return name == "cluster" || name == "errorstats" })
	if text != "# Errorstats\r\n\r\n# Cluster\r\ncluster_enabled:0\r\n" || withoutData != text {
		t.Errorf("got %q and %q", text, withoutData)
	}
}
