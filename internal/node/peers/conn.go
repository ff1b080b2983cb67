package peers

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"syscall"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/platform/timed"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	dialTimeout = 2 * time.Second
	// deadAfter is how long another member's kernel may leave bytes unacknowledged. A node that is merely
	// busy cannot cause that, unless it is sent more than its socket holds.
	deadAfter = 5 * time.Second
)

// A Target is a node to dial.
type Target struct {
	Addr  string
	Hello []string // nil outside a cluster
}

// TargetOf returns how self reaches another node of a map. See topology.CmdHello for epoch.
func TargetOf(m *topology.Map, self topology.Member, id topology.NodeID, epoch replication.Epoch) Target {
	t := Target{Hello: []string{topology.CmdHello, m.Cluster, string(id), string(self.ID), string(self.Run), fmt.Sprint(epoch), fmt.Sprint(m.Version)}}
	if node := m.Node(id); node != nil {
		t.Addr = node.Addr
	}
	return t
}

// A Conn is a connection to another node: timed reads and writes, and the replication protocol over them.
type Conn struct {
	*timed.Conn
	*replication.Client
}

// Dial connects, logs in and greets. The connection is closed when ctx ends.
func Dial(ctx context.Context, target Target, timeout time.Duration) (*Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout}
	if target.Hello != nil {
		dialer.Control = noticeDeath
		dialer.KeepAliveConfig = net.KeepAliveConfig{Enable: true, Idle: deadAfter, Interval: deadAfter}
	}
	conn, err := dialer.DialContext(ctx, "tcp", target.Addr)
	if err != nil {
		return nil, err
	}
	introducing, cancel := context.WithTimeout(ctx, max(timeout, dialTimeout))
	defer cancel()
	conn, err = credentialsOf(ctx).Introduce(introducing, conn, target.Addr)
	if err != nil {
		return nil, err
	}
	c := Wrap(ctx, conn, timeout)
	err = c.logIn(ctx)
	if err == nil && target.Hello != nil {
		_, err = c.Ask(target.Hello...)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// noticeDeath makes a connection fail when its packets stop getting through. Otherwise a replica whose
// heartbeats still arrive would wait for its log until TCP gives up, after a quarter of an hour.
func noticeDeath(_, _ string, raw syscall.RawConn) error {
	// A kernel that lacks the option is no reason to do without the connection.
	return raw.Control(func(fd uintptr) { _ = limitUnacknowledged(int(fd)) })
}

// Wrap is Dial for a connection that exists.
func Wrap(ctx context.Context, raw net.Conn, timeout time.Duration) *Conn {
	conn := timed.Wrap(ctx, raw, timeout)
	return &Conn{Conn: conn, Client: replication.NewClient(conn.Reader(), conn)}
}

// Retry calls try until ctx ends, with a pause between calls. It logs an error unless it repeats the last.
func Retry(ctx context.Context, pause time.Duration, log *slog.Logger, what string, try func() error) {
	for last := ""; ; {
		if err := try(); err == nil {
			last = ""
		} else if ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			log.Warn(what, "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}
