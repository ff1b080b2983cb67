package mesh

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// CmdPeer opens a stream between sentinels. Its argument is a Hello, and its reply a status with the
// recipient's id. The caller sends nothing more until it has that reply.
const CmdPeer = "SLOTKV.PEER"

const (
	helloFormat = 2
	maxHello    = 1024 // bytes; a longer one is refused
)

// A Purpose says what a stream carries.
type Purpose string

// The purposes of a stream.
const (
	ForRaft    Purpose = "raft"
	ForGossip  Purpose = "gossip"
	ForCommand Purpose = "command" // one command for the leader, and its reply
	forProbe   Purpose = "probe"   // nothing: it shows who has an address
)

// A Hello names whom a stream is meant for. Raft's messages do not, and another sentinel at a voter's
// address must never vote in its place.
type Hello struct {
	Format  int     `json:"format"`
	Purpose Purpose `json:"purpose"`
	Cluster string  `json:"cluster,omitempty"`
	To      string  `json:"to,omitempty"`
}

type refusal string

func (r refusal) Error() string { return "it has refused: " + string(r) }

// Dial opens a stream to the sentinel with an id.
func (m *Mesh) Dial(ctx context.Context, id string, purpose Purpose, timeout time.Duration) (net.Conn, error) {
	m.mu.Lock()
	peer, known := m.peers[id]
	m.mu.Unlock()
	if !known {
		return nil, fmt.Errorf("sentinel %.8s has not been heard", id)
	}
	conn, _, err := m.open(ctx, peer.Route.String(), Hello{Purpose: purpose, To: id}, timeout)
	return conn, err
}

func (m *Mesh) open(ctx context.Context, addr string, hello Hello, timeout time.Duration) (conn net.Conn, id string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	dialed, err := m.options.Credentials.Dial(ctx, "tcp", addr)
	if err != nil {
		return nil, "", err
	}
	keep := context.AfterFunc(ctx, func() { _ = dialed.Close() })
	hello.Format, hello.Cluster = helloFormat, m.options.Cluster()
	if id, err = greet(dialed, hello); err != nil {
		return nil, "", err
	}
	if !keep() {
		return nil, "", ctx.Err()
	}
	return dialed, id, nil
}

func greet(conn net.Conn, hello Hello) (id string, err error) {
	text, _ := json.Marshal(hello) // Its fields cannot fail.
	var request resp.Writer
	request.Strings(CmdPeer, string(text))
	if _, err := conn.Write(request.Buf); err != nil {
		return "", err
	}
	line, err := bufio.NewReader(conn).ReadSlice('\n')
	if err != nil {
		return "", err
	}
	id, accepted := strings.CutPrefix(strings.TrimSpace(string(line)), "+")
	if !accepted {
		return "", refusal(fmt.Sprintf("%.300s", strings.TrimPrefix(id, "-")))
	}
	return id, nil
}

// Check reads the argument of CmdPeer, or says why the stream is refused.
func (m *Mesh) Check(argument []byte) (hello Hello, err error) {
	if len(argument) > maxHello || json.Unmarshal(argument, &hello) != nil || hello.Format != helloFormat {
		return hello, fmt.Errorf("this sentinel reads only greetings of format %d; give all sentinels the same release", helloFormat)
	}
	if m.isForeign(hello.Cluster) {
		return hello, fmt.Errorf("this sentinel belongs to another cluster, %s", m.options.Cluster())
	}
	switch hello.Purpose {
	case ForGossip, forProbe:
		return hello, nil
	case ForRaft, ForCommand:
		if hello.To != m.options.ID || hello.Cluster == "" {
			return hello, errors.New("the stream is meant for another sentinel")
		}
		return hello, nil
	}
	return hello, fmt.Errorf("unknown purpose %.32q", hello.Purpose)
}

// Gossip hands memberlist a stream, which it closes when it has done.
func (m *Mesh) Gossip(ctx context.Context, conn net.Conn) error {
	if _, err := m.start(ctx, conn.LocalAddr()); err != nil {
		return err
	}
	select {
	case m.transport.streams <- conn:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
