package node

import (
	"fmt"
	"os"
	"runtime/metrics"
)

// memoryInfo counts as used what the arena has handed out, and the Go heap, which holds buffers and the backlog.
func (n *node) memoryInfo(s *sheet) {
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(heap)
	usage, overhead := n.Engine.Usage(), int64(heap[0].Value.Uint64())
	used := usage.Memory + overhead
	s.add("used_memory", used, "used_memory_human", human(used), "used_memory_dataset", usage.Memory-usage.CutMemory,
		"used_memory_overhead", overhead+usage.CutMemory)
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil {
		var size, resident int64
		_, _ = fmt.Sscan(string(statm), &size, &resident)
		resident *= int64(os.Getpagesize())
		s.add("used_memory_rss", resident, "used_memory_rss_human", human(resident),
			"mem_fragmentation_ratio", fmt.Sprintf("%.2f", float64(resident)/float64(used)))
	}
	s.add("maxmemory", 0, "maxmemory_human", human(0), "maxmemory_policy", "noeviction", "lazyfree_pending_objects", usage.PendingFrees)
}

func human(bytes int64) string {
	for i, unit := range "TGMK" {
		if size := int64(1) << (40 - 10*i); bytes >= size {
			return fmt.Sprintf("%.2f%c", float64(bytes)/float64(size), unit)
		}
	}
	return fmt.Sprintf("%dB", bytes)
}
