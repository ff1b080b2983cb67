package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// Past either of these, what is queued is sent.
	batchWrites = 4096
	batchBytes  = 4 << 20

	// Past this many, the connections to all nodes and databases are closed.
	keptClients = 256

	retryEvery = 100 * time.Millisecond
)

// connect returns a client that never repeats a command by itself.
func connect(options redis.Options, addr string, db int, timeout time.Duration) *redis.Client {
	options.Addr = addr
	options.DB = db
	options.ReadTimeout = timeout
	options.WriteTimeout = timeout
	options.Protocol = 2
	options.DisableIdentity = true
	options.MaxRetries = -1
	options.DialerRetries = 1
	return redis.NewClient(&options)
}

// A request is a command for the owner of a slot.
type request struct {
	slot slots.Slot
	db   int
	args []any
	// whole says that it only reads, or sets a whole key that no other such request names. So it may run twice, or late.
	whole   bool
	crosses bool // it writes to another database too
	reply   *redis.Cmd
}

// An endpoint is a database of a node.
type endpoint struct {
	addr string
	db   int
}

// A target sends requests to a cluster, in order for each slot of a database, and follows its moves and failovers.
type target struct {
	cluster *admin.Client
	owners  [slots.Count]string
	addrs   map[topology.Member]string // that have been found to lead to them
	clients map[endpoint]*redis.Client
	db      int // of the requests that are added

	queue  []*request
	queued int // bytes
}

func newTarget(ctx context.Context, cluster *admin.Client) (*target, error) {
	t := &target{cluster: cluster, addrs: map[topology.Member]string{}, clients: map[endpoint]*redis.Client{}}
	return t, t.locate(ctx)
}

func (t *target) locate(ctx context.Context) error {
	m, err := t.cluster.Map(ctx)
	if err != nil {
		return err
	}
	for _, shard := range m.Shards {
		if node := m.Node(shard.LastPrimary); node != nil {
			addr := t.addrOf(ctx, node)
			for slot := range shard.Slots.All() {
				t.owners[slot] = addr
			}
		}
	}
	if slices.Contains(t.owners[:], "") {
		return errors.New("the cluster has slots without an owner; run `clusterctl create` first")
	}
	return nil
}

// addrOf returns the main address of a node that does not answer, whose requests then fail and are sent again.
func (t *target) addrOf(ctx context.Context, node *topology.Node) string {
	if t.addrs[node.Member] == "" && !node.Down {
		t.addrs[node.Member], _ = t.cluster.AddrOf(ctx, node)
	}
	return cmp.Or(t.addrs[node.Member], node.Addr)
}

func (t *target) close() {
	for at, client := range t.clients {
		_ = client.Close()
		delete(t.clients, at)
	}
}

func (t *target) client(addr string, db int) *redis.Client {
	at := endpoint{addr, db}
	if t.clients[at] == nil {
		t.clients[at] = connect(t.cluster.Access.Options(), addr, db, t.cluster.Timeout)
	}
	return t.clients[at]
}

// add queues a command on a key. It copies the arguments that are bytes.
func (t *target) add(key []byte, whole bool, args ...any) *request {
	for i, arg := range args {
		if borrowed, ok := arg.([]byte); ok {
			args[i] = string(borrowed)
			t.queued += len(borrowed)
		}
	}
	r := &request{slot: slots.Of(key), db: t.db, args: args, whole: whole}
	t.queue = append(t.queue, r)
	return r
}

func (t *target) flushIfFull(ctx context.Context) error {
	if len(t.queue) < batchWrites && t.queued < batchBytes {
		return nil
	}
	return t.flush(ctx)
}

// flush returns once all that is queued has run.
func (t *target) flush(ctx context.Context) error {
	batches := byDatabase(t.queue)
	t.queue = nil
	t.queued = 0
	for _, batch := range batches {
		if len(t.clients) > keptClients {
			t.close()
		}
		if err := t.deliver(ctx, batch); err != nil {
			return err
		}
	}
	return nil
}

// deliver returns once some requests of one database have run.
func (t *target) deliver(ctx context.Context, pending []*request) error {
	for since := time.Now(); len(pending) > 0; {
		t.send(ctx, pending)
		var err error
		pending, err = remaining(pending)
		if err != nil || len(pending) == 0 {
			return err
		}
		if time.Since(since) > t.cluster.Timeout {
			return fmt.Errorf("gave up after %s (--timeout): %w", t.cluster.Timeout, pending[0].reply.Err())
		}
		t.close() // A pool would remember failed dials.
		if err := errors.Join(task.Sleep(ctx, retryEvery), t.locate(ctx)); err != nil {
			return err
		}
	}
	return nil
}

