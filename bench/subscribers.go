package main

import (
	"context"
	"fmt"
	"io"
	"net"
)

const channel = "news"

// subscribe gives a server so many subscribers of the channel, which read all that comes until the scene ends.
func (s *stage) subscribe(p *server, count int) {
	request := load{command: []string{"SUBSCRIBE", channel}}.frame()
	for range count {
		conn, err := net.Dial("tcp", p.addr)
		if !s.ok(err) {
			return
		}
		s.cleanups = append(s.cleanups, func() { _ = conn.Close() })
		buf := make([]byte, 64<<10)
		s.ok(exchange(conn, request, 1, buf))
		go func() {
			for err := error(nil); err == nil; {
				_, err = conn.Read(buf)
			}
		}()
	}
}

// stillSubscribed fails if a server has dropped slow subscribers, and so had less to do.
func (s *stage) stillSubscribed(p *server, count int) {
	if left := p.client.PubSubNumSub(context.Background(), channel).Val()[channel]; left != int64(count) {
		s.ok(fmt.Errorf("%d of %d subscribers are left", left, count))
	}
}

// exchange sends requests on a connection that blocks, and reads so many replies.
func exchange(conn io.ReadWriter, requests []byte, replies int, buf []byte) error {
	_, err := conn.Write(requests)
	for counter := (replyCounter{missing: replies}); err == nil && (counter.missing > 0 || counter.skip > 0); {
		var n int
		n, err = conn.Read(buf)
		if err == nil {
			err = counter.take(buf[:n])
		}
	}
	return err
}
