package memory_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

// BenchmarkDrift writes one and a half times the limit at each size of value. It keeps reading some old
// keys, which then pin the pages of every size before.
func BenchmarkDrift(b *testing.B) {
	const limit = 256
	onBoth(b, func(b *testing.B, p *harness.Process) {
		c, memory, r := connect(b, p), resident(b, p), rand.New(rand.NewPCG(1, 2))
		filler, written := strings.Repeat("v", 64<<10), 0
		var kept []string
		for _, size := range []int{100, 50_000, 1000, 10_000, 300, 20_000, 3000, 100} {
			for left := limit * mib * 3 / 2; left > 0; written++ {
				n := size*3/4 + r.IntN(size/2)
				c.load("SET", key(written), filler[:n])
				left -= n + 32
				if r.IntN(200) == 0 {
					kept = append(kept, key(written))
				}
				for i := r.IntN(4); i <= n/250 && len(kept) > 0; i += 4 {
					c.load("TOUCH", kept[r.IntN(len(kept))])
				}
			}
			c.flush()
			b.Logf("%6d B: %3.0f MiB resident, %s keys", size, memory("VmRSS"), p.Do("DBSIZE"))
		}
		b.ReportMetric(memory("VmHWM")/limit, "peak-RSS/limit")
		p.Expect("FLUSHALL", "OK")
		time.Sleep(2 * time.Second)
		b.ReportMetric(memory("VmRSS"), "MiB-2s-after-FLUSHALL")
	}, "--maxmemory", "256mb", "--maxmemory-policy", "allkeys-lru")
}

func BenchmarkIdleConnections(b *testing.B) {
	const count = 10_000
	onBoth(b, func(b *testing.B, p *harness.Process) {
		memory := resident(b, p)
		before := memory("VmRSS")
		for range count {
			c := connect(b, p)
			c.add("PING")
			c.flush()
		}
		b.ReportMetric(memory("VmHWM")-before, "MiB")
	}, "--maxclients", "10100")
}

// BenchmarkStalledReaders has clients ask for 10 MB each and read nothing, at 95% of the limit.
func BenchmarkStalledReaders(b *testing.B) {
	const limit, clients = 256, 100
	onBoth(b, func(b *testing.B, p *harness.Process) {
		c, memory, value, keys := connect(b, p), resident(b, p), strings.Repeat("v", 100_000), 0
		for ; number(b, p.Info("used_memory")) < 0.95*limit*mib; keys++ {
			c.add("SET", key(keys), value)
			c.flush()
		}
		for range clients {
			stalled := connect(b, p)
			for i := range 100 {
				stalled.add("GET", key(i))
			}
			stalled.send()
		}
		time.Sleep(2 * time.Second)
		b.ReportMetric(100*number(b, p.Do("DBSIZE"))/float64(keys), "%-keys-left")
		b.ReportMetric(memory("VmHWM")/limit, "peak-RSS/limit")
	}, "--maxmemory", "256mb", "--maxmemory-policy", "allkeys-lru")
}
