package main

import (
	"bytes"
	"net"
	"time"

	"github.com/slotkv/slotkv/internal/netloop"
)

// serveFloor answers every so many bytes with a fixed reply, through the system calls that a node makes.
// What it costs is the kernel's, which no server can go below.
func serveFloor(port string, requestSize int, reply string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		return err
	}
	poller, err := netloop.NewPoller()
	if err != nil {
		return err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if socket, err := netloop.Take(conn); err == nil {
				_ = poller.Watch(socket, 0, netloop.Readable) // the load fails if it is not answered
			}
		}
	}()
	input := make([]byte, 64<<10)
	replies := bytes.Repeat([]byte(reply), len(input)/requestSize)
	for {
		for _, event := range poller.Wait(time.Hour) {
			n, err := event.Socket.Read(input)
			if err == nil {
				_, err = event.Socket.Write(replies[:n/requestSize*len(reply)])
			}
			if err != nil {
				event.Socket.Close()
			}
		}
	}
}
