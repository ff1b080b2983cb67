package move

import (
	"cmp"
	"context"
	"io"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/cuts"
	"github.com/slotkv/slotkv/internal/feed"
	"github.com/slotkv/slotkv/internal/follow"
	"github.com/slotkv/slotkv/internal/front"
	"github.com/slotkv/slotkv/internal/history"
	"github.com/slotkv/slotkv/internal/loop"
	"github.com/slotkv/slotkv/internal/peer"
	"github.com/slotkv/slotkv/internal/rdb"
	"github.com/slotkv/slotkv/internal/topology"
	"github.com/slotkv/slotkv/pkg/engine"
)

// A Target pulls the slots into its own log, so that its replicas and its AOF get them too.
type Target struct {
	attempt
	durable func(history.Offset) bool
	cancel  context.CancelFunc
	loader  *cuts.Loader
	paced   []paced
	client  *front.Client

	batches int64          // of the cut
	applied history.Offset // of the slots' log
	marked  bool           // the source's last record has been applied
}

// paced makes room for another batch of the cut once the one that ends here is safe. So the import never
// gets far ahead of the replicas, whose acknowledgements the clients' writes wait for too.
type paced struct {
	end  history.Offset
	next func()
}

// NewTarget drops what the node holds of the slots, and starts to pull them. durable must report whether
// the whole in-sync set has the log up to an offset, synced to disk where it persists.
func NewTarget(ctx context.Context, env *loop.Env, hub *feed.Hub, a topology.Attempt, source peer.Target, durable func(history.Offset) bool) *Target {
	ctx, cancel := context.WithCancel(ctx)
	t := &Target{attempt: newAttempt(env, hub, a), durable: durable, cancel: cancel}
	env.Engine.Drop(a.Slots)
	replayer := env.Engine.NewReplayer(engine.FromShard, t)
	t.loader = cuts.NewLoader(env.Mailbox, replayer)
	t.loader.Pace = func(next func()) {
		t.batches++
		t.paced = append(t.paced, paced{env.Engine.Log.End(), next})
	}
	timeout := env.Config.ReplTimeout
	go func() {
		if err := t.pull(ctx, source, timeout, replayer); err != nil {
			env.Mailbox.Post(func() { t.Fail(err.Error()) })
		}
	}()
	return t
}

func (t *Target) pull(ctx context.Context, source peer.Target, timeout time.Duration, replayer *engine.Replayer) error {
	conn, err := peer.Dial(ctx, source, timeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.Ask(peer.CmdExport, strconv.FormatUint(uint64(t.ID), 10)); err != nil {
		return err
	}
	if err := t.loadCut(conn); err != nil {
		return err
	}
	return conn.HandOver(ctx, t.env, func(client *front.Client) {
		t.client = client
		client.OnClose = func() { t.Fail("the connection to the source broke") }
		client.Consume = func(input []byte) int { return t.consume(replayer, input) }
		t.consume(replayer, nil)
	})
}

func (t *Target) loadCut(conn *peer.Conn) error {
	defer conn.KeepAlive()()
	cut, err := conn.Cut()
	if err != nil {
		return err
	}
	if _, err = rdb.Decode(cut, t.loader.Emit); err == nil {
		_, err = io.Copy(io.Discard, cut)
	}
	return cmp.Or(err, t.loader.Finish())
}

func (t *Target) consume(replayer *engine.Replayer, input []byte) int {
	used, err := replayer.Apply(input)
	if err != nil {
		t.Fail(err.Error())
		t.client.Close()
	}
	t.applied += history.Offset(used)
	follow.Acknowledge(&t.client.Session.Reply, t.applied, 0, false)
	t.client.Touch()
	if t.marked && t.sound() && t.Copying() {
		t.env.Engine.Log.Note("REPLCONF", "GETACK", Synced)
		t.CaughtUp(t.hub.Ship().Offset)
		t.hub.Store.RequestSync()
	}
	return used
}

// Mark is for the command that ends the log of a move.
func (t *Target) Mark() { t.marked = true }

// Tend implements Side.
func (t *Target) Tend() {
	for ; len(t.paced) > 0 && t.paced[0].end <= t.env.Engine.Log.Safe; t.paced = t.paced[1:] {
		t.paced[0].next()
	}
	if t.sound() {
		t.Confirm(t.durable)
	}
}

// State implements Side.
func (t *Target) State() topology.Transfer { return t.Report(t.batches + int64(t.applied)) }

// End implements Side.
func (t *Target) End() {
	t.cancel()
	t.loader.Fail(context.Canceled)
	if t.client != nil {
		t.client.Close()
	}
}
