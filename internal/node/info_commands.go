package node

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

func (n *node) commandsInfo(s *sheet) {
	for _, c := range n.Engine.CommandStats() {
		s.add("cmdstat_"+c.Name, fmt.Sprintf("calls=%d,usec=%d,usec_per_call=%.2f,rejected_calls=%d,failed_calls=%d",
			c.Calls, c.Spent.Microseconds(), micros(c.Spent)/float64(max(c.Calls, 1)), c.Rejected, c.Failed))
	}
}

func (n *node) errorsInfo(s *sheet) {
	counts := n.Engine.ErrorStats()
	for _, code := range slices.Sorted(maps.Keys(counts)) {
		s.add("errorstat_"+code, fmt.Sprint("count=", counts[code]))
	}
}

func (n *node) latencyInfo(s *sheet) {
	for _, c := range n.Engine.CommandStats() {
		var fields []string
		for _, percent := range n.Config.LatencyPercentiles {
			fields = append(fields, fmt.Sprintf("p%g=%.3f", percent, micros(c.Latency.Percentile(percent))))
		}
		if c.Calls > 0 && fields != nil {
			s.add("latency_percentiles_usec_"+c.Name, strings.Join(fields, ","))
		}
	}
}
