package compat

import (
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// scrape fails unless the exporter reads a server without complaint, and has a line for each pattern.
func scrape(t *testing.T, server string, options []string, patterns ...string) {
	t.Helper()
	addr := freeAddr()
	options = append(options, "--redis.addr", server, "--web.listen-address", addr)
	exporter := startFor(t, exec.Command("prometheus-redis-exporter", options...))
	var metrics []byte
	must(t, retry(func() error {
		response, err := http.Get("http://" + addr + "/metrics")
		if err != nil {
			return err
		}
		defer response.Body.Close()
		metrics, err = io.ReadAll(response.Body)
		return err
	}))
	for _, pattern := range append(patterns, `redis_up 1`, `redis_exporter_last_scrape_error{err=""} 0`) {
		if !regexp.MustCompile(`(?m)^` + pattern + `$`).Match(metrics) {
			t.Errorf("no metric matches %s", pattern)
		}
	}
	exporter.kill()
	for line := range strings.Lines(exporter.printed()) {
		// Valkey's sentinel has no LATENCY either.
		excused := slices.Contains(sentinel.sentinels, server) && strings.Contains(line, "cmd LATENCY")
		if strings.Contains(line, "level=error") && !excused {
			t.Errorf("the exporter has logged %s", line)
		}
	}
	if t.Failed() {
		t.Logf("%s", regexp.MustCompile(`(?m)^(#|go_|process_).*\n`).ReplaceAll(metrics, nil))
	}
}

func TestExporterReadsANode(t *testing.T) {
	inParallel(t, everyMode, func(t *testing.T, d *deployment) {
		const key, positive = "exported", ` [1-9].*`
		must(t, d.client(t).SAdd(t.Context(), key, "a", "b", "c").Err())
		patterns := []string{
			`redis_instance_info{.*role="master".*} 1`,
			`redis_key_size{db="db0",key="exported"} 3`,
			`redis_db_keys{db="db0"}` + positive,
			`redis_commands_total{cmd="sadd"}` + positive,
			`redis_connected_clients` + positive,
			`redis_memory_used_bytes` + positive,
			`redis_config_maxclients` + positive,
			`redis_aof_enabled 1`,
			`redis_slowlog_length \d+`,
		}
		if d != standalone {
			patterns = append(patterns, `redis_connected_slave_offset_bytes{.*slave_state="online"}`+positive)
		}
		if d == sharded {
			patterns = append(patterns, `redis_cluster_state 1`, `redis_cluster_slots_ok 16384`)
		}
		scrape(t, d.primary(t, key), []string{"--check-single-keys", key}, patterns...)
	})
}

func TestExporterReadsASentinel(t *testing.T) {
	t.Parallel()
	scrape(t, sentinel.sentinels[0], nil, `redis_sentinel_masters 1`, `redis_sentinel_master_status{.*master_status="ok"} 1`,
		`redis_sentinel_master_ok_slaves{.*} 2`, `redis_sentinel_master_ok_sentinels{.*} 3`)
}
