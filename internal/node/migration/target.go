package migration

import (
	"cmp"
	"context"
	"io"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/shard"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/node/persistence"
	"github.com/slotkv/slotkv/internal/node/replicas"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A Target pulls the slots into its own log, so that its replicas and its AOF get them too.
type Target struct {
	side
	TargetOptions
	imported *shard.Import
	cancel   context.CancelFunc
	loader   *persistence.Loader
	paced    []paced
	client   *clients.Client

	steps  int64 // batches of the snapshot, and turns spent waiting for a snapshot
	saving bool  // it waits for a snapshot of its own
}

// paced makes room for another batch of the snapshot once the one that ends here is safe. So the import never
// gets far ahead of the replicas, whose acknowledgements the clients' writes wait for too.
type paced struct {
	end  replication.Offset
	next func()
}

// TargetOptions are what a Target works with.
type TargetOptions struct {
	Engine  *engine.Engine
	Clients *clients.Server
	Shipper *persistence.Shipper
	Store   *persistence.Store
	Config  *config.Config
	Mailbox *netpoll.Mailbox

	Source peers.Target
}

// NewTarget drops what the node holds of the slots, and starts to pull them.
func NewTarget(ctx context.Context, imported *shard.Import, o TargetOptions) *Target {
	ctx, cancel := context.WithCancel(ctx)
	t := &Target{side: side{migration: &imported.Migration, engine: o.Engine}, imported: imported, TargetOptions: o, cancel: cancel}
	t.Engine.Drop(imported.Slots)
	imported.Begin(t.roomLeft())
	replayer := t.Engine.NewReplayer(engine.FromShard, t)
	t.loader = persistence.NewLoader(t.Mailbox, replayer)
	t.loader.Pace = func(next func()) {
		t.steps++
		t.paced = append(t.paced, paced{t.Engine.Log.End(), next})
		t.checkRoom()
	}
	timeout := t.Config.ReplTimeout
	go func() {
		if err := t.pull(ctx, timeout, replayer); err != nil {
			t.Mailbox.Post(func() { t.imported.Fail(err.Error()) })
		}
	}()
	return t
}

func (t *Target) pull(ctx context.Context, timeout time.Duration, replayer *engine.Replayer) error {
	conn, err := peers.Dial(ctx, t.Source, timeout)
	if err != nil {
		return err
	}
	defer conn.Close()
	if _, err := conn.Ask(topology.CmdExport, strconv.FormatUint(uint64(t.imported.ID), 10)); err != nil {
		return err
	}
	if err := t.loadSnapshot(conn); err != nil {
		return err
	}
	raw, unread := conn.Release()
	return t.Clients.TakeOver(ctx, raw, unread, func(client *clients.Client) {
		t.client = client
		client.OnClose = func() { t.imported.Fail("the connection to the source broke") }
		client.Consume = func(input []byte) int { return t.consume(replayer, input) }
		t.consume(replayer, nil)
	})
}

func (t *Target) loadSnapshot(conn *peers.Conn) error {
	defer conn.KeepAlive()()
	snapshot, err := conn.Snapshot()
	if err != nil {
		return err
	}
	if _, err = rdb.Decode(snapshot, t.loader.Emit); err == nil {
		_, err = io.Copy(io.Discard, snapshot)
	}
	return cmp.Or(err, t.loader.Finish())
}

func (t *Target) consume(replayer *engine.Replayer, input []byte) int {
	if len(input) > 0 && t.Shipper.Congested() {
		t.client.Hold()
		return 0
	}
	used, err := replayer.Apply(input)
	if err != nil {
		t.imported.Fail(err.Error())
		t.client.Close()
	}
	t.imported.Applied(replication.Offset(used))
	t.acknowledge()
	t.checkRoom()
	return used
}

func (t *Target) acknowledge() {
	out := &t.client.Session.Reply
	out.Buf = t.imported.Ack().Append(out.Buf)
	t.client.Touch()
}

// Mark is for a REPLCONF in the log of a move.
func (t *Target) Mark(option, value string) {
	for marker, words := range markers {
		if words == [2]string{option, value} {
			t.imported.Marked(marker)
		}
	}
}

// Perform implements Side.
func (t *Target) Perform(action shard.Action) {
	switch a := action.(type) {
	case shard.Digest:
		t.startDigest()
	case shard.Acknowledge:
		t.acknowledge()
	case shard.Secure:
		t.secure(a.Files)
	}
}

// secure has the in-sync set put what it holds of the slots on its disks.
func (t *Target) secure(files bool) {
	if files {
		t.Engine.Log.Note("REPLCONF", "GETACK", replicas.GetAckPersisted)
	} else {
		t.Engine.Log.Note("REPLCONF", "GETACK", replicas.GetAckSynced)
	}
	t.Shipper.Ship()
	if !files || t.Store.Logs() {
		t.Store.RequestSync()
		return
	}
	t.saving = true
	t.Store.Save(func(err error) {
		t.saving = false
		if err != nil {
			t.imported.Fail("the target cannot save: " + err.Error())
		}
	})
}

func (t *Target) roomLeft() int64 {
	usage := t.Engine.Usage()
	return topology.Room(usage.Memory-usage.SnapshotMemory, t.Config.MaxMemory)
}

// checkRoom frees what has come if the attempt fails for want of room.
func (t *Target) checkRoom() {
	if t.imported.Overflows(t.roomLeft(), t.hasKeys) {
		t.HangUp()
		t.Engine.Drop(t.imported.Slots)
	}
}

// Step implements Side.
func (t *Target) Step() bool {
	for ; len(t.paced) > 0 && t.paced[0].end <= t.Engine.Log.Safe && !t.Shipper.Congested(); t.paced = t.paced[1:] {
		t.paced[0].next()
	}
	if t.saving {
		t.steps++
	}
	return t.stepDigest()
}

// Congested implements Side.
func (t *Target) Congested() bool { return false }

// Progress implements Side.
func (t *Target) Progress() int64 { return t.steps + int64(t.imported.Ack().Applied) }

// HangUp implements Side.
func (t *Target) HangUp() {
	t.cancel()
	t.loader.Fail(context.Canceled)
	t.paced = nil
	if t.client != nil {
		t.client.Close()
	}
}
