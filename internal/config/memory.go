package config

import (
	"math"
	"strings"
)

const (
	maxSamples = 64
	maxBulk    = 4<<30 - 1 // what a snapshot can hold in one string

	// Under "auto", clients may have half of maxmemory but at least leastClientMemory, or with no
	// maxmemory plainClientMemory.
	leastClientMemory = 256 << 20
	plainClientMemory = 2 << 30
)

// Memory holds the options that bound a node's memory.
type Memory struct {
	MaxMemory       int64
	EvictionPolicy  string
	EvictionSamples int
	LFULogFactor    int
	LFUDecayMinutes int
	ActiveDefrag    bool
	ClientMemory    ClientMemory
	MaxBulk         int
}

// ClientMemory is maxmemory-clients: automatic, a percentage of maxmemory, or a size.
type ClientMemory struct {
	Auto    bool
	Percent int64
	Bytes   int64
}

// ClientMemoryLimit returns what the buffers of all clients may take together, or 0 for no limit.
func (m *Memory) ClientMemoryLimit() int64 {
	switch limit := m.ClientMemory; {
	case limit.Auto && m.MaxMemory == 0:
		return plainClientMemory
	case limit.Auto:
		return max(m.MaxMemory/2, leastClientMemory)
	case limit.Percent > 0:
		return m.MaxMemory / 100 * limit.Percent
	default:
		return limit.Bytes
	}
}

func (m *Memory) memoryOptions() table {
	return table{
		{"maxmemory", "0", anyTime, memory(&m.MaxMemory, 0, math.MaxInt64),
			"The most memory for keys and values; 0 is no limit."},
		{"maxmemory-policy", "noeviction", anyTime, oneOf(&m.EvictionPolicy, "volatile-lru", "volatile-lfu", "volatile-random",
			"volatile-ttl", "allkeys-lru", "allkeys-lfu", "allkeys-random", "noeviction"),
			"Which keys are evicted at the limit. With none to evict, writes that need memory are refused."},
		{"maxmemory-samples", "5", anyTime, integer(&m.EvictionSamples, 1, maxSamples),
			"How many keys are looked at for each that is evicted."},
		{"lfu-log-factor", "10", anyTime, integer(&m.LFULogFactor, 0, math.MaxInt32),
			"The higher, the more uses it takes to raise a key's LFU count."},
		{"lfu-decay-time", "1", anyTime, integer(&m.LFUDecayMinutes, 0, math.MaxInt32),
			"A key's LFU count falls by one for so many idle minutes; 0 never lowers it."},
		{"activedefrag", "yes", anyTime, boolean(&m.ActiveDefrag),
			"Move data out of sparse pages in the background, and give the pages back to the system."},
		{"maxmemory-clients", "auto", anyTime, clientMemory(&m.ClientMemory),
			"Close the greediest clients when the buffers of all exceed this; 0 is no limit."},
		{"proto-max-bulk-len", "512mb", anyTime, memory(&m.MaxBulk, 1<<20, maxBulk),
			"The longest argument of a request, and the longest string that a command may build."},
	}
}

func clientMemory(field *ClientMemory) value {
	return value{
		accepts: "auto, a size, or a percentage of `maxmemory` such as 10%",
		get: func() string {
			switch {
			case field.Auto:
				return "auto"
			case field.Percent > 0:
				return formatInt(field.Percent) + "%"
			}
			return formatInt(field.Bytes)
		},
		set: func(text string) (err error) {
			parsed := ClientMemory{Auto: strings.EqualFold(text, "auto")}
			if number, isPercent := strings.CutSuffix(text, "%"); isPercent {
				err = integer(&parsed.Percent, 0, math.MaxInt64).set(number)
			} else if !parsed.Auto {
				err = memory(&parsed.Bytes, 0, math.MaxInt64).set(text)
			}
			switch {
			case err != nil:
				return refusal("argument must be a memory or percent value")
			case parsed.Percent > 100:
				return refusal("percentage argument must be less or equal to 100")
			}
			*field = parsed
			return nil
		},
	}
}
