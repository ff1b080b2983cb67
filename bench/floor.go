package main

import (
	"bytes"
	"net"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

// serveFloor answers every so many bytes with a fixed reply, through the system calls that a node makes.
// What it costs is the kernel's.
func serveFloor(port string, requestSize int, reply string) error {
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	if err != nil {
		return err
	}
	poller, err := netpoll.NewPoller()
	if err != nil {
		return err
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if socket, err := netpoll.Take(conn); err == nil {
				_ = poller.Watch(socket, 0, netpoll.Readable) // the load fails if it is not answered
			}
		}
	}()
	const room = netpoll.LeastRoom
	input := make([]byte, room*netpoll.BatchSize)
	replies := bytes.Repeat([]byte(reply), room/requestSize)
	var reads, writes []netpoll.Op
	for {
		for events := range slices.Chunk(poller.Wait(time.Hour), netpoll.BatchSize) {
			reads, writes = reads[:0], writes[:0]
			for i, event := range events {
				reads = append(reads, netpoll.Op{Conn: netpoll.Conn{Socket: event.Socket}, Buf: input[i*room:][:room]})
			}
			poller.Read(reads)
			for _, read := range reads {
				if read.Err != nil {
					read.Conn.Socket.Close()
				} else {
					writes = append(writes, netpoll.Op{Conn: read.Conn, Buf: replies[:read.N/requestSize*len(reply)]})
				}
			}
			poller.Write(writes) // a socket that has failed fails its next read too
		}
	}
}
