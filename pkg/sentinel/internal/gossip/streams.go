package gossip

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/raftlog"
)

// CmdPeer opens a stream between sentinels. Its argument is a Greeting, and its reply a status with the
// recipient's id. The caller sends nothing more until it has that reply.
const CmdPeer = "SLOTKV.PEER"

const (
	greetingFormat = 2
	maxGreeting    = 1024 // bytes; a longer one is refused
)

// A Purpose says what a stream carries.
type Purpose string

// The purposes of a stream.
const (
	ForRaft     Purpose = "raft"
	ForGossip   Purpose = "gossip"
	ForCommand  Purpose = "command"  // one command for the leader, and its reply
	ForRecovery Purpose = "recovery" // one command for a sentinel of any group, and its reply
	forProbe    Purpose = "probe"    // nothing: it shows who has an address
)

// A Greeting names whom a stream is meant for. Raft's messages do not, and another sentinel at a voter's
// address must never vote in its place.
type Greeting struct {
	Format  int     `json:"format"`
	Purpose Purpose `json:"purpose"`
	raftlog.Group
	Unformed bool   `json:"unformed,omitempty"`
	To       string `json:"to,omitempty"`
}

type refusal string

func (r refusal) Error() string { return "it has refused: " + string(r) }

// Dial opens a stream to the sentinel with an id.
func (p *Pool) Dial(ctx context.Context, id string, purpose Purpose, timeout time.Duration) (net.Conn, error) {
	p.mu.Lock()
	peer, known := p.peers[id]
	if stranger, heard := p.strangers[id]; heard && purpose == ForRecovery {
		peer, known = stranger, true
	}
	p.mu.Unlock()
	if !known {
		return nil, fmt.Errorf("sentinel %.8s has not been heard", id)
	}
	conn, _, err := p.open(ctx, peer.Route.String(), Greeting{Purpose: purpose, To: id}, timeout)
	return conn, err
}

func (p *Pool) open(ctx context.Context, addr string, greeting Greeting, timeout time.Duration) (conn net.Conn, id string, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	dialed, err := p.options.Credentials.Dial(ctx, "tcp", addr)
	if err != nil {
		return nil, "", err
	}
	keep := context.AfterFunc(ctx, func() { _ = dialed.Close() })
	greeting.Format = greetingFormat
	greeting.Group = p.options.Group()
	greeting.Unformed = p.options.Unformed()
	id, err = greet(dialed, greeting)
	if err != nil {
		return nil, "", err
	}
	if !keep() {
		return nil, "", ctx.Err()
	}
	return dialed, id, nil
}

func greet(conn net.Conn, greeting Greeting) (id string, err error) {
	text, _ := json.Marshal(greeting) // Its fields cannot fail.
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

// CheckGreeting reads the argument of CmdPeer, or says why the stream is refused.
func (p *Pool) CheckGreeting(argument []byte) (greeting Greeting, err error) {
	if len(argument) > maxGreeting || json.Unmarshal(argument, &greeting) != nil || greeting.Format != greetingFormat {
		return greeting, fmt.Errorf("this sentinel reads only greetings of format %d; give all sentinels the same release", greetingFormat)
	}
	// Sentinels that have founded a cluster for want of their folders must hear of the recovery of the old one.
	own, foreign := p.options.Group(), p.isForeign(greeting.Group)
	yields := greeting.Recovery.Version != 0 && p.options.Unformed() || own.Recovery.Version != 0 && greeting.Unformed
	if foreign && greeting.Cluster != own.Cluster && !yields {
		return greeting, fmt.Errorf("this sentinel belongs to another cluster, %s", own.Cluster)
	}
	switch greeting.Purpose {
	case ForGossip, forProbe:
		return greeting, nil
	case ForRaft, ForCommand, ForRecovery:
		if greeting.To != p.options.ID || greeting.Purpose != ForRecovery && (foreign || greeting.Cluster == "") {
			return greeting, errors.New("the stream is meant for another sentinel")
		}
		return greeting, nil
	}
	return greeting, fmt.Errorf("unknown purpose %.32q", greeting.Purpose)
}

// Serve hands memberlist a stream, which it closes when it has done.
func (p *Pool) Serve(ctx context.Context, conn net.Conn) error {
	if _, err := p.start(ctx, conn.LocalAddr()); err != nil {
		return err
	}
	select {
	case p.transport.streams <- conn:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// ProbeTimeout is the longest that Probe takes.
const ProbeTimeout = stateTTL

// Probe asks each live peer whether it still runs, and expires the state of one that does not answer.
// A peer has for as long as its state would have lasted, so a probe does not make a slow peer look dead.
func (p *Pool) Probe(ctx context.Context) {
	var probes sync.WaitGroup
	for _, peer := range p.Peers() {
		if peer.Live() {
			probes.Go(func() { p.probe(ctx, peer) })
		}
	}
	probes.Wait()
}

func (p *Pool) probe(ctx context.Context, peer Peer) {
	conn, id, err := p.open(ctx, peer.Route.String(), Greeting{Purpose: forProbe}, stateTTL-peer.Silence())
	if err == nil {
		_ = conn.Close()
	}
	if id == peer.ID {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if latest := p.peers[peer.ID]; latest.heardAt.Equal(peer.heardAt) && latest.Live() {
		latest.heardAt = time.Now().Add(-stateTTL)
		p.peers[peer.ID] = latest
	}
}
