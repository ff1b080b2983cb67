//go:build prometheus

package monitoring_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/disaster"
	"github.com/slotkv/slotkv/test/harness"
)

const deployed = "../../deploy/monitoring/"

func read(t *testing.T, name string) string {
	text, err := os.ReadFile(deployed + name)
	harness.Must(t, err)
	return string(text)
}

func promtool(t *testing.T, input string, args ...string) {
	t.Helper()
	cmd := exec.Command("promtool", args...)
	cmd.Stdin = strings.NewReader(input)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("promtool %v: %v\n%s", args, err, out)
	}
}

type prometheus struct {
	t    *testing.T
	site string
}

// startPrometheus runs the deployed files, with the cluster's addresses and with every wait cut to a second.
func startPrometheus(t *testing.T, c *harness.Cluster, archiver string) prometheus {
	dir, addr := t.TempDir(), fmt.Sprint("127.0.0.1:", harness.Port(t))
	config, waits := read(t, "prometheus.yml"), regexp.MustCompile(`(interval|for): \d+[sm]`)
	config = strings.Replace(config, "/tmp/slotkv-password", filepath.Join(dir, "password"), 1)
	config = strings.Replace(config, "archiver:9121", archiver, 1)
	for i, s := range c.Sentinels {
		config = strings.ReplaceAll(config, fmt.Sprintf("http://sentinel%d:9121", i+1), site(s))
	}
	if strings.Count(config, "http://") != strings.Count(config, "http://127.0.0.1:") {
		t.Fatalf("the configuration names other hosts than the sentinels:\n%s", config)
	}
	for name, text := range map[string]string{"prometheus.yml": config, "alerts.yml": read(t, "alerts.yml"), "password": ""} {
		harness.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(waits.ReplaceAllString(text, "$1: 1s")), 0o600))
	}
	cmd := exec.Command("prometheus", "--config.file", dir+"/prometheus.yml", "--storage.tsdb.path", dir+"/data",
		"--web.listen-address", addr, "--log.level", "warn")
	cmd.Stderr = t.Output()
	harness.Must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return prometheus{t, "http://" + addr}
}

// await waits until a query has a result that is a number.
func (p prometheus) await(query string) {
	p.t.Helper()
	harness.Await(p.t, "there is data for "+query, func() bool {
		var answer struct {
			Data struct{ Result []struct{ Value []any } }
		}
		_, body := get(p.site + "/api/v1/query?query=" + url.QueryEscape(query))
		return json.Unmarshal([]byte(body), &answer) == nil &&
			slices.ContainsFunc(answer.Data.Result, func(r struct{ Value []any }) bool { return r.Value[1] != "NaN" })
	})
}

func dashboardQueries(t *testing.T) (queries []string) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	harness.Must(t, json.Unmarshal([]byte(read(t, "dashboard.json")), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, strings.NewReplacer("$cluster", ".*", "$__rate_interval", "1m").Replace(target.Expr))
		}
	}
	return queries
}

func TestPrometheusWatchesACluster(t *testing.T) {
	promtool(t, "", "check", "config", deployed+"prometheus.yml") // and the rules that it names
	c := watchedCluster(t, 2)
	archiverAddr := fmt.Sprint("127.0.0.1:", harness.Port(t))
	archiver := disaster.StartArchiver(t, c, t.TempDir()+" --http "+archiverAddr)
	p, all := startPrometheus(t, c, archiverAddr), slices.Concat(c.Nodes, c.Sentinels)
	p.await(fmt.Sprint(`sum(up{job="slotkv"}) == `, len(all), ` and count(up) == `, len(all)+1))

	harness.Fill(t, c.Client(), "k", 20)
	p.await(`slotkv_commands_total{command="xadd"}`)
	harness.Fill(t, c.Client(), "k", 20)
	for _, process := range all {
		_, metrics := get(site(process) + "/metrics")
		promtool(t, metrics, "check", "metrics")
	}
	_, metrics := get("http://" + archiverAddr + "/metrics")
	promtool(t, metrics, "check", "metrics")
	queries := dashboardQueries(t)
	inRules := regexp.MustCompile(`slotkv_\w+`).FindAllString(read(t, "alerts.yml"), -1)
	for _, query := range append(queries, inRules...) {
		p.await(query)
	}
	t.Logf("the dashboard's %d queries return data", len(queries))
	p.await(`absent(ALERTS{alertstate="firing"})`)

	primary, replicas := c.Shard("")
	primary.Kill()
	p.await(`ALERTS{alertstate="firing", alertname="SlotkvNodeDown", node="` + primary.Addr() + `"}`)
	p.await(`ALERTS{alertstate="firing", alertname="SlotkvShardHasOneCopy"}`)
	replicas[0].Kill()
	p.await(`slotkv_archive_age_seconds > 3`)
	archiver.Kill()
	p.await(`ALERTS{alertstate="firing", alertname="SlotkvArchiverGone"}`)
	c.Sentinels[0].Kill()
	p.await(`ALERTS{alertstate="firing", alertname="SlotkvShardDown"}`)
	p.await(`ALERTS{alertstate="firing", alertname="SlotkvSentinelDown"}`)
	c.Sentinels[1].Kill()
	p.await(`ALERTS{alertstate="firing", alertname="SlotkvNoLeader"}`)
}
