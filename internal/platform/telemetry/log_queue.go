package telemetry

import (
	"io"
	"log/slog"
	"os"
	"sync"
	"time"
)

const (
	maxQueuedLog = 1 << 20     // bytes that wait for a slow reader; further lines are dropped and counted
	flushTimeout = time.Second // for the reader to take the last lines
)

// OpenLog returns a logger that never waits for whoever reads out, and a function to call before the
// process ends. A pipe or terminal that nobody reads would otherwise stop the process at its next line.
func OpenLog(out *os.File, asJSON bool, level slog.Leveler) (log *slog.Logger, flush func()) {
	if info, err := out.Stat(); err == nil && info.Mode().IsRegular() {
		return NewLogger(out, asJSON, level), func() {}
	}
	q := &logQueue{out: out, direct: NewLogger(out, asJSON, nil)}
	return NewLogger(q, asJSON, level), q.flush
}

// A logQueue passes lines on from a goroutine, which runs while there are any.
type logQueue struct {
	out    io.Writer
	direct *slog.Logger // writes to out

	mu      sync.Mutex
	queued  []byte
	dropped int
	drained chan struct{} // closed when the goroutine ends; nil while there is none
}

func (q *logQueue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.queued) >= maxQueuedLog {
		q.dropped++
		return len(line), nil
	}
	q.queued = append(q.queued, line...)
	if q.drained == nil {
		q.drained = make(chan struct{})
		go q.drain()
	}
	return len(line), nil
}

func (q *logQueue) drain() {
	for {
		lines, dropped := q.take()
		if lines == nil {
			return
		}
		_, _ = q.out.Write(lines) // There is nowhere to report a failure.
		if dropped > 0 {
			q.direct.Warn("lines were dropped, since the log was not read fast enough", "lines", dropped)
		}
	}
}

// take empties the queue. If it was empty, the goroutine must end.
func (q *logQueue) take() (lines []byte, dropped int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	lines, dropped = q.queued, q.dropped
	q.queued, q.dropped = nil, 0
	if lines == nil {
		close(q.drained)
		q.drained = nil
	}
	return lines, dropped
}

func (q *logQueue) flush() {
	q.mu.Lock()
	drained := q.drained
	q.mu.Unlock()
	if drained == nil {
		return
	}
	select {
	case <-drained:
	case <-time.After(flushTimeout):
	}
}
