package peers

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

func TestSlowNodesShareOneBoundedQueue(t *testing.T) {
	quick, slow := &route{}, &route{}
	b := &Bus{routes: map[topology.NodeID]*route{"quick": quick, "slow": slow, "stalled": {}}}
	message := make([]byte, 1<<20)
	for i := range 100 {
		channel := fmt.Appendf(nil, "channel-%d.", i)
		b.Publish(channel, message)
		if got := b.take(quick, false); !bytes.Contains(got, channel) || len(got) > 2*len(message) {
			t.Fatalf("a node that keeps up did not get just message %d", i)
		}
		if kept := b.end - b.chunks[0].start; kept > maxQueued+2<<20 {
			t.Fatalf("%d bytes wait", kept)
		}
	}
	for i := 68; i < 100; i++ {
		if !bytes.Contains(b.take(slow, false), fmt.Appendf(nil, "channel-%d.", i)) {
			t.Fatalf("a node that is behind did not get message %d next", i)
		}
	}
}
