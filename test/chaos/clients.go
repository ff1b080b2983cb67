package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// clientsPerKey counts one that only reads. No held write keeps that one from asking a deposed primary.
	clientsPerKey = 3
	meanPause     = 60 * time.Millisecond // between one client's commands
	maxRedirects  = 3
)

// clients are the connections to the nodes, and what has come of their commands.
type clients struct {
	began       time.Time
	addrs       []string
	connections map[string]*redis.Client

	tokens                     atomic.Int64
	answered, refused, unknown atomic.Int64
}

func newClients(c *Cluster) *clients {
	all := &clients{began: time.Now(), connections: map[string]*redis.Client{}}
	for _, node := range c.Nodes {
		all.addrs, all.connections[node.Outside] = append(all.addrs, node.Outside), connect(c.Client, node.Outside)
	}
	return all
}

func (all *clients) close() {
	for _, connection := range all.connections {
		_ = connection.Close()
	}
}

// A client uses one key, and stays with a node for as long as that answers.
type client struct {
	*clients
	id   int
	addr string
}

// do sends a command, records what came of it, and reports whether it was answered. A command that got
// an error is left out of the history, so the check fails if it has had an effect.
func (c *client) do(h *history, cmd command) bool {
	args := []any{cmd.name, h.key}
	if cmd.argument != "" {
		args = append(args, cmd.argument)
	}
	for range maxRedirects {
		if c.connections[c.addr] == nil {
			c.addr = c.addrs[rand.IntN(len(c.addrs))]
		}
		called := time.Since(c.began)
		value, err := c.connections[c.addr].Do(context.Background(), args...).Result()
		if errors.Is(err, redis.Nil) {
			value, err = "", nil
		}
		if err == nil {
			h.add(c.id, cmd, reply{text: fmt.Sprint(value)}, called, time.Since(c.began))
			c.answered.Add(1)
			return true
		}
		var moved bool
		if c.addr, moved = redis.IsMovedError(err); moved {
			continue
		}
		if cmd.name != "GET" && mayHaveRun(err) {
			h.add(c.id, cmd, reply{unknown: true}, called, 0)
			c.unknown.Add(1)
			return false
		}
		break
	}
	c.refused.Add(1)
	return false
}

func mayHaveRun(err error) bool {
	_, refused := errors.AsType[redis.Error](err)
	failure, ok := errors.AsType[*net.OpError](err)
	return !refused && (!ok || failure.Op != "dial")
}

func (c *client) pick(h *history) command {
	token := fmt.Sprint(c.tokens.Add(1), " ")
	switch n := rand.IntN(10); {
	case c.id == 0 || n < 2 || !h.writable():
		return command{name: "GET"}
	case n < 8:
		return command{"APPEND", token}
	case n < 9:
		return command{"GETSET", token}
	}
	return command{name: "GETDEL"}
}

// load uses the keys until the function that it returns is called.
func (all *clients) load(keys []*history) (stop func()) {
	var stopped atomic.Bool
	var running sync.WaitGroup
	for _, h := range keys {
		for id := range clientsPerKey {
			running.Go(func() {
				for c := (client{clients: all, id: id}); !stopped.Load(); time.Sleep(rand.N(2 * meanPause)) {
					c.do(h, c.pick(h))
				}
			})
		}
	}
	return func() {
		stopped.Store(true)
		running.Wait()
	}
}
