package admin

import (
	"sync/atomic"
	"testing"

	"github.com/slotkv/slotkv/internal/admin/admintest"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
)

func TestSamplingOutlastsAConnectionThatTheNodeHasClosed(t *testing.T) {
	var hangUp atomic.Bool
	listener := admintest.Listen(t)
	go admintest.Serve(listener, func(w *resp.Writer, args [][]byte) {
		switch command := string(args[0]); {
		case hangUp.Swap(false):
		case command == "ping", command == "info", command == topology.CmdLoad:
			w.String("{}")
		case command == "LATENCY":
			w.Array(0)
		default:
			admintest.AnswerAsNode(w, args)
		}
	})
	sentinel, _ := admintest.StartReachable(t, 2, 1)
	m := sentinel.Status.Map
	primary := m.Node(m.Shards[0].Primary.ID)
	primary.Addr = listener.Addr().String()
	status, client := StatusOf(&sentinel.Status), new(Client)
	meter, sampler := client.NewMeter(), client.NewLoadSampler()
	defer meter.Close()
	defer sampler.Close()
	for _, closed := range []bool{false, true} {
		hangUp.Store(closed)
		if reading, asked := meter.Read(t.Context(), status)[primary.ID]; !asked || reading.Err != nil {
			t.Errorf("closed: %t; the reading is %+v", closed, reading)
		}
		hangUp.Store(closed)
		if silent := sampler.Sample(t.Context(), status).Silent; len(silent) > 0 {
			t.Errorf("closed: %t; silent are %+v", closed, silent)
		}
	}
}
