package peers

import (
	"net"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
)

func TestHeartbeatsRenewAPromiseUntilItIsWithdrawn(t *testing.T) {
	pulse := replication.NewQuorum("primary", replication.Timing{Lease: 20 * time.Millisecond, DownAfter: time.Minute}, 0).NewPulse("replica")
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	answered := make(chan replication.Instant)
	go func() {
		defer close(answered)
		raw, err := listener.Accept()
		if err != nil {
			return
		}
		conn := Wrap(t.Context(), raw, time.Minute)
		if request, _, _ := resp.NewStream(conn, 1024).Next(); len(request) == 1 && string(request[0]) == topology.CmdLease {
			SendHeartbeats(conn, pulse, nil, func(a replication.Answer) { answered <- a.LeaseEnd })
		}
	}()

	promise := replication.NewPromise(Now() - time.Hour)
	term := promise.Withdraw()
	ended := make(chan error)
	go func() {
		ended <- AnswerHeartbeats(t.Context(), Target{Addr: listener.Addr().String()}, time.Minute, promise, term)
	}()
	if first, second := <-answered, <-answered; first == 0 || second <= first {
		t.Fatalf("heartbeats of %v and %v were answered", first, second)
	}

	promise.Withdraw()
	ends := promise.Ends(replication.Timing{DownAfter: time.Minute})
	for leaseEnd := range answered {
		if leaseEnd > ends {
			t.Fatal("a heartbeat was answered after the promise had been withdrawn")
		}
	}
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
