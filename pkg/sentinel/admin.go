package sentinel

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/gossip"
)

const (
	forwardTimeout = time.Second            // for reaching the leader, and again for its reply
	askTimeout     = 400 * time.Millisecond // likewise, if this sentinel can answer instead
	maxForwarded   = 4 * topology.MaxMessage
)

// cmdQuickStatus is topology.CmdStatus without the probes. Sentinels ask it for Sentinel's clients, who may be many.
const cmdQuickStatus = "SLOTKV.QUICKSTATUS"

// A tryAgain is a failure that leaves the outcome of a command unknown.
type tryAgain struct{ error }

// A command is one of clusterctl's. It takes JSON, or nothing, and returns a value for JSON. The leader runs it if there is one.
// Any sentinel can run one that takes nothing, since that changes nothing.
type command struct {
	arity int
	run   func(s *sentinel, argument []byte) (any, error)
}

var commands = map[string]command{
	topology.CmdStatus:         {1, (*sentinel).probedStatus},
	cmdQuickStatus:             {1, (*sentinel).status},
	topology.CmdEvents:         {1, (*sentinel).events},
	topology.CmdAddShards:      changes(addShards),
	topology.CmdMove:           changes(planner.NewMoves),
	topology.CmdFailover:       changes(planner.NewFailover),
	topology.CmdAddReplica:     changes(planner.NewReplica),
	topology.CmdRemoveNode:     changes(removeNode),
	topology.CmdRemoveShard:    changes(planner.NewRetireShard),
	topology.CmdAcknowledge:    changes(acknowledge),
	topology.CmdImport:         changes(recordImport),
	topology.CmdSetOption:      changes(setOption),
	topology.CmdPlace:          changes(place),
	topology.CmdDrain:          changes(drain),
	topology.CmdSetUsers:       {2, (*sentinel).setUsers},
	topology.CmdRemoveSentinel: {2, (*sentinel).removeSentinel},
}

// ownCommands are run by the sentinel that gets them, since they are for when there is no leader to trust.
var ownCommands = map[string]command{
	topology.CmdRecover: {2, (*sentinel).recoverCluster},
	topology.CmdHolding: {2, (*sentinel).takeHolding},
	cmdInvite:           {2, (*sentinel).takeInvitation},
	cmdOwnSurvey:        {1, (*sentinel).ownSurvey},
}

func findCommand(name string) (cmd command, known, own bool) {
	if cmd, own = ownCommands[name]; own {
		return cmd, true, true
	}
	cmd, known = commands[name]
	return cmd, known, false
}

// execute returns the reply to a request, which has the same form in RESP2 and RESP3.
func (s *sentinel) execute(ctx context.Context, args [][]byte, mayForward bool) []byte {
	name := strings.ToUpper(string(args[0]))
	cmd, known, own := findCommand(name)
	switch {
	case !known && name != gossip.CmdPeer:
		return errorReply(fmt.Sprintf("ERR unknown command '%.64s'; this is a slotkv sentinel, which holds no keys", args[0]))
	case len(args) != cmd.arity:
		return errorReply(wrongArity(name).Error())
	}
	if leader := s.raft.Leader(); mayForward && !own && leader != "" && leader != s.id {
		timeout := forwardTimeout
		if cmd.arity == 1 {
			timeout = askTimeout
		}
		reply, err := s.forward(ctx, leader, args, timeout)
		switch {
		case err == nil:
			return reply
		case cmd.arity == 1:
		case errors.Is(err, errNoLeader):
			return jsonReply(nil, err)
		default:
			return errorReply("TRYAGAIN the leader has not answered: " + err.Error())
		}
	}
	return jsonReply(cmd.run(s, args[len(args)-1]))
}

func wrongArity(name string) error {
	return fmt.Errorf("ERR wrong number of arguments for '%s' command", strings.ToLower(name))
}

// call runs a command on the leader, as a client would, and decodes its reply.
func (s *sentinel) call(ctx context.Context, value any, args ...[]byte) error {
	return decodeReply(s.execute(ctx, args, true), value)
}

func decodeReply(reply []byte, value any) error {
	head, body, _ := bytes.Cut(reply, []byte("\r\n"))
	if text, failed := bytes.CutPrefix(head, []byte("-")); failed {
		return errors.New(string(text))
	}
	if err := json.Unmarshal(body, value); err != nil {
		return fmt.Errorf("ERR the leader's reply cannot be read: %w", err)
	}
	return nil
}

func jsonReply(value any, err error) []byte {
	if _, unknown := errors.AsType[tryAgain](err); unknown {
		return errorReply("TRYAGAIN " + err.Error())
	} else if err != nil {
		return errorReply("ERR " + err.Error())
	}
	text, _ := json.Marshal(value) // A map and a status have no field that can fail.
	var w resp.Writer
	w.Bulk(text)
	return w.Buf
}

