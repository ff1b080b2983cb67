package replication

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestBacklogKeepsTheTailOfTheLog(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var b Backlog
		var log []byte
		kept, size := 0, 0
		t.Repeat(map[string]func(*rapid.T){
			"append": func(t *rapid.T) {
				records := rapid.SliceOfN(rapid.Byte(), 0, 40).Draw(t, "records")
				b.Append(records)
				log, kept = append(log, records...), min(kept+len(records), size)
			},
			"resize": func(t *rapid.T) {
				size = rapid.IntRange(0, 32).Draw(t, "size")
				b.Resize(size)
				kept = min(kept, size)
			},
			"": func(t *rapid.T) {
				for from := -1; from <= len(log)+1; from++ {
					first, second, ok := b.Since(Offset(from))
					if want := from >= len(log)-kept && from <= len(log); ok != want {
						t.Fatalf("Since(%d) of %d bytes, %d kept: %v", from, len(log), kept, ok)
					}
					if ok && !bytes.Equal(slices.Concat(first, second), log[from:]) {
						t.Fatalf("Since(%d) has other bytes", from)
					}
				}
			},
		})
	})
}
