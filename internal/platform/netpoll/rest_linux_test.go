//go:build !portable

package netpoll

import (
	"testing"
	"time"
)

func TestARestingLoopWakesForEachEventAndGetsUpWhenItIsBusy(t *testing.T) {
	p := newPoller(t)
	near, far := pairs(t, 1)
	if err := p.Watch(near[0].Conn.Socket, 0, Readable); err != nil {
		t.Fatal(err)
	}
	p.noteQuiet(restAfter)
	for range 50 {
		go func() { _, _ = far[0].Write([]byte("x")) }()
		if events := p.Wait(time.Hour); len(events) != 1 || p.bed == nil {
			t.Fatalf("events %v, bed %v", events, p.bed)
		}
		if events := p.Wait(time.Hour); len(events) != 1 {
			t.Fatalf("a socket that is still ready gives %v", events)
		}
		_, _ = near[0].Conn.Socket.Read(make([]byte, 1))
		if events := p.Wait(time.Millisecond); len(events) != 0 {
			t.Fatalf("a quiet socket gives %v", events)
		}
	}
	_, _ = far[0].Write([]byte("x"))
	for range 10 {
		p.Wait(time.Hour)
	}
	if p.bed != nil {
		t.Error("a busy loop is still watched by Go's poller")
	}
}
