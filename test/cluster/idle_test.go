package cluster_test

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

// BenchmarkSixtyIdleNodes reports the share of a core that each node of an idle cluster takes.
func BenchmarkSixtyIdleNodes(b *testing.B) {
	const rest = 20 * time.Second
	c := harness.NewCluster(b, harness.Shape{Sentinels: 3, Shards: 30, Replicas: 1})
	used := func() (seconds []float64) {
		for _, node := range c.Nodes {
			var sum float64
			for _, field := range []string{"used_cpu_user", "used_cpu_sys"} {
				part, err := strconv.ParseFloat(node.Info(field), 64)
				harness.Must(b, err)
				sum += part
			}
			seconds = append(seconds, sum)
		}
		return seconds
	}
	for b.Loop() {
		before := used()
		time.Sleep(rest)
		shares := used()
		for i := range shares {
			shares[i] = 100 * (shares[i] - before[i]) / rest.Seconds()
		}
		slices.Sort(shares)
		b.ReportMetric(shares[len(shares)/2], "median-%cpu")
		b.ReportMetric(shares[len(shares)-1], "max-%cpu")
	}
}
