package commands

import (
	"fmt"
	"math"
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
)

func memoryCommand() engine.Command {
	return engine.Command{Name: "memory", Arity: -2, Doc: doc("", "Describes the use of memory.", ""), Subcommands: []engine.Command{
		{Name: "usage", Arity: -3, Flags: engine.ReadOnly, Keys: engine.KeyAt(2).Use(engine.RO), Run: memoryUsage,
			Doc: doc("key [SAMPLES count]", "Estimates the bytes that a key and its value take. SAMPLES 0 counts them all.", "O(samples)")},
		{Name: "stats", Arity: 2,
			Tips: engine.AllShards | engine.SpecialResponse, Run: memoryStats, Doc: doc("", "Says where the bytes are.", "O(N) in clients")},
		{Name: "doctor", Arity: 2,
			Tips: engine.AllShards | engine.SpecialResponse, Run: memoryDoctor, Doc: doc("", "Names what takes more memory than it should.", "O(N) in clients")},
		{Name: "malloc-stats", Arity: 2,
			Tips: engine.AllShards | engine.SpecialResponse, Run: memoryMallocStats, Doc: doc("", "Describes the arena that holds the data.", "O(N) in clients")},
		{Name: "purge", Arity: 2,
			Tips: engine.AllShards | engine.AllSucceeded, Run: memoryPurge, Doc: doc("", "Starts to empty sparse pages and give them back to the system.", "O(1)")},
	}}
}

// MEMORY USAGE key [SAMPLES count]
func memoryUsage(c *engine.Call) error {
	samples := 5
	for args := c.Args[3:]; len(args) > 0; args = args[2:] {
		if len(args) < 2 || !engine.Is(args[0], "samples") {
			return engine.ErrSyntax
		}
		n, err := parseInt(args[1])
		if err != nil {
			return err
		}
		if n < 0 {
			return engine.ErrSyntax
		}
		samples = int(min(n, math.MaxInt32))
	}
	if e := c.Peek(2); e.Exists() {
		c.Reply.Count(e.Bytes(samples))
	} else {
		c.Reply.Null()
	}
	return nil
}

func memoryStats(c *engine.Call) error {
	c.Reveal()
	m, keys := c.Memory(), int64(0)
	for _, db := range c.DBs() {
		keys += int64(db.Total())
	}
	used := m.Data + m.Copies
	counts := []struct {
		name string
		n    int64
	}{
		{"peak.allocated", m.Peak}, {"total.allocated", used}, {"runtime.resident", m.Runtime}, {"replication.backlog", m.Backlog},
		{"clients.slaves", m.Peers}, {"clients.normal", m.Clients}, {"overhead.total", m.Copies}, {"keys.count", keys},
		{"keys.bytes-per-key", m.Data / max(keys, 1)}, {"dataset.bytes", m.Data}, {"allocator.allocated", used},
		{"allocator.resident", used + m.Idle}, {"allocator-fragmentation.bytes", m.Surplus},
		{"fragmentation.bytes", m.Resident - used - m.Runtime},
	}
	ratios := []struct {
		name        string
		part, whole int64
	}{
		{"dataset.percentage", 100 * m.Data, used}, {"peak.percentage", 100 * used, m.Peak},
		{"allocator-fragmentation.ratio", used + m.Surplus, used}, {"fragmentation", m.Resident, used + m.Runtime},
	}
	c.Reply.Map(len(counts) + len(ratios))
	for _, count := range counts {
		c.Reply.String(count.name)
		c.Reply.Int(count.n)
	}
	for _, ratio := range ratios {
		c.Reply.String(ratio.name)
		c.Reply.Float(float64(ratio.part) / float64(max(ratio.whole, 1)))
	}
	return nil
}

func memoryDoctor(c *engine.Call) error {
	m := c.Memory()
	var report strings.Builder
	if m.OutOfMemory {
		report.WriteString("The data is over maxmemory and no key can be evicted, so writes are refused. " +
			"Delete keys, raise maxmemory or change maxmemory-policy.\n")
	}
	for _, finding := range []struct {
		bytes int64
		what  string
	}{
		{m.Surplus, "lie in sparse pages. With activedefrag on they are being given back; MEMORY PURGE does that once"},
		{m.Copies, "are old versions that a snapshot still needs. They go when it ends"},
		{m.Clients, "are in clients' buffers. CLIENT LIST shows whose, and maxmemory-clients bounds them"},
		{m.Peers + m.Backlog, "are in the backlog and the buffers of other nodes. See repl-backlog-size"},
	} {
		const least, share = 32 << 20, 4
		if finding.bytes > max(least, m.Data/share) {
			fmt.Fprintf(&report, "%d MiB %s.\n", finding.bytes>>20, finding.what)
		}
	}
	if report.Len() == 0 {
		report.WriteString("Nothing takes more memory than it should.\n")
	}
	c.Reply.Text(report.String())
	return nil
}

func memoryMallocStats(c *engine.Call) error {
	m := c.Memory()
	c.Reply.Text(fmt.Sprintf("data: %d\ncopies for a snapshot: %d\nresident and unused: %d\nof that, in pages that could be emptied: %d\n"+
		"in pages that the last compaction could not empty: %d\n", m.Data, m.Copies, m.Idle, m.Surplus, m.Stuck))
	return nil
}

func memoryPurge(c *engine.Call) error {
	c.Compact()
	c.Reply.OK()
	return nil
}
