package config

import (
	"math"
	"strconv"
	"strings"
)

// maxPercentiles bounds latency-tracking-info-percentiles. More are refused.
const maxPercentiles = 100

// Observation are the options of metrics, the log's format, the logs of commands, the latency monitor, slow scripts and client-side caching.
type Observation struct {
	HTTPPort                             int
	Pprof                                bool
	LogJSON                              bool
	SlowlogSlowerThan                    int64 // microseconds
	SlowlogLength                        int64
	LargeRequest, LargeReply             int64 // bytes
	LargeRequestLength, LargeReplyLength int64
	LatencyThreshold                     int64 // milliseconds
	LatencyPercentiles                   []float64
	TrackedKeys                          int
	BusyThreshold                        int // milliseconds
}

func (c *Observation) observationOptions() table {
	return table{
		{"http-port", "0", atStart, integer(&c.HTTPPort, 0, math.MaxUint16),
			"The port for `/metrics`, `/healthz` and `/readyz`; 0 serves no HTTP."},
		{"pprof", "no", atStart, boolean(&c.Pprof),
			"Also serve Go's profiles on `http-port`, under `/debug/pprof/`."},
		{"log-format", "text", atStart, named(&c.LogJSON, []bool{false, true, false, false}, "text", "json", "logfmt", "legacy"),
			"Write the log as `key=value` text or as JSON. The other two names mean text."},
		{"slowlog-log-slower-than commandlog-execution-slower-than", "10000", anyTime, integer(&c.SlowlogSlowerThan, -1, math.MaxInt64),
			"The microseconds from which `SLOWLOG` keeps a command; -1 never does. Below 1000, every call is timed."},
		{"slowlog-max-len commandlog-slow-execution-max-len", "128", anyTime, integer(&c.SlowlogLength, 0, math.MaxInt64),
			"How many commands `SLOWLOG` keeps."},
		{"commandlog-request-larger-than", "1048576", anyTime, integer(&c.LargeRequest, -1, math.MaxInt64),
			"The bytes from which `COMMANDLOG` keeps a request as `large-request`; -1 never does. Up to 16384, every call is timed."},
		{"commandlog-large-request-max-len", "128", anyTime, integer(&c.LargeRequestLength, 0, math.MaxInt64),
			"How many of those it keeps."},
		{"commandlog-reply-larger-than", "1048576", anyTime, integer(&c.LargeReply, -1, math.MaxInt64),
			"The bytes of a reply from which `COMMANDLOG` keeps its command as `large-reply`; -1 never does. Up to 16384, every call is timed."},
		{"commandlog-large-reply-max-len", "128", anyTime, integer(&c.LargeReplyLength, 0, math.MaxInt64),
			"How many of those it keeps."},
		{"latency-monitor-threshold", "0", anyTime, integer(&c.LatencyThreshold, 0, math.MaxInt64),
			"The milliseconds from which `LATENCY` counts a command as a spike; 0 never does."},
		{"latency-tracking-info-percentiles", "50 99 99.9", anyTime, percentiles(&c.LatencyPercentiles),
			"The percentiles that `INFO latencystats` shows."},
		{"busy-reply-threshold lua-time-limit", "5000", anyTime, integer(&c.BusyThreshold, 0, math.MaxInt32),
			"The milliseconds after which a running script makes the node answer `BUSY`, and can be killed; 0 never does."},
		{"tracking-table-max-keys", "1000000", anyTime, integer(&c.TrackedKeys, 0, math.MaxInt),
			"How many keys are tracked for client-side caches, before some are invalidated; 0 is no limit."},
	}
}

func percentiles(field *[]float64) value {
	return value{
		accepts: "numbers from 0 to 100",
		list:    true,
		get: func() string {
			var words []string
			for _, percent := range *field {
				words = append(words, strconv.FormatFloat(percent, 'f', -1, 64))
			}
			return strings.Join(words, " ")
		},
		set: func(text string) error {
			var all []float64
			for word := range strings.FieldsSeq(text) {
				percent, err := strconv.ParseFloat(word, 64)
				switch {
				case err != nil || math.IsNaN(percent) || len(all) == maxPercentiles:
					return refusal("Invalid latency-tracking-info-percentiles parameters")
				case percent < 0 || percent > 100:
					return refusal("latency-tracking-info-percentiles parameters should sit between [0.0,100.0]")
				}
				all = append(all, percent)
			}
			*field = all
			return nil
		},
	}
}
