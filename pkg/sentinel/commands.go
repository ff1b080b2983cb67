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

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/mesh"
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

// A command takes JSON, or nothing, and returns a value for JSON. The leader runs it if there is one.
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
	topology.CmdRemoveSentinel: {2, (*sentinel).removeSentinel},
}

// execute returns the reply to a request, which has the same form in RESP2 and RESP3.
func (s *sentinel) execute(ctx context.Context, args [][]byte, mayForward bool) []byte {
	name := strings.ToUpper(string(args[0]))
	cmd, known := commands[name]
	switch {
	case !known && name != mesh.CmdPeer:
		return errorReply(fmt.Sprintf("ERR unknown command '%.64s'; this is a slotkv sentinel, which holds no keys", args[0]))
	case len(args) != cmd.arity:
		return errorReply(wrongArity(name).Error())
	}
	if leader := s.ledger.Leader(); mayForward && leader != "" && leader != s.id {
		timeout := forwardTimeout
		if cmd.arity == 1 {
			timeout = askTimeout
		}
		reply, err := s.forward(ctx, leader, args, timeout)
		if err == nil {
			return reply
		} else if cmd.arity > 1 {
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
	head, body, _ := bytes.Cut(s.execute(ctx, args, true), []byte("\r\n"))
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
	conn, err := s.mesh.Dial(ctx, leader, mesh.ForCommand, timeout)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if isCommand(args, topology.CmdStatus) {
		timeout += mesh.ProbeTimeout
	}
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

// probedStatus counts a sentinel that has only just stopped as down.
func (s *sentinel) probedStatus([]byte) (any, error) {
	s.mesh.Probe(context.Background())
	return s.status(nil)
}

// status names a leader only if it is this sentinel, so that no other view passes for the leader's.
func (s *sentinel) status([]byte) (any, error) {
	leading := s.ledger.Leading()
	m := s.ledger.Map()
	status := topology.Status{Map: m, Expected: s.Sentinels, Sentinels: []topology.SentinelStatus{{
		ID: s.id, Addr: s.mesh.Addr(), Up: true, Leader: leading,
		Voter: slices.Contains(s.ledger.Seats(), planner.Seat{ID: s.id, Seated: true, Voter: true}),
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
	status.Nodes, status.Waiting, status.Stalled = s.nodes.health(m), view.Waiting(), view.Stalled()
	if err := s.outdated(view); err != nil && leading {
		status.Outdated = err.Error()
	}
	for _, node := range m.Nodes {
		if leading && node.Down {
			status.Nodes[node.ID] = topology.Health{Report: status.Nodes[node.ID].Report}
		}
	}
	return status, nil
}

func (s *sentinel) events([]byte) (any, error) { return s.ledger.Events(), nil }
