package peers

import (
	"context"
	"encoding/binary"
	"io"
	"time"

	"golang.org/x/sys/unix"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
)

// beatsPerLease heartbeats are sent in the time of one lease.
const beatsPerLease = 4

// Now reads the lease's clock.
func Now() replication.Instant {
	var t unix.Timespec
	_ = unix.ClockGettime(leaseClock, &t) // the clock exists
	return time.Duration(t.Nano())
}

// SendHeartbeats is the primary's side of a lease connection. It sends one heartbeat at a time, and calls answered
// with the time at which it was sent. It returns when the connection fails.
func SendHeartbeats(c *Conn, lease time.Duration, answered func(sent replication.Instant)) {
	defer c.Close()
	if _, err := c.Write([]byte("+OK\r\n")); err != nil {
		return
	}
	for number := uint64(0); ; number++ {
		sent := Now()
		var echo uint64
		if binary.Write(c, binary.BigEndian, number) != nil || binary.Read(c, binary.BigEndian, &echo) != nil || echo != number {
			return
		}
		answered(sent)
		time.Sleep(lease/beatsPerLease - (Now() - sent))
	}
}

// AnswerHeartbeats is the replica's side. It returns when the connection fails or the promise's term has ended.
func AnswerHeartbeats(ctx context.Context, primary Target, timeout time.Duration, promise *replication.Promise, term uint64) error {
	c, err := Dial(ctx, primary, timeout)
	if err != nil {
		return err
	}
	defer c.Close()
	if _, err := c.Ask(topology.CmdLease); err != nil {
		return err
	}
	for {
		var beat [8]byte
		if _, err := io.ReadFull(c, beat[:]); err != nil || !promise.Renew(term, Now()) {
			return err
		}
		if _, err := c.Write(beat[:]); err != nil {
			return err
		}
	}
}
