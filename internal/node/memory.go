package node

import (
	"fmt"
	"os"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/platform/goheap"
)

func (n *node) configureMemory() {
	m := &n.Config.Memory
	n.Engine.SetMemoryLimit(engine.MemoryLimit{
		Bytes: m.MaxMemory, Policy: m.EvictionPolicy, Samples: m.EvictionSamples,
		LogFactor: m.LFULogFactor, DecayMinutes: m.LFUDecayMinutes, NoCompaction: !m.ActiveDefrag, MaxString: m.MaxBulk,
	})
}

// Overhead tells the engine what memory the node takes besides the data.
func (n *node) Overhead() (o engine.Overhead) {
	o.Clients, o.Peers = n.Front.Memory()
	o.Backlog = int64(n.hub.Backlog.Size())
	_, o.Runtime = goheap.Usage()
	if statm, err := os.ReadFile("/proc/self/statm"); err == nil {
		var size int64
		_, _ = fmt.Sscan(string(statm), &size, &o.Resident)
		o.Resident *= int64(os.Getpagesize())
	}
	return o
}

// memoryInfo counts as used what the arena has handed out, so that used_memory compares with maxmemory.
func (n *node) memoryInfo(s *sheet) {
	m := n.Engine.Memory()
	used := m.Data + m.Copies
	size := func(name string, bytes int64) { s.add(name, bytes, name+"_human", human(bytes)) }
	ratio := func(part, whole int64) string { return fmt.Sprintf("%.2f", float64(part)/float64(max(whole, 1))) }
	size("used_memory", used)
	size("used_memory_rss", m.Resident)
	size("used_memory_peak", m.Peak)
	s.add("used_memory_peak_perc", ratio(100*used, m.Peak)+"%", "used_memory_dataset", m.Data, "used_memory_overhead", m.Copies)
	size("used_memory_runtime", m.Runtime)
	size("maxmemory", n.Config.MaxMemory)
	s.add("maxmemory_policy", n.Config.EvictionPolicy, "maxmemory_clients", n.Config.ClientMemoryLimit(),
		"allocator_allocated", used, "allocator_resident", used+m.Idle, "allocator_frag_bytes", m.Surplus,
		"allocator_frag_ratio", ratio(used+m.Surplus, used), "mem_fragmentation_ratio", ratio(m.Resident, used+m.Runtime),
		"mem_fragmentation_bytes", m.Resident-used-m.Runtime, "mem_not_counted_for_evict", m.Copies,
		"mem_replication_backlog", m.Backlog, "mem_clients_slaves", m.Peers, "mem_clients_normal", m.Clients, "mem_allocator", "arena",
		"active_defrag_running", m.Compacting, "lazyfree_pending_objects", n.Engine.Usage().PendingFrees)
}

// evictionInfo is part of the section Stats.
func (n *node) evictionInfo(s *sheet) {
	s.add("evicted_keys", n.Engine.Stats.Evicted, "evicted_clients", n.Front.Stats.Evicted, "active_defrag_hits", n.Engine.Moves())
}

func human(bytes int64) string {
	for i, unit := range "TGMK" {
		if size := int64(1) << (40 - 10*i); bytes >= size {
			return fmt.Sprintf("%.2f%c", float64(bytes)/float64(size), unit)
		}
	}
	return fmt.Sprintf("%dB", bytes)
}

// CLIENT NO-EVICT ON | OFF
func clientNoEvict(s *engine.Session, args [][]byte) error {
	on := engine.Is(args[2], "on")
	if !on && !engine.Is(args[2], "off") {
		return engine.ErrSyntax
	}
	clients.Of(s).SetNoEvict(on)
	s.Reply.OK()
	return nil
}