func (s *sentinel) forward(ctx context.Context, leader string, args [][]byte, timeout time.Duration) ([]byte, error) {
	conn, err := s.gossip.Dial(ctx, leader, gossip.ForCommand, timeout)
	if err != nil {
		return nil, fmt.Errorf("%w that answers: %w", errNoLeader, err)
	}
	if isCommand(args, topology.CmdStatus) {
		timeout += gossip.ProbeTimeout
	}
	return sendCommand(conn, args, timeout)
}

// sendCommand sends another sentinel one command, returns its reply, and closes the stream.
func sendCommand(conn net.Conn, args [][]byte, timeout time.Duration) ([]byte, error) {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(timeout)) // If it fails, so does the write.
	var request resp.Writer
	request.Bulks(args...)
	if _, err := conn.Write(request.Buf); err != nil {
		return nil, err
	}
	// A reply has one line if it is an error, and two if it is JSON.
	reply, err := io.ReadAll(io.LimitReader(conn, maxForwarded))
	lines := bytes.Count(reply, []byte("\r\n"))
	if err == nil && (lines == 0 || reply[0] == '$' && lines == 1) {
		err = io.ErrUnexpectedEOF
	}
	return reply, err
}

var errNoLeader = tryAgain{errors.New(topology.NoLeader)}

// changes returns a command that reads a request, and commits the change that plan makes of it.
func changes[Request any](plan func(planner.View, Request) (planner.Change, error)) command {
	return command{arity: 2, run: func(s *sentinel, argument []byte) (any, error) {
		var request Request
		if err := readRequest(argument, &request); err != nil {
			return nil, err
		}
		return s.change(func(v planner.View) (planner.Change, error) { return plan(v, request) })
	}}
}

func readRequest(argument []byte, request any) error {
	// A move takes 4 KB once it is read, however short its text, so they are counted first.
	var count struct{ Moves []struct{} }
	_ = json.Unmarshal(argument, &count)
	if len(count.Moves) > planner.MaxMoves {
		return fmt.Errorf("at most %d moves can be under way", planner.MaxMoves)
	}
	if err := json.Unmarshal(argument, request); err != nil {
		return fmt.Errorf("the request cannot be read: %.200w", err)
	}
	return nil
}

func (s *sentinel) change(plan func(planner.View) (planner.Change, error)) (*topology.Map, error) {
	// A leader that has just lost its majority would store the change, and might commit it long after the request has failed.
	if !s.raft.Leading() || s.raft.Map() == nil || !s.raft.HasMajority() {
		return nil, errNoLeader
	}
	for {
		_, view := s.view(s.raft.Map())
		if err := s.outdated(view); err != nil {
			return nil, err
		}
		change, err := plan(view)
		if err == nil {
			_, err = planner.Apply(view.Map, change)
		}
		if err != nil {
			return nil, err
		}
		outcomes, err := s.commit(change)
		if err != nil {
			return nil, tryAgain{err}
		}
		if outcomes[0].Err == nil { // Otherwise another change came first, and this one is planned again.
			return outcomes[0].Map, nil
		}
	}
}

func addShards(v planner.View, request topology.AddShards) (planner.Change, error) {
	if count := len(slices.Concat(request.Shards...)); max(count, len(request.Shards)) > planner.MaxNodes {
		return planner.Change{}, fmt.Errorf("a cluster has at most %d nodes", planner.MaxNodes)
	}
	return planner.NewShards(v, request)
}

func removeNode(_ planner.View, id topology.NodeID) (planner.Change, error) {
	return planner.Change{RetireNode: &planner.RetireNode{Node: id}}, nil
}

func acknowledge(_ planner.View, version uint64) (planner.Change, error) {
	return planner.Change{Acknowledge: &planner.Acknowledge{Version: version}}, nil
}

func recordImport(_ planner.View, request planner.Import) (planner.Change, error) {
	return planner.Change{Import: &request}, nil
}

func (s *sentinel) removeSentinel(argument []byte) (any, error) {
	var id string
	if err := readRequest(argument, &id); err != nil {
		return nil, err
	}
	if !s.raft.Leading() {
		return nil, errNoLeader
	}
	s.gossip.Probe(context.Background())
	if err := planner.CheckRemoveServer(append(s.otherServers(0), planner.RaftServer{ID: s.id, InGroup: true, Voter: true, Live: true}), id); err != nil {
		return nil, err
	}
	if err := s.changeMembership(planner.MembershipChange{Action: planner.RemoveServer, ID: id}); err != nil {
		return nil, tryAgain{err}
	}
	return s.raft.Map(), nil
}
