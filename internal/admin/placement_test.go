package admin

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

func TestPlace(t *testing.T) {
	for _, c := range []struct {
		addrs        string
		shards, size int
		want         string
	}{
		{"h:9998 h:9999 h:10000 h:10001 h:10002", 2, 2, "[[h:9998 h:10000] [h:9999 h:10001]]"},
		{"10.0.0.10:1 10.0.0.9:1 10.0.0.100:1", 2, 1, "[[10.0.0.9:1] [10.0.0.10:1]]"},
		{"a:1 a:2 b:1 b:2 c:1 c:2", 3, 2, "[[a:1 b:2] [c:1 a:2] [b:1 c:2]]"},
		{"a:1 a:2 a:3 a:4 b:1 b:2", 2, 2, "[[a:1 b:1] [b:2 a:2]]"},
		{"a:1 a:2 a:3 b:1", 2, 2, "[[a:1 a:3] [b:1 a:2]]"},
		{"[::1]:1 [::1]:2 [::2]:1", 1, 2, "[[[::1]:1 [::2]:1]]"},
	} {
		var free []topology.Node
		for addr := range strings.FieldsSeq(c.addrs) {
			free = append(free, topology.Node{Member: topology.Member{ID: topology.NodeID(addr)}, Addr: addr})
		}
		for range 2 {
			if got := fmt.Sprint(place(free, c.shards, c.size)); got != c.want {
				t.Errorf("%s: got %s, want %s", c.addrs, got, c.want)
			}
			slices.Reverse(free)
		}
	}
}
