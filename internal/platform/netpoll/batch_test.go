package netpoll

import (
	"errors"
	"fmt"
	"io"
	"testing"

	"golang.org/x/sys/unix"
)

func newPoller(t *testing.T) *Poller {
	p, err := NewPoller()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	return p
}

func pairs(t *testing.T, count int) (near []Op, far []Socket) {
	for range count {
		ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		if err := errors.Join(err, unix.SetNonblock(ends[0], true), unix.SetNonblock(ends[1], true)); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(Socket(ends[0]).Close)
		t.Cleanup(Socket(ends[1]).Close)
		near, far = append(near, Op{Conn: Conn{Socket: Socket(ends[0])}}), append(far, Socket(ends[1]))
	}
	return near, far
}

// The rounds take the kernel's queue of completions round several times.
func TestEachSocketOfABatchHasItsOwnBytes(t *testing.T) {
	p := newPoller(t)
	near, far := pairs(t, BatchSize)
	for round := range 20 * BatchSize {
		some := near[:round%BatchSize+1]
		for i := range some {
			some[i].Buf = fmt.Append(nil, round, "-", i)
		}
		p.Write(some)
		for i := range some {
			echo := make([]byte, 20)
			n, _ := far[i].Read(echo)
			if _, err := far[i].Write(echo[:n]); err != nil || some[i].N != n {
				t.Fatalf("wrote %d bytes, of which %d came: %v", some[i].N, n, err)
			}
			some[i].Buf = make([]byte, 20)
		}
		p.Read(some)
		for i, got := range some {
			if want := fmt.Sprint(round, "-", i); string(got.Buf[:got.N]) != want || got.Err != nil {
				t.Fatalf("read %q and %v, want %q", got.Buf[:got.N], got.Err, want)
			}
		}
	}
}

func TestOneSocketsTroubleLeavesTheOthersAlone(t *testing.T) {
	const quiet, ended, invalid, sound = 0, 1, 2, 3
	p := newPoller(t)
	near, far := pairs(t, 4)
	near[invalid].Conn.Socket = -1
	_, err := far[sound].Write([]byte("x"))
	if err := errors.Join(err, unix.Shutdown(int(far[ended]), unix.SHUT_RDWR)); err != nil {
		t.Fatal(err)
	}
	for i := range near {
		near[i].Buf = make([]byte, 16<<20) // more than a socket takes
	}
	check := func(i int, moved bool, want error) {
		t.Helper()
		if got := near[i]; got.N > 0 != moved || got.N == len(got.Buf) || !errors.Is(got.Err, want) {
			t.Errorf("socket %d: %d bytes and %v, want %v", i, got.N, got.Err, want)
		}
	}

	p.Read(near)
	check(quiet, false, nil)
	check(ended, false, io.EOF)
	check(invalid, false, unix.EBADF)
	check(sound, true, nil)

	p.Write(near)
	check(quiet, true, nil)
	check(ended, false, unix.EPIPE)
	check(sound, true, nil)
	p.Write(near)
	check(quiet, false, nil)
}
