package admin

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// follow draws the progress of moves that m has recorded, and returns when they are done and the
// primaries know it.
func (c *Ctl) follow(ctx context.Context, m *topology.Map, moves []topology.Move) error {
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
				ranges(source.Slots.Intersect(move.Slots)), move.From, move.To)
		}
	}
	return nil
}

// trackMoves returns the first map seen, from since on, in which the moves have ended.
// It times out only while they stand still.
func (c *Ctl) trackMoves(ctx context.Context, since uint64, moves []topology.Move) (*topology.Map, error) {
	w := c.newWait()
	var view progressView = &lines{out: c.Out, moves: moves, tenths: make([]int, len(moves))}
	if c.Terminal {
		drawn := newBars(c.Out, moves)
		defer drawn.close()
		view, w.log = drawn, drawn.progress
	}
	var marks highWater
	for {
		status, err := c.leaderStatus(ctx, w)
		if err != nil {
			return nil, err
		}
		if status.Map.Version >= since {
			done := showProgress(view, status.Map, moves)
			if done == slotsIn(moves) {
				return status.Map, nil
			}
			if marks.raise(status, done) {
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

// showProgress returns how many of the moves' slots are no longer on their way.
func showProgress(view progressView, m *topology.Map, moves []topology.Move) (total int) {
	for i, move := range moves {
		done := move.Slots
		for _, running := range m.Moves {
			if running.From == move.From && running.To == move.To {
				done = done.Without(running.Slots)
			}
		}
		total += done.Len()
		if source := m.Shard(move.From); source != nil { // which keeps those of a move that was given up
			done = done.Without(source.Slots)
		}
		view.show(i, done.Len())
	}
	return total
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
		h.slots, h.bytes = done, map[topology.NodeID]int64{}
	}
	for id, health := range status.Nodes {
		transfer := health.Report.Migration
		running := slices.ContainsFunc(status.Map.Moves, func(m topology.Move) bool { return m.Attempt.ID == transfer.Attempt })
		if running && transfer.Bytes > h.bytes[id] {
			h.bytes[id], raised = transfer.Bytes, true
		}
	}
	return raised
}

// A progressView shows how many slots of each move, named by its index, are done.
type progressView interface {
	show(move, done int)
}

// lines writes a line each time that a move passes another tenth.
type lines struct {
	out    io.Writer
	moves  []topology.Move
	tenths []int
}

func (l *lines) show(move, done int) {
	total := l.moves[move].Slots.Len()
	if tenths := 10 * done / max(total, 1); tenths > l.tenths[move] {
		l.tenths[move] = tenths
		fmt.Fprintf(l.out, "%s: %d of %d slots moved\n", route(l.moves[move]), done, total)
	}
}

// bars draws a bar for each move.
type bars struct {
	progress *mpb.Progress
	bars     []*mpb.Bar
}

func newBars(out io.Writer, moves []topology.Move) *bars {
	b := &bars{progress: mpb.New(mpb.WithOutput(out), mpb.WithAutoRefresh())}
	for _, move := range moves {
		b.bars = append(b.bars, b.progress.AddBar(int64(move.Slots.Len()),
			mpb.BarWidth(pictureWidth/2),
			mpb.PrependDecorators(decor.Name(route(move), decor.WCSyncSpaceR)),
			mpb.AppendDecorators(decor.CountersNoUnit("%d of %d slots", decor.WCSyncWidth))))
	}
	return b
}

func (b *bars) show(move, done int) { b.bars[move].SetCurrent(int64(done)) }

func (b *bars) close() {
	for _, bar := range b.bars {
		bar.Abort(false) // This does nothing to a bar that is full.
	}
	b.progress.Wait()
}
