package sentinel

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/gossip"
)

func encode(words ...string) string {
	var w resp.Writer
	w.Strings(words...)
	return string(w.Buf)
}

func dial(t *testing.T, network, addr string) net.Conn {
	conn, err := net.Dial(network, addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return conn
}

// exchange sends bytes, ends its side, and returns all that comes back.
func exchange(conn net.Conn, input string) string {
	_, _ = io.WriteString(conn, input)
	_ = conn.(*net.TCPConn).CloseWrite()
	output, _ := io.ReadAll(conn)
	return string(output)
}

func TestRepliesToGoodAndBadInput(t *testing.T) {
	t.Parallel()
	p := newProcess(t, 1).start()
	before := p.awaitMap("a map", anyMap)
	for _, c := range [][2]string{
		{"PING\r\nping hello\r\nQUIT\r\n", "+PONG\r\n$5\r\nhello\r\n+OK\r\n"},
		{"PING a b\r\n", "-ERR wrong number of arguments for 'ping'"},
		{"GET k\r\n", "-ERR unknown command 'GET'; this is a slotkv sentinel"},
		{"*1\r\n$-2\r\n", "-ERR Protocol error"},
		{"*1\r\n$9223372036854775807\r\n", "-ERR Protocol error"},
		{"*9223372036854775807\r\n", "-ERR Protocol error"},
		{encode(topology.CmdMove), "-ERR wrong number of arguments"},
		{encode(topology.CmdMove, "["), "-ERR the request cannot be read"},
		{encode(topology.CmdMove, "null"), "-ERR give at least one move"},
		{encode(topology.CmdMove, `{"moves":[{"from":1,"to":2,"slots":"0-99999"}]}`), "is not a slot"},
		{encode(topology.CmdMove, `{"moves":[{"from":1,"to":2,"slots":"0"}]}`), "-ERR there is no shard 1"},
		{encode(topology.CmdMove, `{"moves":[`+strings.Repeat("0,", 50000)+`0]}`), "at most 2048 moves"},
		{encode(topology.CmdAddShards, `{"shards":[[]]}`), "-ERR give at least one shard"},
		{encode(topology.CmdAddShards, `{"shards":[["x"]]}`), `-ERR no node has the id "x"`},
		{encode(topology.CmdAddShards, `{"last_shard":7}`), "-ERR the last shard is 0, not 7"},
		{encode(topology.MsgReport), "a node may send only"},
		{encode(topology.MsgReport, "{"), "the report cannot be read"},
		{encode(topology.MsgReport, "{}"), "a node id and a run id must have"},
		{encode(topology.MsgReport, `{"id":"a","run":"1","addr":"a b:1"}`), "is not host:port"},
		{encode(gossip.CmdPeer), "-ERR wrong number of arguments"},
		{encode(gossip.CmdPeer, `{"format":9}`), "only greetings of format 2"},
		{encode(gossip.CmdPeer, `{"format":2,"purpose":"x"}`), "unknown purpose"},
		{encode(gossip.CmdPeer, `{"format":2,"purpose":"raft","cluster":"other"}`), "belongs to another cluster"},
		{encode(gossip.CmdPeer, `{"format":2,"purpose":"raft","to":"x","cluster":"`+before.Cluster+`"}`), "meant for another sentinel"},
	} {
		if got := exchange(dial(t, "tcp", p.addr()), c[0]); !strings.Contains(got, c[1]) {
			t.Errorf("%.100q got %q, want %q", c[0], got, c[1])
		}
	}

	id := p.status().Sentinels[0].ID
	for first := range 16 {
		noise := string(rune(first)) + strings.Repeat("\xdd\xff", 40)
		for _, purpose := range []gossip.Purpose{gossip.ForGossip, gossip.ForRaft, gossip.ForCommand} {
			conn, reply := dial(t, "tcp", p.addr()), make([]byte, len(id)+3)
			_, _ = io.WriteString(conn, encode(gossip.CmdPeer, fmt.Sprintf(`{"format":2,"purpose":%q,"to":%q,"cluster":%q}`, purpose, id, before.Cluster)))
			if _, err := io.ReadFull(conn, reply); err != nil || string(reply) != "+"+id+"\r\n" {
				t.Fatalf("a greeting for %s got %q, %v", purpose, reply, err)
			}
			exchange(conn, noise)
		}
		_, _ = io.WriteString(dial(t, "udp", p.addr()), noise)
	}
	if after := p.awaitMap("a map", anyMap); after.Version != before.Version {
		t.Errorf("bad input has changed the map to %+v", after)
	}
}

type farConn struct{ net.Conn }

func (farConn) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }

func TestProtectedModeRefusesOtherHosts(t *testing.T) {
	for protected, want := range map[bool]string{true: "-DENIED", false: "+PONG\r\n"} {
		near, far := net.Pipe()
		s := &sentinel{Config: Config{ProtectedMode: protected}}
		go func() {
			defer far.Close()
			s.serve(t.Context(), &client{conn: farConn{far}, stream: resp.NewStream(strings.NewReader("PING\r\n"), 100)})
		}()
		if got, _ := io.ReadAll(near); !strings.HasPrefix(string(got), want) {
			t.Errorf("with protected mode %v: got %q, want %q", protected, got, want)
		}
	}
}

func TestBadStartsSayWhy(t *testing.T) {
	t.Parallel()
	running := newProcess(t, 1).start()
	udp, err := net.ListenPacket("udp", loopback(freePort()))
	if err != nil {
		t.Fatal(err)
	}
	defer udp.Close()
	for want, spoil := range map[string]func(*Config){
		"--port":          func(c *Config) { c.Port = 70000 },
		"--sentinels":     func(c *Config) { c.Sentinels = -1 },
		"--down-after-ms": func(c *Config) { c.DownAfter = time.Millisecond },
		"at most 500,":    func(c *Config) { c.DownAfter, c.Lease = time.Second, 501*time.Millisecond },
		"at least 30":     func(c *Config) { c.Lease = 29 * time.Millisecond },
		"--join":          func(c *Config) { c.Join = []string{"nowhere"} },
		"--announce-host": func(c *Config) { c.AnnounceHost = "host:1" },
		running.Dir:       func(c *Config) { c.Dir = running.Dir },
		running.addr():    func(c *Config) { c.Port = running.Port },
		"listen udp":      func(c *Config) { c.Port = udp.LocalAddr().(*net.UDPAddr).Port },
		"raft.db": func(c *Config) {
			_ = os.WriteFile(filepath.Join(c.Dir, "raft.db"), bytes.Repeat([]byte("x"), 1<<16), 0o600)
		},
	} {
		config := newProcess(t, 1).Config
		spoil(&config)
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		if err := Run(ctx, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that names %s", err, want)
		}
		cancel()
	}
}
