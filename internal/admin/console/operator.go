package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/slotkv/slotkv/internal/admin"
)

const (
	// planTimeout bounds the making of a plan, which may have to measure every slot.
	planTimeout = 2 * time.Minute
	// planLife is how long a plan can be applied. What it has measured grows old too.
	planLife = 10 * time.Minute
	// The plans that wait for consent, the operations that are remembered, and the steps of each. The oldest are forgotten.
	maxPlans      = 16
	maxOperations = 20
	maxSteps      = 50
)

var (
	errOutdated = errors.New("the cluster has changed since this plan was made, so nothing was done; make a new plan")
	errExpired  = errors.New("this plan has been applied already, or is too old; make a new plan")
	errBusy     = errors.New("another operation is running; wait until it has finished")
)

// An operator keeps the plans that have been shown, and applies one at a time.
type operator struct {
	cluster
	timeout  time.Duration // of each wait of an operation
	planning sync.Mutex    // held while a plan is made
	applying sync.Mutex    // held from the check of a plan to the end of its operation

	mu         sync.Mutex
	plans      []*plan
	operations []*operation // newest first
}

// An operation is a plan that has been agreed to.
type operation struct {
	ID      string     `json:"id"`
	Title   string     `json:"title"`
	State   string     `json:"state"` // "running", "done" or "failed"
	Began   int64      `json:"began"`
	Ended   int64      `json:"ended"`
	Steps   []string   `json:"steps"`
	Moves   []moveView `json:"moves"`
	Outcome string     `json:"outcome"`
}

// plan changes nothing in the cluster.
func (o *operator) plan(ctx context.Context, asked request) (*description, error) {
	ctx, cancel := context.WithTimeout(ctx, planTimeout)
	defer cancel()
	o.planning.Lock()
	defer o.planning.Unlock()
	p, err := asked.plan(ctx, o.client())
	if err != nil {
		return nil, err
	}
	p.ID = rand.Text()
	p.madeAt = time.Now()
	o.mu.Lock()
	defer o.mu.Unlock()
	o.plans = append(o.plans[max(0, len(o.plans)+1-maxPlans):], p)
	return &p.description, nil
}

// apply returns once the operation has begun.
func (o *operator) apply(ctx context.Context, id string) error {
	if !o.applying.TryLock() {
		return errBusy
	}
	p, err := o.take(ctx, id)
	if err != nil {
		o.applying.Unlock()
		return err
	}
	op := &operation{ID: p.ID, Title: p.Title, State: "running", Began: time.Now().UnixMilli(), Steps: []string{}, Moves: []moveView{}}
	o.change(func() { o.operations = slices.Insert(o.operations[:min(len(o.operations), maxOperations-1)], 0, op) })
	go o.run(ctx, p, op)
	return nil
}

// take removes a plan from those that wait, and returns it if it still holds.
func (o *operator) take(ctx context.Context, id string) (p *plan, err error) {
	o.change(func() {
		if i := slices.IndexFunc(o.plans, func(p *plan) bool { return p.ID == id }); i >= 0 {
			p = o.plans[i]
			o.plans = slices.Delete(o.plans, i, i+1)
		}
	})
	if p == nil || time.Since(p.madeAt) > planLife {
		return nil, errExpired
	}
	basis, err := p.rebase(ctx, o.client())
	if err != nil {
		return nil, fmt.Errorf("this plan no longer holds, so nothing was done: %w", err)
	}
	if basis != p.basis {
		return nil, errOutdated
	}
	return p, nil
}

func (o *operator) run(ctx context.Context, p *plan, op *operation) {
	client := o.client()
	client.Timeout = o.timeout
	client.OnProgress = func(progress admin.Progress) { o.change(func() { op.note(progress) }) }
	outcome, err := p.apply(ctx, client)
	o.change(func() {
		op.State = "done"
		op.Outcome = legible(outcome)
		if err != nil {
			op.State = "failed"
			op.Outcome = problem(err)
		}
		op.Ended = time.Now().UnixMilli()
		o.applying.Unlock() // before anybody sees that it has ended
	})
}

func (o *operator) change(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

// note replaces the slices that it changes, since list shares them.
func (op *operation) note(progress admin.Progress) {
	step := func(text string) { op.Steps = append(op.Steps[max(0, len(op.Steps)+1-maxSteps):], legible(text)) }
	switch p := progress.(type) {
	case admin.Waiting:
		step("Waiting for " + p.For)
	case admin.ShardsAdded:
		step("The nodes have their roles")
	case admin.MovesStarted:
		step("Moving " + admin.Count(admin.SlotsIn(p.Moves), "slot"))
		op.Moves = each(p.Moves, viewMove)
	case admin.MovesAdvanced:
		op.Moves = slices.Clone(op.Moves)
		for i, done := range p.Done {
			op.Moves[i].Done = done
		}
	}
}

func (o *operator) list() []operation {
	o.mu.Lock()
	defer o.mu.Unlock()
	return each(o.operations, func(op *operation) operation { return *op })
}
