package sentinel

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/decide"
	"github.com/slotkv/slotkv/internal/resp"
	"github.com/slotkv/slotkv/internal/topology"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/mesh"
)

const (
	forwardTimeout = time.Second // for reaching the leader, and again for its reply
	maxForwarded   = 4 * topology.MaxMessage
)

// A tryAgain is a failure that leaves the outcome of a command unknown.
type tryAgain struct{ error }

// A command takes JSON, or nothing, and returns a value for JSON. The leader runs it if there is one.
type command struct {
	arity int
	run   func(s *sentinel, argument []byte) (any, error)
}

var commands = map[string]command{
	topology.CmdStatus:    {1, (*sentinel).status},
	topology.CmdAddShards: {2, (*sentinel).addShards},
	topology.CmdMove:      {2, (*sentinel).addMoves},
}

// execute returns the reply to a request.
func (s *sentinel) execute(ctx context.Context, args [][]byte, mayForward bool) []byte {
	var w resp.Writer
	name := strings.ToUpper(string(args[0]))
	cmd, known := commands[name]
	switch {
	case name == "PING" && len(args) == 1:
		w.Status("PONG")
	case name == "PING" && len(args) == 2:
		w.Bulk(args[1])
	case !known && name != "PING" && name != mesh.CmdPeer:
		w.Error(fmt.Sprintf("ERR unknown command '%.64s'; this is a slotkv sentinel, which holds no keys", args[0]))
	case len(args) != cmd.arity:
		w.Error(fmt.Sprintf("ERR wrong number of arguments for '%s' command", strings.ToLower(name)))
	default:
		if leader := s.ledger.Leader(); mayForward && leader != "" && leader != s.id {
			reply, err := s.forward(ctx, leader, args)
			if err == nil {
				return reply
			} else if name != topology.CmdStatus {
				return errorReply("TRYAGAIN the leader has not answered: " + err.Error())
			}
		}
		return jsonReply(cmd.run(s, args[len(args)-1]))
	}
	return w.Buf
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

func (s *sentinel) forward(ctx context.Context, leader string, args [][]byte) ([]byte, error) {
	conn, err := s.mesh.Dial(ctx, leader, mesh.ForCommand, forwardTimeout)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(forwardTimeout)) // If it fails, so does the write.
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

func (s *sentinel) addShards(argument []byte) (any, error) {
	var request topology.AddShards
	return s.change(argument, &request, func(v decide.View) (decide.Change, error) {
		if count := len(slices.Concat(request.Shards...)); max(count, len(request.Shards)) > decide.MaxNodes {
			return decide.Change{}, fmt.Errorf("a cluster has at most %d nodes", decide.MaxNodes)
		}
		return decide.NewShards(v, request)
	})
}

func (s *sentinel) addMoves(argument []byte) (any, error) {
	// A move takes 4 KB once it is read, however short its text, so they are counted first.
	var count struct{ Moves []struct{} }
	if _ = json.Unmarshal(argument, &count); len(count.Moves) > decide.MaxMoves {
		return nil, fmt.Errorf("at most %d moves can be under way", decide.MaxMoves)
	}
	var request decide.AddMoves
	return s.change(argument, &request, func(v decide.View) (decide.Change, error) {
		change := decide.Change{AddMoves: &request}
		_, err := decide.Apply(v.Map, change)
		return change, err
	})
}

// change reads a request, and commits the change that plan makes of it.
func (s *sentinel) change(argument []byte, request any, plan func(decide.View) (decide.Change, error)) (any, error) {
	if err := json.Unmarshal(argument, request); err != nil {
		return nil, fmt.Errorf("the request cannot be read: %.200w", err)
	}
	if !s.ledger.Leading() || s.ledger.Map() == nil {
		return nil, tryAgain{errors.New("the sentinels have no leader")}
	}
	_, view := s.view(s.ledger.Map())
	change, err := plan(view)
	if err != nil {
		return nil, err
	}
	outcomes, err := s.commit(change)
	if err != nil {
		return nil, tryAgain{err}
	}
	return outcomes[0].Map, outcomes[0].Err
}

// status names a leader only if it is this sentinel, so that no other view passes for the leader's.
func (s *sentinel) status([]byte) (any, error) {
	leading := s.ledger.Leading()
	m := s.ledger.Map()
	status := topology.Status{Map: m, Expected: s.Sentinels, Sentinels: []topology.SentinelStatus{{
		ID: s.id, Addr: s.mesh.Addr(), Up: true, Leader: leading,
		Voter: slices.Contains(s.ledger.Seats(), decide.Seat{ID: s.id, Seated: true, Voter: true}),
	}}}
	for _, seat := range s.otherSeats(0) {
		if seat.Seated || seat.Live {
			status.Sentinels = append(status.Sentinels, topology.SentinelStatus{ID: seat.ID, Addr: s.addrOf(seat.ID), Up: seat.Live, Voter: seat.Voter})
		}
	}
	slices.SortStableFunc(status.Sentinels, func(a, b topology.SentinelStatus) int { return strings.Compare(a.Addr, b.Addr) })
	if m == nil {
		return status, nil
	}
	_, view := s.view(m)
	status.Nodes, status.Waiting = s.nodes.health(m), view.Waiting()
	for _, node := range m.Nodes {
		if leading && node.Down {
			status.Nodes[node.ID] = topology.Health{Report: status.Nodes[node.ID].Report}
		}
	}
	return status, nil
}
