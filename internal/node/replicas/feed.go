package replicas

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/loop"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/node/persistence"
	"github.com/slotkv/slotkv/internal/node/persistence/spool"
	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	spillAbove  = bulk.Large // unsent bytes at which a feed turns to a spool
	directBelow = 1 << 20    // spooled bytes at which it turns back
	maxAck      = 4 << 10    // a longer message from the receiver ends the feed
)

// A Feed sends a log, perhaps after a snapshot, to one receiver. While that keeps up, the loop writes to its
// socket directly. Otherwise the log goes through a spool and a goroutine, so a slow receiver costs disk
// and not memory. Only the loop may use a Feed.
type Feed struct {
	Client *clients.Client
	// Online is set by the receiver's first acknowledgement. The log does not follow a marked snapshot until then.
	Online bool
	// Acked is how much of the log the receiver holds, and Synced how much on its disk: in its AOF if it
	// Persists, and otherwise in a snapshot.
	Acked, Synced replication.Offset
	Persists      bool
	AckedAt       time.Time
	// OnAck, if set, is called after each acknowledgement.
	OnAck func()

	env       *loop.Env
	snapshots *persistence.Scheduler
	job       *persistence.Job // until the snapshot has been sent
	begun     bool             // records belong in the feed
	manner

	tail      *spool.Spool   // takes the records, if the loop does not send them
	spools    []*spool.Spool // that goroutines have yet to finish
	writers   int            // goroutines: one that sends, and at most one that waits for it
	congested bool
	stall     spool.Stall
	previous  chan struct{} // closed when the newest goroutine has finished
	ctx       context.Context
	written   atomic.Int64
	keptAlive time.Time
	args      [][]byte
}

// New makes a feed of the running command's client, and calls onClose when it has ended. Resume or Snapshot
// must follow.
func New(env *loop.Env, scheduler *persistence.Scheduler, client *clients.Client, onClose func()) *Feed {
	ctx, cancel := context.WithCancel(context.Background())
	f := &Feed{Client: client, env: env, snapshots: scheduler, ctx: ctx, AckedAt: env.Front.Now}
	client.Trusted, client.Mute, client.Consume = true, 0, f.consume
	client.OnClose = func() {
		cancel()
		if f.job != nil {
			scheduler.Cancel(f.job)
		}
		for _, s := range f.spools {
			s.Abort(io.ErrClosedPipe)
		}
		onClose()
	}
	client.Suspend() // so that what it has sent already goes to consume
	client.Resume()
	return f
}

// Resume starts with a status line. The log follows at once.
func (f *Feed) Resume(status string) {
	f.Client.Session.Reply.Status(status)
	f.begun = true
}

// Snapshot starts with a snapshot of some slots, after the status line that begin returns at the snapshot's moment.
func (f *Feed) Snapshot(set slots.Set, begin func(replication.Stamp) string) {
	f.job = &persistence.Job{Slots: set, ForPeer: true, Begin: func(at replication.Stamp) {
		job, dir := f.job, f.env.Config.Dir
		f.begun = true
		if !f.mute {
			f.Resume(begin(at))
		}
		f.newTail()
		f.write(func(w io.Writer) error {
			if f.sized {
				return sendSized(w, job, dir)
			}
			return sendMarked(w, job)
		}, func() {
			f.job, f.Client.Active = nil, f.env.Front.Now
			f.Online = f.Online || f.sized
			if f.snapshotOnly {
				f.Client.Close()
			}
		})
	}}
	f.snapshots.Add(f.job)
}

// Send adds records to the feed.
func (f *Feed) Send(records []byte) {
	switch _, unsent := f.Client.Buffered(); {
	case !f.begun || f.Client.Closed() || len(records) == 0:
	case f.tail != nil:
		f.tail.Write(records)
	case unsent+len(records) <= spillAbove:
		f.Client.Send(records)
	default:
		f.newTail()
		f.tail.Write(records)
		f.drainTail()
	}
}

func (f *Feed) newTail() {
	f.tail = spool.New(f.env.Config.Dir, f.env.Config.SpoolLimit)
	f.spools = append(f.spools, f.tail)
}

func (f *Feed) drainTail() {
	tail := f.tail
	f.write(func(w io.Writer) error { return persistence.Drain(w, tail) }, func() {
		tail.Abort(io.EOF)
		f.spools = slices.DeleteFunc(f.spools, func(s *spool.Spool) bool { return s == tail })
	})
}

