package node

import (
	"bytes"
	"cmp"
	"errors"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/commands"
	"github.com/slotkv/slotkv/internal/node/peers"
)

// MIGRATE copies its keys on the loop, and a goroutine sends the copies while other clients go on. Once the
// target has them, the keys that are still the same are deleted. Those that were written meanwhile are sent a
// second time, during which writes are held, so that even a key that never rests gets there whole.

const (
	maxMigrating = 1 << 30 // bytes of all copies, when a MIGRATE begins
	// pauseCheck is how often a MIGRATE that has only to delete its keys looks whether CLIENT PAUSE has ended.
	pauseCheck = 10 * time.Millisecond
)

// transfers is what the running MIGRATEs share.
type transfers struct {
	bytes   int // of their copies
	holding int // how many hold writes
	term    int // counts the node's changes of role

	keys map[migrated]bool
}

// A migrated key is in one transfer at a time. A second would take the first's deletion for a client's, and repeat it at the target.
type migrated struct {
	db  int
	key string
}

// A transfer is one running MIGRATE.
type transfer struct {
	commands.Migrate
	node   *node
	client *clients.Client
	db     int
	term   int

	watchers map[string]*engine.Session // by key
	parcels  []parcel                   // that are on their way
	bytes    int
	second   bool  // they are being sent again
	err      error // the first failure
}

type parcel struct {
	key []byte
	engine.Parcel
}

// Migrate implements commands.Migrator.
func (n *node) Migrate(c *clients.Client, m commands.Migrate) error {
	t := &transfer{Migrate: m, node: n, client: c, db: c.Session.State().DB, term: n.transfers.term}
	for _, key := range m.Keys {
		if n.transfers.keys[migrated{t.db, string(key)}] {
			return engine.Errorf("TRYAGAIN another MIGRATE is sending the key %.100q", key)
		}
		if p := n.engine.Pack(t.db, key); p.Payload != nil {
			t.parcels = append(t.parcels, parcel{key, p})
			t.bytes += len(p.Payload)
		}
		if n.transfers.bytes+t.bytes > maxMigrating {
			return engine.Error("ERR the values of the running MIGRATE commands would be larger than 1 GiB")
		}
	}
	if len(t.parcels) == 0 {
		c.Session.Reply.Status("NOKEY")
		return nil
	}
	t.watchers = map[string]*engine.Session{}
	if n.transfers.keys == nil {
		n.transfers.keys = map[migrated]bool{}
	}
	for _, p := range t.parcels {
		n.transfers.keys[migrated{t.db, string(p.key)}] = true
		t.watchers[string(p.key)] = n.engine.Watch(t.db, p.key)
	}
	n.transfers.bytes += t.bytes
	c.Delay()
	t.send()
	return nil
}

func (t *transfer) send() {
	n := t.node
	var requests [][][]byte
	for _, p := range t.parcels {
		requests = append(requests, p.request(n.clients.Now, t.Replace || t.second))
	}
	dialled := n.clients.Now
	to := peers.Destination{Addr: t.Addr, DB: t.DB, Login: t.Login, Timeout: t.Timeout}
	to.Check = func(from net.Addr) error { return n.refuseItself(from, dialled) }
	go func() {
		answers, err := to.Deliver(n.ctx, requests)
		n.mailbox.Post(func() { t.delivered(answers, err) })
	}()
}

const errItself engine.Error = "ERR the target of MIGRATE is this node itself; use MOVE or COPY"

// refuseItself fails if a connection that the node has dialled is one of its own clients. It is for a goroutine.
// An older client may have the same address, since the system lets connections to different servers share a port.
func (n *node) refuseItself(from net.Addr, dialled time.Time) error {
	return n.mailbox.Call(func() error {
		if slices.ContainsFunc(n.clients.Clients(), func(c *clients.Client) bool { return c.Addr == from.String() && !c.Since.Before(dialled) }) {
			return errItself
		}
		return nil
	})
}

// request gives the time that is left, since the target has a clock of its own.
func (p parcel) request(now time.Time, replace bool) [][]byte {
	if p.Payload == nil { // It was deleted after its first copy had left.
		return [][]byte{[]byte("DEL"), p.key}
	}
	var left int64
	if p.Deadline >= 0 {
		left = max(p.Deadline-now.UnixMilli(), 1)
	}
	request := [][]byte{[]byte("RESTORE"), p.key, strconv.AppendInt(nil, left, 10), p.Payload}
	if replace {
		request = append(request, []byte("REPLACE"))
	}
	return request
}

func (t *transfer) delivered(answers []error, err error) {
	t.err = cmp.Or(t.err, migrateError(cmp.Or(cmp.Or(answers...), err)))
	var arrived []parcel
	for i, refusal := range answers {
		if refusal == nil && !t.Copy {
			arrived = append(arrived, t.parcels[i])
		}
	}
	t.parcels = arrived
	t.settle()
}

func migrateError(err error) error {
	if errors.Is(err, errItself) {
		return errItself
	}
	if refusal, refused := errors.AsType[peers.Refusal](err); refused {
		return engine.Errorf("ERR Target instance replied with error: %.1000s", string(refusal))
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return engine.Error("IOERR error or timeout connecting to the client")
	}
	if err != nil {
		return engine.Error("IOERR error or timeout reading to target instance")
	}
	return nil
}

// settle deletes the keys that the target has as they are here, and sends the others again.
func (t *transfer) settle() {
	n, a := t.node, &t.node.admission
	switch {
	case len(t.parcels) == 0:
		t.finish(nil)
		return
	case n.transfers.term != t.term:
		t.finish(errReadOnly)
		return
	case a.diskFault:
		t.finish(n.errCannotLog())
		return
	case a.closing || !a.pausedUntil.IsZero():
		time.AfterFunc(pauseCheck, func() { n.mailbox.Post(t.settle) })
		return
	}
	var moved [][]byte
	var changed []parcel
	for _, sent := range t.parcels {
		if now, differs := t.repack(sent); differs {
			changed = append(changed, now)
		} else {
			moved = append(moved, sent.key)
		}
	}
	n.engine.Remove(t.client.Session, t.db, moved)
	t.parcels = changed
	if len(changed) == 0 {
		t.finish(nil)
		return
	}
	t.second = true
	n.transfers.holding++
	n.updateAdmission()
	t.send()
}

// repack looks in two ways. A watch misses changes to a stream's groups, and a comparison misses a new deadline.
func (t *transfer) repack(sent parcel) (now parcel, differs bool) {
	if t.second { // Nothing has been written since.
		return sent, false
	}
	now = parcel{sent.key, t.node.engine.Pack(t.db, sent.key)}
	return now, t.watchers[string(sent.key)].State().Dirty || !bytes.Equal(now.Payload, sent.Payload)
}

func (t *transfer) finish(err error) {
	n, reply := t.node, &t.client.Session.Reply
	n.transfers.bytes -= t.bytes
	for key, watcher := range t.watchers {
		delete(n.transfers.keys, migrated{t.db, key})
		n.engine.Reset(watcher)
	}
	if t.second {
		n.transfers.holding--
		n.updateAdmission()
	}
	if err = cmp.Or(err, t.err); err != nil {
		reply.Error(err.Error())
	} else {
		reply.OK()
	}
	t.client.Resume()
}
