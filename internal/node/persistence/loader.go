package persistence

import (
	"errors"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/platform/bulk"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

// inFlight batches may be between a Loader's goroutine and the end of their turn.
const inFlight = 4

// A Loader carries batches of commands from a goroutine that decodes them to a Replayer on the loop,
// which goes on answering clients in between.
type Loader struct {
	// Pace, if set, is called on the loop after each batch. It must see to it that next is called, now
	// or later, to make room for another.
	Pace func(next func())

	mailbox  *netpoll.Mailbox
	replayer *engine.Replayer
	room     chan []byte
	failed   chan struct{}

	err  error  // the loop's, until failed is closed
	rest []byte // the loop's: the start of a transaction
}

// NewLoader returns a Loader for a Replayer that nothing else uses meanwhile.
func NewLoader(mailbox *netpoll.Mailbox, replayer *engine.Replayer) *Loader {
	l := &Loader{mailbox: mailbox, replayer: replayer, room: make(chan []byte, inFlight), failed: make(chan struct{})}
	for range inFlight {
		l.room <- nil
	}
	return l
}

// Emit hands a batch to the loop.
func (l *Loader) Emit(batch []byte) error {
	select {
	case buf := <-l.room:
		buf = append(buf[:0], batch...)
		l.mailbox.Post(func() { l.apply(buf) })
		return nil
	case <-l.failed:
		return l.err
	case <-l.mailbox.Stopped():
		return netpoll.ErrStopped
	}
}

func (l *Loader) apply(buf []byte) {
	if l.err != nil {
		return
	}
	input := buf
	if len(l.rest) > 0 {
		input = append(l.rest, buf...) //nolint:gocritic // rest is assigned below
	}
	used, err := l.replayer.Apply(input)
	if err != nil {
		l.Fail(err)
		return
	}
	if used > bulk.Large { // The log may share part of either, so neither is written over.
		l.rest, buf = nil, nil
	}
	l.rest = append(l.rest[:0], input[used:]...)
	if next := func() { l.room <- buf }; l.Pace != nil {
		l.Pace(next)
	} else {
		next()
	}
}

// Fail makes the Loader apply nothing more. Only the loop may call it.
func (l *Loader) Fail(err error) {
	if l.err == nil {
		l.err = err
		close(l.failed)
	}
}

// Finish waits until all that was emitted has been applied.
func (l *Loader) Finish() error {
	return l.mailbox.Call(func() error {
		if len(l.rest) > 0 {
			l.Fail(errors.New("the data ends inside a transaction"))
		}
		return l.err
	})
}
