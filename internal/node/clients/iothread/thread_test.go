package iothread

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"reflect"
	"testing"

	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

// connect returns a Thread, a connection that it serves, and the other end of that.
func connect(t *testing.T) (*Thread, *Conn, net.Conn, <-chan struct{}) {
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	check(err)
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	check(err)
	t.Cleanup(func() { _ = client.Close() })
	accepted, err := listener.Accept()
	check(err)
	socket, _, err := netpoll.Adopt(accepted)
	check(err)

	woken := make(chan struct{}, 1024)
	thread, err := Start(func() { woken <- struct{}{} })
	check(err)
	conn := thread.Add(socket, nil)
	thread.Flush()
	t.Cleanup(func() {
		conn.Close()
		thread.Stop()
	})
	return thread, conn, client, woken
}

func TestAThreadParsesWholeRequestsAndLeavesTheRest(t *testing.T) {
	thread, conn, client, woken := connect(t)
	const whole, part = "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", "*1\r\n$4\r\nPI"
	if _, err := io.WriteString(client, whole+part); err != nil {
		t.Fatal(err)
	}
	<-woken
	batch := thread.Next()
	defer thread.GiveBack(batch)
	d := batch.Deliveries[0]
	want := []Request{{Args: [][]byte{[]byte("GET"), []byte("k")}, End: len(whole)}}
	if d.Conn != conn || string(d.Input) != whole+part || !reflect.DeepEqual(d.Requests, want) {
		t.Errorf("got input %q with requests %q", d.Input, fmt.Sprint(d.Requests))
	}
}

func TestAThreadTakesOneWindowOfOutputAndSaysWhenThereIsRoom(t *testing.T) {
	thread, conn, client, woken := connect(t)
	output := bytes.Repeat([]byte("0123456789"), window/5)
	if taken := conn.Write(output); taken != window {
		t.Fatalf("it took %d bytes, want %d", taken, window)
	}
	thread.Flush()
	got := make([]byte, window)
	if _, err := io.ReadFull(client, got); err != nil || !bytes.Equal(got, output[:window]) {
		t.Fatalf("the output came changed, or not at all: %v", err)
	}
	<-woken
	batch := thread.Next()
	defer thread.GiveBack(batch)
	if d := batch.Deliveries[0]; d.Input != nil || d.Err != nil || conn.Unsent() != 0 {
		t.Errorf("got %+v with %d bytes unsent, want news of room", d, conn.Unsent())
	}
}
