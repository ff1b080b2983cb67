package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// eventualSlots returns the slots that a shard will own once the running moves are done.
func eventualSlots(m *topology.Map, shard *topology.Shard) slots.Set {
	owned := shard.Slots
	for _, move := range m.Moves {
		switch shard.ID {
		case move.From:
			owned = owned.Without(move.Slots)
		case move.To:
			owned = owned.Union(move.Slots)
		}
	}
	return owned
}

// hasMoves reports whether each of the moves is running or done.
func hasMoves(m *topology.Map, moves []topology.Move) bool {
	return !slices.ContainsFunc(moves, func(move topology.Move) bool {
		target := m.Shard(move.To)
		return target == nil || move.Slots.Without(eventualSlots(m, target)).Len() > 0
	})
}

// SlotsIn returns how many slots some moves have together.
func SlotsIn(moves []topology.Move) (n int) {
	for _, move := range moves {
		n += move.Slots.Len()
	}
	return n
}

// awaitMoves reports the progress of moves that m has recorded, and returns when they are done and the
// primaries know it.
func (c *Client) awaitMoves(ctx context.Context, m *topology.Map, moves []topology.Move) error {
	if len(moves) == 0 {
		return nil
	}
	final, err := c.trackMoves(ctx, m.Version, moves)
	if err != nil {
		return fmt.Errorf("%w; the sentinels carry on with the moves, and running the command again picks them up", err)
	}
	if err := checkArrival(final, moves); err != nil {
		return err
	}
	_, err = c.await(ctx, func(status *topology.Status) string {
		serving := slices.DeleteFunc(slices.Clone(status.Map.Nodes), func(node topology.Node) bool {
			shard := status.Map.Shard(node.Shard)
			return shard == nil || shard.Primary != node.Member || trouble(status, node) != ""
		})
		return behind(status, serving, final.Version)
	})
	return err
}

// checkArrival says which of some moves that have left a map were given up.
func checkArrival(m *topology.Map, moves []topology.Move) error {
	for _, move := range moves {
		source := m.Shard(move.From)
		if source != nil && source.Slots.Intersect(move.Slots).Len() > 0 {
			return fmt.Errorf("slots %s stay in shard %d, since shard %d has no room for them; raise its maxmemory, or delete keys, and ask again",
				Ranges(source.Slots.Intersect(move.Slots)), move.From, move.To)
		}
	}
	return nil
}

// trackMoves returns the first map seen, from since on, in which the moves have ended.
// It times out only while they stand still.
func (c *Client) trackMoves(ctx context.Context, since uint64, moves []topology.Move) (*topology.Map, error) {
	c.report(MovesStarted{Moves: moves})
	defer c.report(MovesEnded{})
	w := c.newWait()
	var marks highWater
	for {
		status, err := c.leaderStatus(ctx, w)
		if err != nil {
			return nil, err
		}
		if status.Map.Version >= since {
			arrived, ended := countMoved(status.Map, moves)
			c.report(MovesAdvanced{Done: arrived})
			if ended == SlotsIn(moves) {
				return status.Map, nil
			}
			if marks.raise(status, ended) {
				w.progressed()
			}
		}
		if what := obstacle(status); what != "" {
			err = w.announce(ctx, what)
		} else {
			err = w.pause(ctx, "the moves to advance")
		}
		if err != nil {
			return nil, err
		}
	}
}

// countMoved returns how many slots of each move have arrived, and how many of all are no longer on their way.
// They differ by the slots of moves that were given up, which their source keeps.
func countMoved(m *topology.Map, moves []topology.Move) (arrived []int, ended int) {
	for _, move := range moves {
		done := move.Slots
		for _, running := range m.Moves {
			if running.From == move.From && running.To == move.To {
				done = done.Without(running.Slots)
			}
		}
		ended += done.Len()
		if source := m.Shard(move.From); source != nil {
			done = done.Without(source.Slots)
		}
		arrived = append(arrived, done.Len())
	}
	return arrived, ended
}

// obstacle says what holds up a move, or returns "".
func obstacle(status *topology.Status) string {
	if len(status.Stalled) > 0 {
		return "the moves to go on (" + status.Stalled[0] + ")"
	}
	for _, move := range status.Map.Moves {
		for _, id := range []topology.ShardID{move.From, move.To} {
			shard := status.Map.Shard(id)
			if shard == nil {
				continue
			}
			if why := outage(status, shard); why != "" {
				return fmt.Sprintf("shard %d: %s", id, why)
			}
			if why := status.Nodes[shard.Primary.ID].Report.Migration.Failed; why != "" {
				return fmt.Sprintf("shard %d to try its move again: %s", id, why)
			}
		}
	}
	return ""
}

// A highWater tells a large slot that is being copied from attempts that keep failing at one point.
type highWater struct {
	slots int
	bytes map[topology.NodeID]int64 // the most that each has reported since slots last rose
}

// raise reports whether the moves have come further than ever before.
func (h *highWater) raise(status *topology.Status, done int) (raised bool) {
	raised = h.bytes == nil || done > h.slots
	if raised {
		h.slots = done
		h.bytes = map[topology.NodeID]int64{}
	}
	for id, health := range status.Nodes {
		migration := health.Report.Migration
		running := slices.ContainsFunc(status.Map.Moves, func(m topology.Move) bool { return m.Attempt.ID == migration.Attempt })
		if running && migration.Bytes > h.bytes[id] {
			h.bytes[id] = migration.Bytes
			raised = true
		}
	}
	return raised
}