// write has a goroutine send what the loop has not sent yet and then what produce writes, once the
// goroutine before it has finished. The loop calls done afterwards.
func (f *Feed) write(produce func(io.Writer) error, done func()) {
	unsent, raw, err := f.Client.Cork()
	if err != nil {
		f.fail(err)
		return
	}
	conn := peers.Wrap(f.ctx, raw, f.env.Config.ReplTimeout)
	previous, finished := f.previous, make(chan struct{})
	f.previous = finished
	f.writers++
	go func() {
		defer close(finished)
		defer conn.Close()
		if previous != nil {
			<-previous
		}
		w := countingWriter{conn, &f.written}
		_, err := w.Write(unsent)
		if err == nil {
			err = produce(w)
		}
		if err != nil {
			_ = raw.(interface{ CloseWrite() error }).CloseWrite() // nothing may follow the gap
		}
		f.env.Mailbox.Post(func() {
			f.writers--
			if err != nil {
				f.fail(err)
				return
			}
			done()
			if f.writers == 0 {
				f.Client.Uncork()
			}
		})
	}()
}

type countingWriter struct {
	io.Writer
	count *atomic.Int64
}

func (w countingWriter) Write(p []byte) (n int, err error) {
	for piece := range slices.Chunk(p, spillAbove) { // each has its own deadline
		sent, err := w.Writer.Write(piece)
		w.count.Add(int64(sent))
		n += sent
		if err != nil {
			return n, err
		}
	}
	return n, nil
}

func (f *Feed) fail(err error) {
	if !f.Client.Closed() {
		f.env.Log.Warn("closing a feed", "receiver", f.Client.Addr, "error", err)
		f.Client.Close()
	}
}

// Progress returns a number that rises as long as the feed gets anywhere.
func (f *Feed) Progress() int64 { return f.written.Load() + int64(f.Acked) }

// Begun reports whether the feed has stopped waiting for its turn to snapshot.
func (f *Feed) Begun() bool { return f.begun }

// Congested reports whether, as of the last Tend, so much waited in memory that nothing should be added.
func (f *Feed) Congested() bool { return f.congested && !f.Client.Closed() }

// checkSpools returns why the feed must end. Its goroutine may be stuck in a write, and not find out.
func (f *Feed) checkSpools(now time.Time) error {
	var progress int64
	f.congested = false
	for _, s := range f.spools {
		if err := s.Err(); err != nil {
			return err
		}
		congested, drained := s.Congested()
		f.congested, progress = f.congested || congested, progress+drained
	}
	if f.stall.TooLong(now, f.congested, progress) {
		return errors.New("neither the receiver nor the disk takes what waits to be sent")
	}
	return nil
}

// Tend must be called in each turn.
func (f *Feed) Tend() {
	now := f.env.Front.Now
	if err := f.checkSpools(now); err != nil {
		f.fail(err)
		return
	}
	switch {
	case !f.begun && now.Sub(f.keptAlive) > time.Second:
		f.keptAlive = now
		f.Client.Send([]byte{'\n'})
	case f.job == nil && !f.mute && now.Sub(f.Client.Active) > f.env.Config.ReplTimeout:
		f.fail(errors.New("silent for repl-timeout"))
	case f.tail != nil && f.writers == 1 && f.job == nil && f.tail.Len() < directBelow:
		f.tail.CloseWrite()
		f.tail = nil
	case f.tail != nil && f.writers == 0 && f.Online:
		f.drainTail()
	}
}

// consume reads REPLCONF ACK offset [FACK offset | SAVED offset], and ignores anything else.
func (f *Feed) consume(input []byte) (used int) {
	for {
		var parser resp.Parser
		args, size, err := parser.Next(input[used:], f.args[:0])
		if err == nil && size == 0 && len(input)-used > maxAck {
			err = errors.New("a message is too long")
		}
		if err != nil {
			f.fail(err)
		}
		if size == 0 {
			return used
		}
		f.args, used = args, used+size
		if len(args) >= 3 && engine.Is(args[0], "replconf") && engine.Is(args[1], "ack") {
			f.acknowledge(args[2:])
		}
	}
}

func (f *Feed) acknowledge(args [][]byte) {
	acked, ok := resp.ParseInt(args[0])
	if !ok || !f.begun {
		return
	}
	f.Online, f.Acked, f.AckedAt = true, max(f.Acked, replication.Offset(acked)), f.env.Front.Now
	f.Persists, f.Synced = len(args) == 3 && engine.Is(args[1], "fack"), 0
	if len(args) == 3 {
		synced, _ := resp.ParseInt(args[2])
		f.Synced = replication.Offset(synced)
	}
	if f.OnAck != nil {
		f.OnAck()
	}
}
