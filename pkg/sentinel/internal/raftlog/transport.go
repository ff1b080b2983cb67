package raftlog

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/slotkv/slotkv/internal/cluster/planner"
)

const (
	callTimeout = 2 * time.Second
	retryEvery  = 100 * time.Millisecond
	pooledConns = 2 // for each peer: entries and heartbeats
)

// streams carry Raft's calls. A sentinel's Raft address is its id.
type streams struct {
	ctx      context.Context
	id       string
	dial     func(ctx context.Context, id string, timeout time.Duration) (net.Conn, error)
	accepted chan net.Conn
}

func (s *streams) Dial(id raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	return s.dial(s.ctx, string(id), timeout)
}

func (s *streams) Accept() (net.Conn, error) {
	select {
	case conn := <-s.accepted:
		return conn, nil
	case <-s.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (s *streams) Close() error    { return nil }
func (s *streams) Addr() net.Addr  { return s }
func (s *streams) Network() string { return "sentinel" }
func (s *streams) String() string  { return s.id }

// A transport adds retries to Raft's. It embeds the concrete type so that Raft still finds pre-vote.
type transport struct {
	*raft.NetworkTransport
	log *Log
}

// AppendEntries keeps trying for as long as the call is wanted. Raft's own back-off would leave a
// follower that has come back without entries for up to 10 s.
func (t transport) AppendEntries(id raft.ServerID, to raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	for {
		err := t.NetworkTransport.AppendEntries(id, to, request, reply)
		if err == nil {
			return nil
		}
		select {
		case <-t.log.streams.ctx.Done():
			return err
		case <-time.After(retryEvery):
		}
		if !t.log.replicatesTo(string(id), request.Term) {
			return err
		}
	}
}

func (l *Log) replicatesTo(id string, term uint64) bool {
	<-l.opened
	return l.raft.State() == raft.Leader && l.raft.CurrentTerm() == term &&
		slices.ContainsFunc(l.Servers(), func(server planner.RaftServer) bool { return server.ID == id })
}

// RequestPreVote keeps asking for as long as a slow disk has lengthened the election. A peer refuses until it too
// has missed the leader, which must not cost the whole time-out. An answer that came late is asked for again:
// the peer was writing, perhaps its vote for itself, and a second candidate would split the vote.
func (t transport) RequestPreVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse) error {
	deadline := time.Now().Add(t.log.electionTimer.electionTimeout() - heartbeatTimeout)
	for {
		asked := time.Now()
		*reply = raft.RequestPreVoteResponse{}
		err := retryPooled(func() error { return t.NetworkTransport.RequestPreVote(id, to, request, reply) })
		settled := err == nil && (reply.Term > request.Term || reply.Granted && time.Since(asked) < heartbeatTimeout)
		if settled || time.Now().After(deadline) {
			return err
		}
		time.Sleep(retryEvery)
		if !t.log.campaignsFor(request.Term) {
			return raft.ErrNotLeader
		}
	}
}

func (l *Log) campaignsFor(term uint64) bool {
	<-l.opened
	return l.raft.State() == raft.Candidate && l.raft.CurrentTerm() < term
}

func (t transport) RequestVote(id raft.ServerID, to raft.ServerAddress, request *raft.RequestVoteRequest, reply *raft.RequestVoteResponse) error {
	asked := time.Now()
	err := retryPooled(func() error { return t.NetworkTransport.RequestVote(id, to, request, reply) })
	if err == nil {
		t.log.electionTimer.gotVote(asked)
	}
	return err
}

// retryPooled tries a call once more than there are pooled connections. Those to a peer that has restarted
// are dead, and would otherwise cost an election each.
func retryPooled(call func() error) (err error) {
	for range pooledConns + 1 {
		err = call()
		if err == nil {
			break
		}
	}
	return err
}
