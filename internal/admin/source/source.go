package source

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/timed"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A Server is one that is read as its replica would.
type Server struct {
	Options redis.Options
	Timeout time.Duration // how long it may be silent
}

// Node returns a node of the cluster itself.
func Node(ctx context.Context, cluster *admin.Client, node *topology.Node) (Server, error) {
	addr, err := cluster.AddrOf(ctx, node)
	return Server{Options: cluster.Access.Options(), Timeout: cluster.Timeout}.At(addr), err
}

// At returns another node of the server's cluster. An address without a host is on the server's own.
func (s Server) At(addr string) Server {
	host, port, _ := net.SplitHostPort(addr)
	if host == "" {
		host, _, _ = net.SplitHostPort(s.Options.Addr)
	}
	if s.Options.TLSConfig != nil {
		s.Options.TLSConfig = s.Options.TLSConfig.Clone()
		s.Options.TLSConfig.ServerName = host
	}
	s.Options.Addr = net.JoinHostPort(host, port)
	return s
}

// A Link is a connection on which a server sends its log, perhaps after a snapshot.
type Link struct {
	*timed.Conn
	Full  bool              // a snapshot comes first
	Start replication.Stamp // where the log begins

	client       *replication.Client
	snapshotOnly bool
}

// Attach asks for the log after a position, or with the zero Stamp for everything. The Link is closed when ctx ends.
func (s Server) Attach(ctx context.Context, from replication.Stamp) (*Link, error) {
	link, err := s.psync(ctx, replication.Handshake{AnyType: true}, from)
	if err == nil && !link.Full {
		link.Start.Offset = from.Offset
	}
	return link, err
}

// Snapshot asks a node of slotkv for a snapshot and no log. It returns once the snapshot's moment has come.
func (s Server) Snapshot(ctx context.Context) (*Link, error) {
	return s.psync(ctx, replication.Handshake{SnapshotOnly: true}, replication.Stamp{})
}

// Ask sends a command that turns the connection into a stream, and returns its status reply.
func (s Server) Ask(ctx context.Context, words ...string) (link *Link, status string, err error) {
	link, err = s.open(ctx, func(l *Link) (err error) {
		status, err = l.client.Ask(words...)
		return err
	})
	return link, status, err
}

func (s Server) psync(ctx context.Context, handshake replication.Handshake, from replication.Stamp) (*Link, error) {
	return s.open(ctx, func(l *Link) (err error) {
		l.snapshotOnly = handshake.SnapshotOnly
		l.Start, l.Full, err = l.client.PSYNC(handshake, from)
		if answer, bad := errors.AsType[replication.BadAnswer](err); bad {
			err = fmt.Errorf("it answered PSYNC with %.200q", string(answer))
		}
		return err
	})
}

func (s Server) open(ctx context.Context, begin func(*Link) error) (*Link, error) {
	raw, err := s.dial(ctx)
	if err != nil {
		return nil, err
	}
	conn := timed.Wrap(ctx, raw, s.Timeout)
	link := &Link{Conn: conn, client: replication.NewClient(conn.Reader(), conn)}
	err = s.logIn(link.client)
	if err == nil {
		err = begin(link)
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return link, nil
}

func (s Server) dial(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	plain := &net.Dialer{Timeout: s.Timeout}
	switch {
	case s.Options.TLSConfig != nil:
		return (&tls.Dialer{NetDialer: plain, Config: s.Options.TLSConfig}).DialContext(ctx, "tcp", s.Options.Addr)
	case s.Options.Dialer != nil:
		return s.Options.Dialer(ctx, "tcp", s.Options.Addr)
	}
	return plain.DialContext(ctx, "tcp", s.Options.Addr)
}

func (s Server) logIn(client *replication.Client) (err error) {
	switch {
	case s.Options.Username != "":
		_, err = client.Ask("AUTH", s.Options.Username, s.Options.Password)
	case s.Options.Password != "":
		_, err = client.Ask("AUTH", s.Options.Password)
	}
	return err
}

// ReadSnapshot passes the snapshot to use, and leaves the Link at the log.
func (l *Link) ReadSnapshot(use func(io.Reader) error) error {
	if !l.snapshotOnly { // A server that has closed would answer with a reset, and drop what it has yet to send.
		defer l.KeepAlive()()
	}
	snapshot, err := l.client.Snapshot()
	if err != nil {
		return err
	}
	if err := use(snapshot); err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, snapshot)
	return err
}

// EachCommand decodes a snapshot, and returns the database in which the log after it starts.
func EachCommand(snapshot io.Reader, visit func(args [][]byte) error) (db int, err error) {
	return Survey(snapshot, visit, nil)
}

// Survey is EachCommand, and reads as rdb.Survey does.
func Survey(snapshot io.Reader, visit func(args [][]byte) error, passOver rdb.PassOver) (db int, err error) {
	var args [][]byte
	at, err := rdb.Survey(snapshot, func(batch []byte) (err error) {
		parser := resp.Parser{MaxBulk: len(batch)}
		for size := 0; len(batch) > 0 && err == nil; batch = batch[size:] {
			args, size, err = parser.Next(batch, args[:0])
			if err == nil {
				err = visit(args)
			}
		}
		return err
	}, passOver)
	return at.DB, err
}

// KeyOf returns the key of a snapshot's command, or nil.
func KeyOf(args [][]byte) []byte {
	switch {
	case bytes.EqualFold(args[0], []byte("select")) || bytes.EqualFold(args[0], []byte("function")):
		return nil
	case bytes.EqualFold(args[0], []byte("xgroup")):
		return args[2]
	}
	return args[1]
}

// Counted returns a reader that adds to size what it reads.
func Counted(r io.Reader, size *atomic.Int64) io.Reader { return countingReader{r, size} }

type countingReader struct {
	io.Reader
	size *atomic.Int64
}

func (r countingReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.size.Add(int64(n))
	return n, err
}
