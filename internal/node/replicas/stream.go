package replicas

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/node/persistence"
	"github.com/slotkv/slotkv/internal/node/persistence/spool"
	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	spillAbove  = bulk.Large // unsent bytes at which a stream turns to a spool
	directBelow = 1 << 20    // spooled bytes at which it turns back
	maxAck      = 4 << 10    // a longer message from the receiver ends the stream
)

// A Stream sends a log, perhaps after a snapshot, to one receiver. While that keeps up, the loop writes to its
// socket directly. Otherwise the log goes through a spool and a goroutine, so a slow receiver costs disk
// and not memory. Only the loop may use a Stream.
type Stream struct {
	Client *clients.Client
	// Online is set by the receiver's first acknowledgement. The log does not follow a marked snapshot until then.
	Online bool
	// Acked is how much of the log the receiver holds, and Synced how much on its disk: in its AOF if it
	// Persists, and otherwise in a snapshot.
	Acked, Synced replication.Offset
	Persists      bool
	AckedAt       time.Time
	// OnAck, if set, gets each acknowledgement.
	OnAck func(replication.Ack)

	config    *config.Config
	mailbox   *netpoll.Mailbox
	logger    *slog.Logger
	snapshots *persistence.Snapshotter
	job       *persistence.SnapshotJob // until the snapshot has been sent
	begun     bool                     // records belong in the stream
	capabilities

	spoolLimit int64
	tail       *spool.Spool   // takes the records, if the loop does not send them
	spools     []*spool.Spool // that goroutines have yet to finish
	writers    int            // goroutines: one that sends, and at most one that waits for it
	congested  bool
	stall      spool.Stall
	previous   chan struct{} // closed when the newest goroutine has finished
	ctx        context.Context
	written    atomic.Int64
	keptAlive  time.Time
	args       [][]byte
}

// NewStream makes a stream of the running command's client, and calls onClose when it has ended. Resume or Snapshot
// must follow.
func (set *Set) NewStream(client *clients.Client, onClose func()) *Stream {
	ctx, cancel := context.WithCancel(context.Background())
	s := &Stream{
		Client: client, AckedAt: client.Now(), ctx: ctx,
		config: set.config, mailbox: set.mailbox, logger: set.logger, snapshots: set.shipper.Snapshots,
		spoolLimit: math.MaxInt64,
	}
	client.Trusted = true
	client.Mute = 0
	client.Consume = s.consume
	client.OnClose = func() {
		cancel()
		if s.job != nil {
			s.snapshots.Cancel(s.job)
		}
		for _, queue := range s.spools {
			queue.Abort(io.ErrClosedPipe)
		}
		onClose()
	}
	client.Suspend() // so that what it has sent already goes to consume
	client.Resume()
	return s
}

// Resume starts with a status line. The log follows at once.
func (s *Stream) Resume(status string) {
	s.Client.Session.Reply.Status(status)
	s.begun = true
}

// Snapshot starts with a snapshot of some slots, after the status line that begin returns at the snapshot's moment.
func (s *Stream) Snapshot(of slots.Set, begin func(replication.Stamp) string) {
	s.job = &persistence.SnapshotJob{Slots: of, ForPeer: true, Begin: func(at replication.Stamp) {
		job, dir := s.job, s.config.Dir
		s.begun = true
		if !s.legacy {
			s.Resume(begin(at))
		}
		s.newTail()
		s.write(func(w io.Writer) error {
			if s.sized {
				return sendSized(w, job, dir)
			}
			return sendMarked(w, job)
		}, func() {
			s.job, s.Client.Active = nil, s.Client.Now()
			s.Online = s.Online || s.sized
			if s.snapshotOnly {
				s.Client.Close()
			}
		})
	}}
	s.snapshots.Add(s.job)
}

// Send adds records to the stream.
func (s *Stream) Send(records []byte) {
	switch _, unsent := s.Client.Buffered(); {
	case !s.begun || s.snapshotOnly || s.Client.Closed() || len(records) == 0:
	case s.tail != nil:
		s.tail.Write(records)
	case unsent+len(records) <= spillAbove:
		s.Client.Send(records)
	default:
		s.newTail()
		s.tail.Write(records)
		s.drainTail()
	}
}

func (s *Stream) newTail() {
	s.tail = spool.New(s.config.Dir, min(s.config.SpoolLimit, s.spoolLimit))
	s.spools = append(s.spools, s.tail)
}

func (s *Stream) drainTail() {
	tail := s.tail
	s.write(func(w io.Writer) error { return persistence.Drain(w, tail) }, func() {
		tail.Abort(io.EOF)
		s.spools = slices.DeleteFunc(s.spools, func(other *spool.Spool) bool { return other == tail })
	})
}

