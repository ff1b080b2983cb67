package importer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/peers"
)

// maxLogged bounds one command of a source's log. It is twice Redis's limit for a request.
const maxLogged = 2 << 30

// A follower copies a source's snapshot and then its log.
type follower struct {
	*copier
	source
	conn *peers.Conn
	read position
	open bool // read is inside a transaction

	applied atomic.Int64 // the offset up to which the cluster has the log, or -1 during the snapshot
	behind  atomic.Int64 // bytes, as of the last look
}

// A lostLink is a failure of the connection to the source.
type lostLink struct{ error }

// run returns once the cluster has all that the source had when stop was closed.
func (f *follower) run(ctx context.Context, stop <-chan struct{}) (err error) {
	link, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	go func() { hangUp(f.watch(link, stop)) }()
	defer func() {
		if cause := context.Cause(link); errors.Is(cause, errCaughtUp) && errors.As(err, new(lostLink)) {
			err = nil
		} else if cause != nil && !errors.Is(cause, errCaughtUp) {
			err = cause
		}
	}()
	f.conn, f.read, _, err = f.attach(link, position{})
	if err != nil {
		return err
	}
	if err := readSnapshot(f.conn, func(r io.Reader) error { return f.snapshot(ctx, counted(r, &f.bytes)) }); err != nil {
		return err
	}
	for {
		err := f.follow(ctx)
		f.conn.Close()
		if link.Err() != nil || !errors.As(err, new(lostLink)) {
			return err
		}
		if err := f.resume(link); err != nil {
			return err
		}
	}
}

func (f *follower) follow(ctx context.Context) error {
	defer f.acknowledge()()
	// Whenever the log would be waited for, the cluster first gets what has come.
	log := resp.NewStream(readerFunc(func(p []byte) (int, error) {
		if !f.open {
			if err := f.to.flush(ctx); err != nil {
				return 0, err
			}
			f.applied.Store(f.read.offset)
		}
		n, err := f.conn.Read(p)
		if err != nil {
			err = lostLink{err}
		}
		return n, err
	}), maxLogged)
	for {
		args, frame, err := log.Next()
		if err != nil {
			return err
		}
		name := lower(args[0])
		f.open = name == "multi" || f.open && name != "exec"
		f.read.offset += int64(len(frame))
		if err := f.write(ctx, args); err != nil {
			return err
		}
	}
}

type readerFunc func([]byte) (int, error)

func (r readerFunc) Read(p []byte) (int, error) { return r(p) }

// acknowledge keeps telling the source how far we are, until the result is called. Redis sends no log before that.
func (f *follower) acknowledge() (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func(conn *peers.Conn) {
		for pause(ctx, retryEvery) == nil {
			_ = conn.Send("REPLCONF", "ACK", strconv.FormatInt(max(f.applied.Load(), 0), 10)) // The reader will notice a failure.
		}
	}(f.conn)
	return stop
}

// resume connects again, and goes on from the source's backlog.
func (f *follower) resume(ctx context.Context) error {
	for since := time.Now(); ; {
		conn, next, full, err := f.attach(ctx, f.read)
		switch {
		case err == nil && full:
			conn.Close()
			return errors.New("the link broke, and the source's backlog (repl-backlog-size) no longer has the log from there")
		case err == nil:
			f.conn, f.read = conn, next
			return nil
		case time.Since(since) > f.timeout || pause(ctx, retryEvery) != nil:
			return lostLink{fmt.Errorf("the link broke, and cannot be made again: %w", err)}
		}
	}
}

var (
	errCaughtUp    = errors.New("the cluster has caught up")
	errInterrupted = errors.New("interrupted before the snapshot was copied")
)

// watch keeps behind up to date, and returns why the link must end.
func (f *follower) watch(ctx context.Context, stop <-chan struct{}) error {
	client := f.client()
	defer client.Close()
	for goal, answered := int64(math.MaxInt64), time.Now(); ; {
		stopping := isClosed(stop) // before the offset is asked for, which so covers every earlier write
		info, err := client.Info(ctx, "replication").Result()
		end, _ := strconv.ParseInt(field(info, "master_repl_offset"), 10, 64)
		switch applied := f.applied.Load(); {
		case applied < 0 && stopping:
			return errInterrupted
		case applied >= goal:
			return errCaughtUp
		case err != nil && time.Since(answered) > f.timeout:
			return fmt.Errorf("cannot tell how far its log goes: %w", err)
		case err == nil:
			answered = time.Now()
			f.behind.Store(max(end-applied, 0))
			if stopping {
				goal = min(goal, end)
			}
		}
		if err := pause(ctx, retryEvery); err != nil {
			return err
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
