package main

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

const (
	// number stands for digits in a command. Requests are built once and their digits rewritten, so that
	// one thread can saturate a server.
	number = "@@@@@@@@@@@@"
	// stall ends a run in which nothing is answered for this long.
	stall = 30 * time.Second
)

// A load is clients that each send a pipeline of one command, and the next when that is answered.
type load struct {
	command           []string
	clients, pipeline int
	numbers           int // each is below this
	// fill takes the numbers in order and ends after the last. A command's first number is divided by perKey.
	fill   bool
	perKey int
	// redial gives each pipeline a connection of its own.
	redial bool
}

// An outcome is what a load has seen.
type outcome struct {
	commands  int
	took      time.Duration
	latencies []time.Duration // of the pipelines, ascending
}

func (o outcome) quantile(q float64) time.Duration {
	if len(o.latencies) == 0 {
		return 0
	}
	return o.latencies[int(q*float64(len(o.latencies)-1))]
}

// A tape grows by small pieces. Copying one long slice would stall the load, and count as the server's delay.
type tape [][]time.Duration

func (t *tape) add(d time.Duration) {
	const piece = 1024
	if len(*t) == 0 || len((*t)[len(*t)-1]) == piece {
		*t = append(*t, make([]time.Duration, 0, piece))
	}
	last := &(*t)[len(*t)-1]
	*last = append(*last, d)
}

type caller struct {
	socket  netpoll.Socket
	request []byte
	unsent  []byte
	replies replyCounter
	sentAt  time.Time
	watched netpoll.Interest
}

type callers map[netpoll.Socket]*caller

func (all callers) dial(c *caller, addr string) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	c.socket, err = netpoll.Take(conn)
	if err == nil {
		all[c.socket], c.watched = c, 0
	}
	return err
}

func (all callers) redial(c *caller, poller *netpoll.Poller, addr string) error {
	err := poller.Watch(c.socket, c.watched, 0)
	delete(all, c.socket)
	c.socket.Close()
	return errors.Join(err, all.dial(c, addr))
}

func (all callers) hangUp() {
	for socket := range all {
		socket.Close()
	}
}

func (l load) frame() []byte {
	var w resp.Writer
	w.Strings(l.command...)
	return w.Buf
}

// numberer returns what writes the next numbers into a pipeline, and reports whether there were any.
func (l load) numberer() func(request []byte) bool {
	frame, next := l.frame(), 0
	var places []int
	for at := 0; at < len(frame); at++ {
		if bytes.HasPrefix(frame[at:], []byte(number)) {
			places, at = append(places, at), at+len(number)-1
		}
	}
	return func(request []byte) bool {
		more := !l.fill || next < l.numbers
		for ; len(request) > 0; request, next = request[len(frame):], next+1 {
			for i, at := range places {
				n := next % l.numbers
				if !l.fill {
					n = rand.IntN(l.numbers)
				}
				if i == 0 && l.perKey > 1 {
					n /= l.perKey
				}
				for digit := at + len(number) - 1; digit >= at; digit, n = digit-1, n/10 {
					request[digit] = byte('0' + n%10)
				}
			}
		}
		return more
	}
}

// run goes on until enough says so, which is asked before each pipeline.
func (l load) run(addr string, enough func(elapsed time.Duration) bool) (o outcome, err error) {
	poller, err := netpoll.NewPoller()
	if err != nil {
		return o, err
	}
	defer poller.Close()
	callers := callers{}
	defer callers.hangUp()
	for range l.clients {
		if err := callers.dial(&caller{request: bytes.Repeat(l.frame(), l.pipeline)}, addr); err != nil {
			return o, err
		}
	}
	var latencies tape
	renumber, began, waiting := l.numberer(), time.Now(), 0
	ask := func(c *caller, now time.Time) error {
		if enough(now.Sub(began)) || !renumber(c.request) {
			return nil
		}
		if l.redial && !c.sentAt.IsZero() {
			if err := callers.redial(c, poller, addr); err != nil {
				return err
			}
		}
		c.unsent, c.sentAt, c.replies.missing = c.request, now, l.pipeline
		waiting++
		return c.send(poller)
	}
	for _, c := range callers {
		err = errors.Join(err, ask(c, time.Now()))
	}
	for buf, heard := make([]byte, 1<<20), began; waiting > 0 && err == nil; {
		if time.Since(heard) > stall {
			return o, fmt.Errorf("no reply to %s for %v", l.command[0], stall)
		}
		for _, event := range poller.Wait(time.Second) {
			c := callers[event.Socket]
			answered, failure := c.advance(poller, event.Ready, buf)
			if answered {
				heard = time.Now()
				latencies.add(heard.Sub(c.sentAt))
				waiting--
				failure = ask(c, heard)
			}
			err = errors.Join(err, failure)
		}
	}
	return l.outcome(began, latencies), err
}

func (l load) outcome(began time.Time, latencies tape) outcome {
	o := outcome{took: time.Since(began), latencies: slices.Concat(latencies...)}
	o.commands = len(o.latencies) * l.pipeline
	slices.Sort(o.latencies)
	return o
}

func (c *caller) send(poller *netpoll.Poller) error {
	n, err := c.socket.Write(c.unsent)
	was := c.watched
	c.unsent, c.watched = c.unsent[n:], netpoll.Readable
	if len(c.unsent) > 0 {
		c.watched |= netpoll.Writable
	}
	return errors.Join(err, poller.Watch(c.socket, was, c.watched))
}

// advance reports whether the pipeline's last reply has come.
func (c *caller) advance(poller *netpoll.Poller, ready netpoll.Interest, buf []byte) (bool, error) {
	if ready&netpoll.Readable == 0 {
		return false, c.send(poller)
	}
	n, err := c.socket.Read(buf)
	if err == nil {
		err = c.replies.take(buf[:n])
	}
	return n > 0 && err == nil && c.replies.missing == 0 && c.replies.skip == 0, err
}

// A replyCounter counts down the values of a RESP2 stream.
type replyCounter struct {
	missing int
	skip    int    // bytes of a string that have yet to come
	line    []byte // that has not ended yet
}

func (r *replyCounter) take(data []byte) error {
	for {
		skipped := min(r.skip, len(data))
		data, r.skip = data[skipped:], r.skip-skipped
		line, rest, ended := bytes.Cut(data, []byte{'\n'})
		if !ended || len(r.line) > 0 {
			r.line = append(r.line, line...)
			line = r.line
		}
		if !ended {
			return nil
		}
		data, r.line = rest, r.line[:0]
		r.missing--
		switch line[0] {
		case '-':
			return fmt.Errorf("the server answered %q", line)
		case '*':
			r.missing += max(0, length(line))
		case '$':
			if n := length(line); n >= 0 {
				r.skip = n + len("\r\n")
			}
		}
	}
}

func length(header []byte) int {
	n, _ := strconv.Atoi(string(header[1 : len(header)-1]))
	return n
}
