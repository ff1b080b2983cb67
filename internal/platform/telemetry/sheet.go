package telemetry

import (
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// A Sheet takes the samples of one scrape. Names get the prefix slotkv_, and labels are names and values
// in turn. A value may be any text; of samples with the same labels the first counts.
type Sheet struct {
	out   chan<- prometheus.Metric
	descs map[string]*prometheus.Desc
	seen  map[string]bool
}

// A collector describes nothing beforehand, since what a process has to tell depends on its role.
type collector func(*Sheet)

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(out chan<- prometheus.Metric) {
	c(&Sheet{out: out, descs: map[string]*prometheus.Desc{}, seen: map[string]bool{}})
}

func (s *Sheet) add(name, help string, labels []string, sample func(*prometheus.Desc, []string) prometheus.Metric) {
	var names, values []string
	for pair := range slices.Chunk(labels, 2) {
		names, values = append(names, pair[0]), append(values, strings.ToValidUTF8(pair[1], "\uFFFD"))
	}
	series := name + "\xff" + strings.Join(values, "\xff")
	if s.seen[series] {
		return
	}
	s.seen[series] = true
	if s.descs[name] == nil {
		s.descs[name] = prometheus.NewDesc("slotkv_"+name, help, names, nil)
	}
	s.out <- sample(s.descs[name], values)
}

func (s *Sheet) number(kind prometheus.ValueType, name, help string, value float64, labels []string) {
	s.add(name, help, labels, func(desc *prometheus.Desc, values []string) prometheus.Metric {
		return prometheus.MustNewConstMetric(desc, kind, value, values...)
	})
}

// Counter adds a number that only rises.
func (s *Sheet) Counter(name, help string, value int64, labels ...string) {
	s.number(prometheus.CounterValue, name, help, float64(value), labels)
}

// Gauge adds a number.
func (s *Sheet) Gauge(name, help string, value float64, labels ...string) {
	s.number(prometheus.GaugeValue, name, help, value, labels)
}

// Flag adds a gauge that is 1 or 0.
func (s *Sheet) Flag(name, help string, set bool, labels ...string) {
	value := 0.0
	if set {
		value = 1
	}
	s.Gauge(name, help, value, labels...)
}

// Durations are counted in buckets whose bounds are powers of two of nanoseconds.
type Durations struct {
	Count int64
	Sum   time.Duration
	Below func(time.Duration) int64
}

// Histogram adds durations, in buckets that grow fourfold from about a microsecond to about four seconds.
func (s *Sheet) Histogram(name, help string, d Durations, labels ...string) {
	buckets := map[float64]uint64{}
	for bound := time.Duration(1 << 10); bound <= 1<<32; bound *= 4 {
		buckets[bound.Seconds()] = uint64(d.Below(bound))
	}
	s.add(name, help, labels, func(desc *prometheus.Desc, values []string) prometheus.Metric {
		return prometheus.MustNewConstHistogram(desc, uint64(d.Count), d.Sum.Seconds(), buckets, values...)
	})
}
