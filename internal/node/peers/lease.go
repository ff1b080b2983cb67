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

// Now reads the lease's clock.
func Now() replication.Instant {
	var t unix.Timespec
	_ = unix.ClockGettime(leaseClock, &t) // the clock exists
	return time.Duration(t.Nano())
}

// beatSize is that of a heartbeat on the wire: its two fields, big-endian.
const beatSize = 16

// SendHeartbeats is the primary's side of a lease connection. It sends what the pulse says, asks it again how long to
// pause whenever wake has a signal, and passes on each answer. It returns when the connection fails.
func SendHeartbeats(c *Conn, pulse *replication.Pulse, wake <-chan struct{}, answered func(replication.Answer)) {
	defer c.Close()
	if _, err := c.Write([]byte("+OK\r\n")); err != nil {
		return
	}
	timer := time.NewTimer(0)
	defer timer.Stop()
	var sent, echo [beatSize]byte
	for {
		beat := pulse.Send(Now())
		binary.BigEndian.PutUint64(sent[:], uint64(beat.Lease))
		binary.BigEndian.PutUint64(sent[8:], uint64(beat.End))
		if _, err := c.Write(sent[:]); err != nil {
			return
		}
		if _, err := io.ReadFull(c, echo[:]); err != nil || echo != sent {
			return
		}
		answered(pulse.Answered(Now()))
		for pause := pulse.Pause(Now()); pause > 0; pause = pulse.Pause(Now()) {
			timer.Reset(pause)
			select {
			case <-timer.C:
			case <-wake:
			}
		}
	}
}

// AnswerHeartbeats is the replica's side. It returns when the connection fails or the promise's term has ended.
func AnswerHeartbeats(ctx context.Context, primary Target, timeout time.Duration, promise *replication.Promise, term uint64) error {
	defer promise.Lose(term)
	c, err := Dial(ctx, primary, timeout)
	if err != nil {
		return err
	}
	defer c.Close()
	if _, err := c.Ask(topology.CmdLease); err != nil {
		return err
	}
	var got [beatSize]byte
	for {
		if _, err := io.ReadFull(c, got[:]); err != nil {
			return err
		}
		beat := replication.Heartbeat{Lease: time.Duration(binary.BigEndian.Uint64(got[:])), End: replication.Offset(binary.BigEndian.Uint64(got[8:]))}
		if !promise.Renew(term, Now(), beat) {
			return nil
		}
		if _, err := c.Write(got[:]); err != nil {
			return err
		}
	}
}
