package console

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/cluster/topology"
)

// A request asks for a plan.
type request struct {
	Kind     string           `json:"kind"`
	Shard    topology.ShardID `json:"shard"`    // failover
	To       string           `json:"to"`       // failover
	Place    string           `json:"place"`    // drain and undrain
	Replicas int              `json:"replicas"` // add-shard
	By       admin.Measure    `json:"by"`       // rebalance
}

// A description is what the page shows of a plan.
type description struct {
	ID       string             `json:"id"`
	Title    string             `json:"title"`
	Steps    []string           `json:"steps,omitempty"`
	Moves    []moveView         `json:"moves,omitempty"`
	Shares   []admin.ShardShare `json:"shares,omitempty"` // of the load
	Cautions []string           `json:"cautions,omitempty"`
	Idle     bool               `json:"idle"` // there is nothing to do
}

func (d *description) step(format string, args ...any) {
	d.Steps = append(d.Steps, legible(fmt.Sprintf(format, args...)))
}

func (d *description) caution(format string, args ...any) {
	d.Cautions = append(d.Cautions, legible(fmt.Sprintf(format, args...)))
}

// A plan is one of admin's, and what is needed to show it, to check it and to apply it.
type plan struct {
	description
	madeAt time.Time
	// basis stands for what the plan assumes of the cluster, and rebase returns what would stand for that now.
	basis  string
	rebase func(context.Context, *admin.Client) (string, error)
	apply  func(context.Context, *admin.Client) (outcome string, err error)
}

func (r request) plan(ctx context.Context, c *admin.Client) (p *plan, err error) {
	planner := map[string]func(context.Context, *admin.Client, *admin.Status) (*plan, error){
		"failover": r.failover, "drain": r.drain, "undrain": r.undrain, "add-shard": r.addShard, "rebalance": r.rebalance,
	}[r.Kind]
	if planner == nil {
		return nil, fmt.Errorf("%w: there is no operation %q", errBadRequest, r.Kind)
	}
	status, err := c.Status(ctx)
	if err == nil {
		p, err = planner(ctx, c, status)
	}
	if err != nil {
		return nil, err
	}
	if p.rebase == nil { // A plan that measures nothing holds for as long as planning again gives the same.
		p.rebase = func(ctx context.Context, c *admin.Client) (string, error) {
			again, err := r.plan(ctx, c)
			if err != nil {
				return "", err
			}
			return again.basis, nil
		}
		p.basis += fmt.Sprint(p.description)
	}
	return p, nil
}

func addrOf(status *admin.Status, name string) string {
	if i := slices.IndexFunc(status.Nodes, func(n admin.NodeStatus) bool { return string(n.Node.ID) == name }); i >= 0 {
		return status.Nodes[i].Node.Addr
	}
	return name
}

func (r request) failover(ctx context.Context, c *admin.Client, status *admin.Status) (*plan, error) {
	made, err := c.PlanFailover(ctx, admin.FailoverOptions{Shard: r.Shard, To: r.To})
	if err != nil {
		return nil, err
	}
	shard := &made.Shard
	p := &plan{basis: fmt.Sprint(shard.Epoch, shard.Primary, made.To.Member)}
	p.Title = fmt.Sprintf("Fail over shard %d", shard.ID)
	var candidates []string
	for _, n := range status.Nodes {
		if n.Node.Shard == shard.ID && n.State == admin.InSync && (made.To.ID == "" || made.To.ID == n.Node.ID) {
			candidates = append(candidates, n.Node.Addr)
		}
	}
	from := addrOf(status, string(shard.LastPrimary))
	switch {
	case made.To.ID != "" && made.To.Member == shard.Primary:
		p.Idle = true
		p.step("%s is the primary already.", from)
	case made.Requested:
		p.step("A handover is under way, and is waited for.")
	case len(candidates) == 0:
		p.caution("No replica that could take over is in sync, so the sentinels will refuse this unless one catches up.")
	default:
		p.step("%s pauses writes until its replicas have them all.", from)
		p.step("%s takes over as the primary.", strings.Join(candidates, " or "))
		p.step("%s becomes a replica. No acknowledged write is lost.", from)
	}
	p.apply = func(ctx context.Context, c *admin.Client) (string, error) {
		primary, err := c.ApplyFailover(ctx, made)
		if err != nil {
			return "", err
		}
		return fmt.Sprintf("The primary of shard %d is %s.", shard.ID, primary.Addr), nil
	}
	return p, nil
}

