package memory_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

// zipf returns a source of numbers below n, in which the kth is drawn in proportion to 1/k^0.99.
func zipf(n int) func() int {
	sums, total, r := make([]float64, n), 0.0, rand.New(rand.NewPCG(1, 2))
	for k := range sums {
		total += math.Pow(float64(k+1), -0.99)
		sums[k] = total
	}
	return func() int {
		k, _ := slices.BinarySearch(sums, r.Float64()*total)
		return k
	}
}

// BenchmarkHitRate reads keys and sets those that are missing. Each server gets the limit at which it
// holds a tenth of the keys.
func BenchmarkHitRate(b *testing.B) {
	const keys, room, warmUp, reads, batch = 1_000_000, 100_000, 1_000_000, 2_000_000, 100
	value := strings.Repeat("v", 100)
	for _, policy := range []string{"allkeys-lru", "allkeys-lfu"} {
		b.Run(policy, func(b *testing.B) {
			onBoth(b, func(b *testing.B, p *harness.Process) {
				c, draw, hits := connect(b, p), zipf(keys), 0
				for i := range room {
					c.add("SET", key(keys-1-i), value)
					if i%batch == batch-1 {
						c.flush()
					}
				}
				p.Expect("CONFIG SET maxmemory "+p.Info("used_memory"), "OK")
				for done := 0; done < warmUp+reads; done += batch {
					if done == warmUp/2 { // what a key costs has settled
						p.Do("CONFIG SET maxmemory %.0f", number(b, p.Info("used_memory"))*room/number(b, p.Do("DBSIZE")))
					}
					var names [batch]string
					for i := range names {
						names[i] = key(draw())
						c.add("GET", names[i])
					}
					for i, reply := range c.flush() {
						if reply.Null {
							c.add("SET", names[i], value)
						} else if done >= warmUp {
							hits++
						}
					}
					c.flush()
				}
				b.ReportMetric(100*float64(hits)/reads, "%-hits")
				b.ReportMetric(number(b, p.Do("DBSIZE")), "keys")
			}, "--maxmemory-policy", policy)
		})
	}
}

// slowestReply asks without a pause until the keys are down to some number, and reports the slowest reply.
func slowestReply(b *testing.B, p *harness.Process, from time.Time, keys float64) {
	c, slowest := connect(b, p), time.Duration(0)
	for left := math.Inf(1); left > keys; {
		start := time.Now()
		c.add("DBSIZE")
		left = number(b, c.flush()[0].Text)
		slowest = max(slowest, time.Since(start))
	}
	b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
	b.ReportMetric(time.Since(from).Seconds(), "seconds")
}

func BenchmarkAMillionKeysExpireTogether(b *testing.B) {
	onBoth(b, func(b *testing.B, p *harness.Process) {
		c, deadline := connect(b, p), time.Now().Add(4*time.Second)
		for i := range 1_000_000 {
			c.load("SET", key(i), "value", "PXAT", strconv.FormatInt(deadline.UnixMilli(), 10))
		}
		c.flush()
		if time.Now().After(deadline) {
			b.Fatal("the keys expired before all were set")
		}
		time.Sleep(time.Until(deadline) - 10*time.Millisecond)
		slowestReply(b, p, deadline, 0)
	})
}

func BenchmarkTheLimitIsHalved(b *testing.B) {
	onBoth(b, func(b *testing.B, p *harness.Process) {
		c := connect(b, p)
		for i := range 1_000_000 {
			c.load("SET", key(i), strings.Repeat("v", 100))
		}
		c.flush()
		p.Do("CONFIG SET maxmemory %.0f", number(b, p.Info("used_memory"))/2)
		slowestReply(b, p, time.Now(), 550_000)
	}, "--maxmemory-policy", "allkeys-lru")
}
