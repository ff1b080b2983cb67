package main

import (
	"bytes"
	"net"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/netloop"
)

// serveFloor answers every so many bytes with a fixed reply, through the system calls that a node makes.
// What it costs is the kernel's.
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
	const room = netloop.LeastRoom
	input := make([]byte, room*netloop.BatchSize)
	replies := bytes.Repeat([]byte(reply), room/requestSize)
	var reads, writes []netloop.Transfer
	for {
		for events := range slices.Chunk(poller.Wait(time.Hour), netloop.BatchSize) {
			reads, writes = reads[:0], writes[:0]
			for i, event := range events {
				reads = append(reads, netloop.Transfer{Socket: event.Socket, Buf: input[i*room:][:room]})
			}
			poller.Read(reads)
			for _, read := range reads {
				if read.Err != nil {
					read.Socket.Close()
				} else {
					writes = append(writes, netloop.Transfer{Socket: read.Socket, Buf: replies[:read.N/requestSize*len(reply)]})
				}
			}
			poller.Write(writes) // a socket that has failed fails its next read too
		}
	}
}