func (r request) drain(ctx context.Context, c *admin.Client, status *admin.Status) (*plan, error) {
	made, err := c.PlanDrain(ctx, r.Place)
	if err != nil {
		return nil, err
	}
	name := addrOf(status, made.Name)
	p := &plan{basis: made.Name}
	p.Title = "Drain " + legible(name)
	for _, shard := range made.Shards {
		p.step("Shard %d is handed over to a replica elsewhere.", shard)
	}
	p.step("%s gets no primary and no new role until it is undrained.", name)
	for _, shard := range made.Short {
		p.caution("Shard %d will refuse writes while %s is stopped (min-replicas-to-write); use `clusterctl add-replica` first.", shard, name)
	}
	p.apply = func(ctx context.Context, c *admin.Client) (string, error) {
		return name + " has no primary. After its maintenance, undrain it and rebalance.", c.ApplyDrain(ctx, made)
	}
	return p, nil
}

func (r request) undrain(_ context.Context, _ *admin.Client, status *admin.Status) (*plan, error) {
	name := addrOf(status, r.Place)
	p := new(plan)
	p.Title = "Undrain " + legible(name)
	p.step("%s may have primaries and new roles again. Nothing moves until a rebalance.", name)
	p.apply = func(ctx context.Context, c *admin.Client) (string, error) {
		wasDrained, err := c.Undrain(ctx, r.Place)
		if !wasDrained {
			return name + " was not drained.", err
		}
		return name + " is no longer drained. A rebalance gives it primaries again.", err
	}
	return p, nil
}

func (r request) addShard(ctx context.Context, c *admin.Client, _ *admin.Status) (*plan, error) {
	made, err := c.PlanAddShard(ctx, r.Replicas)
	if err != nil {
		return nil, err
	}
	shard := made.Shards[0]
	p := new(plan)
	p.Title = fmt.Sprintf("Add shard %d", shard.ID)
	p.step("%s becomes its primary.", shard.Primary.Addr)
	for _, replica := range shard.Replicas {
		p.step("%s becomes a replica.", replica.Addr)
	}
	p.step("It has no slots until a rebalance.")
	if len(shard.Replicas) == 0 {
		p.caution("With no replica, nothing can take over from its primary.")
	}
	p.apply = func(ctx context.Context, c *admin.Client) (string, error) {
		_, err := c.ApplyShards(ctx, made)
		return fmt.Sprintf("Shard %d is ready. Give it slots with a rebalance.", shard.ID), err
	}
	return p, nil
}

func (r request) rebalance(ctx context.Context, c *admin.Client, before *admin.Status) (*plan, error) {
	by := cmp.Or(r.By, admin.BySlots)
	made, err := c.PlanRebalance(ctx, admin.RebalanceOptions{By: by})
	if err != nil {
		return nil, err
	}
	p := &plan{basis: layout(before, made.Handovers)}
	p.Title = "Rebalance by " + string(by)
	p.Moves = each(made.Moves, viewMove)
	p.Idle = made.Empty()
	if p.Idle {
		p.step("There is nothing to move.")
	}
	if made.Load != nil {
		p.Shares = made.Load.Shards
		for _, note := range made.Load.Notes() {
			p.caution("%s", note)
		}
	}
	if made.Lump != nil {
		p.caution("%s", made.Lump.Note())
	}
	if len(made.Running) > 0 {
		p.step("The moves that are under way finish first.")
	}
	if len(made.Moves) > 0 {
		p.step("%s will move while the cluster serves. Clients see only redirects.", admin.Count(admin.SlotsIn(made.Moves), "slot"))
	}
	for _, handover := range made.Handovers {
		p.step("Shard %d is handed over from %s to %s.", handover.Shard, handover.From.Addr, handover.To.Addr)
	}
	if made.Pinned.Len() > 0 {
		p.caution("Slots %s were moved by hand, and stay; `clusterctl rebalance --reset` forgets that.", admin.Ranges(made.Pinned))
	}
	p.rebase = func(ctx context.Context, c *admin.Client) (string, error) {
		now, err := c.Status(ctx)
		if err != nil {
			return "", err
		}
		return layout(now, made.Handovers), nil
	}
	p.apply = func(ctx context.Context, c *admin.Client) (string, error) {
		return "The rebalance has finished.", c.ApplyMoves(ctx, made)
	}
	return p, nil
}

// layout is the basis of a rebalance: where the slots are bound for, what operators have chosen, and who leads
// the shards that are to be handed over.
func layout(status *admin.Status, handovers []admin.Handover) string {
	m := status.View.Map
	if m == nil {
		return ""
	}
	var basis strings.Builder
	fmt.Fprintln(&basis, m.Cluster, m.Weights, m.Pinned, m.Drained)
	for i, shard := range status.Shards {
		fmt.Fprintln(&basis, shard.ID, shard.Eventual, m.Shards[i].Retiring)
	}
	for _, handover := range handovers {
		if shard := m.Shard(handover.Shard); shard != nil {
			fmt.Fprintln(&basis, shard.Primary, shard.IsInSync(handover.To.Member))
		}
	}
	return basis.String()
}
