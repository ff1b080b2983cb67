package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// stragglerPatience is how long a recovery waits for nodes that may have been started only just now.
const stragglerPatience = 3 * time.Second

// A RecoverPlan says which map the sentinels take from the nodes, and what may be lost.
type RecoverPlan struct {
	topology.RecoveryPlan
	// Resumed is set if a recovery is under way already, so that only a wait is left.
	Resumed bool
}

// PlanRecover has the sentinels survey the nodes. It fails if a majority of them is alive and current.
func (c *Client) PlanRecover(ctx context.Context) (*RecoverPlan, error) {
	w, patience := c.newWait(), min(stragglerPatience, c.Timeout/2)
	for {
		plan, err := c.askRecover(ctx, w, topology.Recover{})
		if err != nil {
			return nil, err
		}
		// Old copies pass for current, and blank ones for a new cluster, until they hear a node.
		unsure := len(plan.Doubts) > 0 || plan.Needless && plan.Nodes < max(1, len(plan.Map.Nodes))
		switch {
		case plan.Needless && isRecovering(plan.Map):
			return &RecoverPlan{RecoveryPlan: *plan, Resumed: true}, nil
		case unsure && time.Since(w.since) < patience:
			if err := w.announce(ctx, "more nodes to answer"); err != nil {
				return nil, err
			}
		case plan.Needless:
			return nil, fmt.Errorf("there is nothing to recover: a majority of the sentinels is alive and current, by what %s can tell; see `clusterctl status`",
				Count(plan.Nodes, "node"))
		default:
			return &RecoverPlan{RecoveryPlan: *plan}, nil
		}
	}
}

// askRecover asks the sentinels in turn until one gives a plan. To repeat a request does no harm.
func (c *Client) askRecover(ctx context.Context, w *wait, request topology.Recover) (*topology.RecoveryPlan, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	for {
		plan := new(topology.RecoveryPlan)
		err := c.ask(ctx, plan, topology.CmdRecover, body)
		switch {
		case err == nil && plan.Map == nil:
			return nil, errors.New("the sentinel's plan has no map; use the clusterctl that came with it")
		case err == nil, isRefusal(err):
			return plan, err
		}
		c.nextSentinel()
		if err := w.announce(ctx, fmt.Sprintf("the sentinels to survey the nodes (%v)", err)); err != nil {
			return nil, err
		}
	}
}

// ApplyRecover carries out a plan, with its doubts and no others. It returns when the sentinels that have answered
// vote, and each shard that has nodes up serves again.
func (c *Client) ApplyRecover(ctx context.Context, plan *RecoverPlan) (*Status, error) {
	done := &plan.RecoveryPlan
	if !plan.Resumed {
		var err error
		done, err = c.askRecover(ctx, c.newWait(), topology.Recover{Apply: true, Accepted: plan.Doubts})
		switch {
		case err != nil:
			return nil, fmt.Errorf("%w; it is safe to run this again", err)
		case done.Needless && done.Map.Recovery.First.Version == 0:
			return nil, errors.New("nothing has been changed: a majority of the sentinels has come back meanwhile, and is current")
		case !done.Needless && !done.Applied:
			return nil, errors.New("nothing has been changed, since more may be lost than the plan has shown; run this again")
		}
	}
	_, err := c.await(ctx, func(status *topology.Status) string {
		return recoveryLacks(status, done.Map.Recovery.First.Version, len(done.Sentinels))
	})
	if err != nil {
		return nil, carriedOn(err)
	}
	return c.Status(ctx)
}

// isRecovering reports whether a shard that has nodes up has had no primary since a recovery.
func isRecovering(m *topology.Map) bool {
	return slices.ContainsFunc(m.Shards, func(shard topology.Shard) bool { return shard.KnownUpTo != 0 && len(upIn(m, shard.ID)) > 0 })
}

// upIn returns the nodes of a shard that are not down, and can have its data.
func upIn(m *topology.Map, shard topology.ShardID) []topology.Node {
	return slices.DeleteFunc(m.NodesOf(shard), func(node topology.Node) bool { return node.Down || node.Foreign })
}

// recoveryLacks says what the recovery that began with a version has yet to bring about, or returns "".
func recoveryLacks(status *topology.Status, version uint64, sentinels int) string {
	m := status.Map
	voters := slices.DeleteFunc(slices.Clone(status.Sentinels), func(s topology.SentinelStatus) bool { return !s.Up || !s.Voter })
	switch {
	case m.Version < version:
		return "the sentinels to take up the recovered map"
	case status.Outdated != "":
		return "the nodes to follow, but " + status.Outdated
	case len(voters) < min(sentinels, status.Expected):
		return "the other sentinels to join"
	}
	for i := range m.Shards {
		shard := &m.Shards[i]
		nodes := upIn(m, shard.ID)
		if why := outage(status, shard); why != "" && len(nodes) > 0 {
			return fmt.Sprintf("shard %d: %s", shard.ID, why)
		}
		for _, node := range nodes {
			if memberTrouble(status, shard, node) == Syncing {
				return node.Addr + " to be in sync"
			}
		}
	}
	return behind(status, untroubled(status, m.Nodes), m.Recovery.First.Version+1)
}
