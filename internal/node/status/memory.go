package status

import (
	"fmt"
	"os"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/platform/goheap"
)

// Overhead returns what memory the node takes besides the data.
func (c *Collector) Overhead() (o engine.Overhead) {
	o.Clients, o.Peers = c.from.Clients.Memory()
	o.Backlog = int64(c.from.Replicas.Backlog.Size())
	_, o.Runtime = goheap.Usage()
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil {
		var size int64
		_, _ = fmt.Sscan(string(statm), &size, &o.Resident)
		o.Resident *= int64(os.Getpagesize())
	}
	return o
}

// memoryInfo counts as used what the arena has handed out, so that used_memory compares with maxmemory.
func (in *info) memoryInfo(s *Sheet) {
	m := in.from.Engine.Memory()
	used := m.Data + m.Copies
	size := func(name string, bytes int64) { s.Add(name, bytes, name+"_human", human(bytes)) }
	ratio := func(part, whole int64) string { return fmt.Sprintf("%.2f", float64(part)/float64(max(whole, 1))) }
	size("used_memory", used)
	size("used_memory_rss", m.Resident)
	size("used_memory_peak", m.Peak)
	s.Add("used_memory_peak_perc", ratio(100*used, m.Peak)+"%", "used_memory_dataset", m.Data, "used_memory_overhead", m.Copies)
	size("used_memory_runtime", m.Runtime)
	size("maxmemory", in.from.Config.MaxMemory)
	s.Add("maxmemory_policy", in.from.Config.EvictionPolicy, "maxmemory_clients", in.from.Config.ClientMemoryLimit(),
		"allocator_allocated", used, "allocator_resident", used+m.Idle, "allocator_frag_bytes", m.Surplus,
		"allocator_frag_ratio", ratio(used+m.Surplus, used), "mem_fragmentation_ratio", ratio(m.Resident, used+m.Runtime),
		"mem_fragmentation_bytes", m.Resident-used-m.Runtime, "mem_not_counted_for_evict", m.Copies,
		"mem_replication_backlog", m.Backlog, "mem_clients_slaves", m.Peers, "mem_clients_normal", m.Clients, "mem_allocator", "arena",
		"active_defrag_running", m.Compacting, "lazyfree_pending_objects", in.Usage.PendingFrees)
	active, resident := used+m.Surplus, used+m.Idle
	s.Add("used_memory_dataset_perc", ratio(100*m.Data, used)+"%", "allocator_active", active,
		"allocator_rss_ratio", ratio(resident, active), "allocator_rss_bytes", resident-active,
		"rss_overhead_ratio", ratio(m.Resident, resident), "rss_overhead_bytes", m.Resident-resident,
		"mem_total_replication_buffers", m.Backlog+m.Peers, "mem_aof_buffer", in.Files.AOF.Queued)
	if total, err := systemMemory(); err == nil {
		size("total_system_memory", total)
	}
	scripts := in.from.Engine.ScriptUsage()
	s.Add("used_memory_scripts_eval", scripts.SourceBytes, "number_of_cached_scripts", scripts.Scripts)
	start := s.Len()
	s.Add("number_of_functions", scripts.Functions, "number_of_libraries", scripts.Libraries)
	in.libraryLines = s.String()[start:]
}

func human(bytes int64) string {
	for i, unit := range "TGMK" {
		if size := int64(1) << (40 - 10*i); bytes >= size {
			return fmt.Sprintf("%.2f%c", float64(bytes)/float64(size), unit)
		}
	}
	return fmt.Sprintf("%dB", bytes)
}
