package node_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/test/harness"
)

// BenchmarkSaveAndLoad shows whether both take time in proportion to the keys, of 16 bytes with values of 32:
//
//	go test ./test/node -run - -bench SaveAndLoad -benchtime 1x
func BenchmarkSaveAndLoad(b *testing.B) {
	for _, keys := range []int{2_000_000, 20_000_000} {
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			const batch = 1000
			node, value := harness.Node(b), strings.Repeat("v", 32)
			for first := 0; first < keys; first += batch {
				pairs := make([]string, 0, 2*batch)
				for i := range batch {
					pairs = append(pairs, fmt.Sprintf("key:%012d", first+i), value)
				}
				harness.Must(b, node.Client.MSet(b.Context(), pairs).Err())
			}
			var saving, loading time.Duration
			for b.Loop() {
				start := time.Now()
				node.Expect("SAVE", "OK")
				saving += time.Since(start)
				node.Kill()
				start = time.Now()
				node.Start().Ready().Expect("DBSIZE", fmt.Sprint(keys))
				loading += time.Since(start)
			}
			b.ReportMetric(saving.Seconds()/float64(b.N), "s/save")
			b.ReportMetric(loading.Seconds()/float64(b.N), "s/load")
		})
	}
}