// write has a goroutine send what the loop has not sent yet and then what produce writes, once the
// goroutine before it has finished. The loop calls done afterwards.
func (s *Stream) write(produce func(io.Writer) error, done func()) {
	unsent, raw, err := s.Client.Cork()
	if err != nil {
		s.fail(err)
		return
	}
	conn := peers.Wrap(s.ctx, raw, s.config.ReplTimeout)
	previous, finished := s.previous, make(chan struct{})
	s.previous = finished
	s.writers++
	go func() {
		defer close(finished)
		defer conn.Close()
		if previous != nil {
			<-previous
		}
		w := countingWriter{conn, &s.written}
		_, err := w.Write(unsent)
		if err == nil {
			err = produce(w)
		}
		if err != nil {
			_ = raw.(interface{ CloseWrite() error }).CloseWrite() // nothing may follow the gap
		}
		s.mailbox.Post(func() {
			s.writers--
			if err != nil {
				s.fail(err)
				return
			}
			done()
			if s.writers == 0 {
				s.Client.Uncork()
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

func (s *Stream) fail(err error) {
	if !s.Client.Closed() {
		s.logger.Warn("closing a replication stream", "receiver", s.Client.Addr, "error", err)
		s.Client.Close()
	}
}

// Progress returns a number that rises as long as the stream gets anywhere.
func (s *Stream) Progress() int64 { return s.written.Load() + int64(s.Acked) }

// Begun reports whether the stream has stopped waiting for its snapshot to begin.
func (s *Stream) Begun() bool { return s.begun }

// Congested reports whether, as of the last Advance, so much waited in memory that nothing should be added.
func (s *Stream) Congested() bool { return s.congested && !s.Client.Closed() }

// checkSpools returns why the stream must end. Its goroutine may be stuck in a write, and not find out.
func (s *Stream) checkSpools(now time.Time) error {
	var progress int64
	s.congested = false
	for _, queue := range s.spools {
		if err := queue.Err(); err != nil {
			return err
		}
		congested, drained := queue.Congested()
		s.congested = s.congested || congested
		progress += drained
	}
	if s.stall.TooLong(now, s.congested, progress) {
		return errors.New("neither the receiver nor the disk takes what waits to be sent")
	}
	return nil
}

// Advance enforces the time limits, and turns between the spool and the socket. It must be called in each turn.
func (s *Stream) Advance() {
	now := s.Client.Now()
	if err := s.checkSpools(now); err != nil {
		s.fail(err)
		return
	}
	switch {
	case !s.begun && now.Sub(s.keptAlive) > time.Second:
		s.keptAlive = now
		s.Client.Send([]byte{'\n'})
	case s.job == nil && !s.legacy && now.Sub(s.Client.Active) > s.config.ReplTimeout:
		s.fail(errors.New("silent for repl-timeout"))
	case s.tail != nil && s.writers == 1 && s.job == nil && s.tail.Len() < directBelow:
		s.tail.CloseWrite()
		s.tail = nil
	case s.tail != nil && s.writers == 0 && s.Online:
		s.drainTail()
	}
}

// consume reads REPLCONF ACK offset [FACK offset | SAVED offset], and ignores anything else.
func (s *Stream) consume(input []byte) (used int) {
	for {
		var parser resp.Parser
		args, size, err := parser.Next(input[used:], s.args[:0])
		if err == nil && size == 0 && len(input)-used > maxAck {
			err = errors.New("a message is too long")
		}
		if err != nil {
			s.fail(err)
		}
		if size == 0 {
			return used
		}
		s.args = args
		used += size
		if len(args) >= 3 && engine.Is(args[0], "replconf") && engine.Is(args[1], "ack") {
			s.acknowledge(args[2:])
		}
	}
}

func (s *Stream) acknowledge(args [][]byte) {
	acked, ok := resp.ParseInt(args[0])
	if !ok || !s.begun {
		return
	}
	s.Online, s.Acked, s.AckedAt = true, max(s.Acked, replication.Offset(acked)), s.Client.Now()
	s.Persists = len(args) == 3 && engine.Is(args[1], "fack")
	s.Synced = 0
	if len(args) == 3 {
		synced, _ := resp.ParseInt(args[2])
		s.Synced = replication.Offset(synced)
	}
	if s.OnAck != nil {
		s.OnAck(replication.Ack{Applied: s.Acked, Persisted: s.Synced, Logs: s.Persists})
	}
}
