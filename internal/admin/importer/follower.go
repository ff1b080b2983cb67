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

	"github.com/slotkv/slotkv/internal/admin/source"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
)

// maxLogged bounds one command of a source's log. It is twice Redis's limit for a request.
const maxLogged = 2 << 30

// A follower copies a source's snapshot and then its log.
type follower struct {
	*copier
	source        sourceShard
	link          *source.Link
	read          replication.Stamp // the end of what has been read of the log
	inTransaction bool              // read is between a MULTI and its EXEC

	applied atomic.Int64 // the offset up to which the cluster has the log, or -1 during the snapshot
	behind  atomic.Int64 // bytes, as of the last look
}

// A lostLink is a failure of the connection to the source.
type lostLink struct{ error }

// run returns once the cluster has all that the source had when stop was closed.
func (f *follower) run(ctx context.Context, stop <-chan struct{}) (err error) {
	linked, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	go func() { hangUp(f.watch(linked, stop)) }()
	defer func() {
		if cause := context.Cause(linked); errors.Is(cause, errCaughtUp) && errors.As(err, new(lostLink)) {
			err = nil
		} else if cause != nil && !errors.Is(cause, errCaughtUp) {
			err = cause
		}
	}()
	f.link, err = f.source.Attach(linked, replication.Stamp{})
	if err != nil {
		return err
	}
	f.read = f.link.Start
	if err := f.link.ReadSnapshot(func(r io.Reader) error { return f.snapshot(ctx, source.Counted(r, &f.bytes)) }); err != nil {
		return err
	}
	for {
		err := f.follow(ctx)
		f.link.Close()
		if linked.Err() != nil || !errors.As(err, new(lostLink)) {
			return err
		}
		if err := f.resume(linked); err != nil {
			return err
		}
	}
}

func (f *follower) follow(ctx context.Context) error {
	defer f.acknowledge()()
	// Whenever the log would be waited for, the cluster first gets what has come.
	log := resp.NewStream(readerFunc(func(p []byte) (int, error) {
		if !f.inTransaction {
			if err := f.to.flush(ctx); err != nil {
				return 0, err
			}
			f.applied.Store(int64(f.read.Offset))
		}
		n, err := f.link.Read(p)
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
		f.inTransaction = name == "multi" || f.inTransaction && name != "exec"
		f.read.Offset += replication.Offset(len(frame))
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
	go func(link *source.Link) {
		for task.Sleep(ctx, retryEvery) == nil {
			ack := replication.Ack{Applied: replication.Offset(max(f.applied.Load(), 0))}
			_, _ = link.Write(ack.Append(nil)) // The reader will notice a failure.
		}
	}(f.link)
	return stop
}

// resume connects again, and goes on from the source's backlog.
func (f *follower) resume(ctx context.Context) error {
	for since := time.Now(); ; {
		link, err := f.source.Attach(ctx, f.read)
		switch {
		case err == nil && link.Full:
			link.Close()
			return errors.New("the link broke, and the source's backlog (repl-backlog-size) no longer has the log from there")
		case err == nil:
			f.link = link
			f.read = link.Start
			return nil
		case time.Since(since) > f.source.Timeout || task.Sleep(ctx, retryEvery) != nil:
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
	client := f.source.client()
	defer client.Close()
	goal := int64(math.MaxInt64)
	answered := time.Now()
	for {
		stopping := isClosed(stop) // before the offset is asked for, which so covers every earlier write
		info, err := client.Info(ctx, "replication").Result()
		end, _ := strconv.ParseInt(field(info, "master_repl_offset"), 10, 64)
		switch applied := f.applied.Load(); {
		case applied < 0 && stopping:
			return errInterrupted
		case applied >= goal:
			return errCaughtUp
		case err != nil && time.Since(answered) > f.source.Timeout:
			return fmt.Errorf("cannot tell how far its log goes: %w", err)
		case err == nil:
			answered = time.Now()
			f.behind.Store(max(end-applied, 0))
			if stopping {
				goal = min(goal, end)
			}
		}
		if err := task.Sleep(ctx, retryEvery); err != nil {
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