func (t *target) send(ctx context.Context, requests []*request) {
	pipes := map[string]redis.Pipeliner{}
	for _, r := range requests {
		addr := t.owners[r.slot]
		if pipes[addr] == nil {
			pipes[addr] = t.client(addr, r.db).Pipeline()
		}
		r.reply = pipes[addr].Do(ctx, r.args...)
	}
	var sending sync.WaitGroup
	for _, pipe := range pipes {
		sending.Go(func() { _, _ = pipe.Exec(ctx) }) // Each reply has its error.
	}
	sending.Wait()
}

// remaining returns the requests to send again. It fails if that could change their effect.
func remaining(sent []*request) (again []*request, err error) {
	var waiting, ordered slots.Set // the slots that have a request in again, and one that is not whole
	for _, r := range sent {
		err := r.reply.Err()
		_, answered := errors.AsType[redis.Error](err)
		switch {
		case err == nil || errors.Is(err, redis.Nil):
			if ordered.Has(r.slot) || waiting.Has(r.slot) && !r.whole {
				return nil, fmt.Errorf("the cluster refused a write to slot %d and took a later one", r.slot)
			}
		case notRun(err) || !answered && r.whole:
			again = append(again, r)
			if !r.whole {
				ordered.Add(r.slot)
			}
			waiting.Add(r.slot)
		case answered:
			return nil, fmt.Errorf("the cluster refused %.100q: %w", r.args[:min(2, len(r.args))], err)
		default:
			return nil, fmt.Errorf("a node went away, and may or may not have taken the last writes: %w", err)
		}
	}
	return again, nil
}

// notRun reports whether an error says that a command had no effect, and may have one later or elsewhere.
func notRun(err error) bool {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Op == "dial"
	}
	return slices.ContainsFunc([]string{"MOVED", "CLUSTERDOWN", "MASTERDOWN", "LOADING", "READONLY", "TRYAGAIN"},
		func(code string) bool { return redis.HasErrorPrefix(err, code) })
}

// everywhere runs a command on each primary, after all that is queued, and returns the replies.
func (t *target) everywhere(ctx context.Context, args ...any) ([]*redis.Cmd, error) {
	return t.atOwners(ctx, slots.Full(), args...)
}

// atOwners is everywhere for the owners of some slots.
func (t *target) atOwners(ctx context.Context, set slots.Set, args ...any) (replies []*redis.Cmd, err error) {
	if err := errors.Join(t.flush(ctx), t.locate(ctx)); err != nil {
		return nil, err
	}
	var requests []*request
	for _, slot := range t.slotPerShard(set) {
		requests = append(requests, &request{slot: slot, db: t.db, args: args})
	}
	t.queue = requests
	err = t.flush(ctx)
	for _, r := range requests {
		replies = append(replies, r.reply)
	}
	return replies, err
}

func (t *target) slotPerShard(set slots.Set) (each []slots.Slot) {
	seen := map[string]bool{}
	for slot := range set.All() {
		if addr := t.owners[slot]; !seen[addr] {
			seen[addr] = true
			each = append(each, slot)
		}
	}
	return each
}

// scanAll is scan for each database that has keys.
func (t *target) scanAll(ctx context.Context, visit func(keys []string) error) error {
	infos, err := t.everywhere(ctx, "INFO", "keyspace")
	if err != nil {
		return err
	}
	var dbs []int
	for _, reply := range infos {
		info, _ := reply.Text()
		for line := range strings.Lines(info) {
			var db int
			if _, err := fmt.Sscanf(line, "db%d:", &db); err == nil && !slices.Contains(dbs, db) {
				dbs = append(dbs, db)
			}
		}
	}
	for _, db := range dbs {
		t.db = db
		if err := t.scan(ctx, visit); err != nil {
			return err
		}
	}
	return nil
}

// scan passes all keys of the database to visit, some at a time.
func (t *target) scan(ctx context.Context, visit func(keys []string) error) error {
	for before := [slots.Count]string{}; ; { // A move or a failover invalidates the cursors.
		if err := errors.Join(t.flush(ctx), t.locate(ctx)); err != nil || before == t.owners {
			return err
		}
		before = t.owners
		for _, slot := range t.slotPerShard(slots.Full()) {
			for cursor, more := uint64(0), true; more; more = cursor != 0 {
				keys, next, err := t.client(before[slot], t.db).Scan(ctx, cursor, "", batchWrites).Result()
				if err == nil {
					err = visit(keys)
				}
				cursor = next
				if err != nil {
					return err
				}
			}
		}
	}
}
