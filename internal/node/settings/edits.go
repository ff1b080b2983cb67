package settings

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/node/peers"
)

// patience is how long an edit waits for the sentinels to send the users that it needs.
const patience = 2 * time.Second

var errOutOfTouch = errors.New("this node does not hear from the sentinels")

// An edit is a client's change of the users, on its way.
type edit struct {
	clients.UserEdit
	request string
	since   time.Time // when it last got anywhere

	change    acl.Change // as it was last planned
	committed bool
}

// Edit has the cluster's users changed. Edits are made one at a time, in order.
// Until a map has this run it takes none, since its clients may not have logged in by the cluster's users.
func (k *Keeper) Edit(e clients.UserEdit) error {
	if !k.current {
		return unchanged(errOutOfTouch)
	}
	if len(k.edits) > 1 {
		k.edits = k.edits[:1+len(slices.DeleteFunc(k.edits[1:], func(e *edit) bool { return e.Client.Closed() }))]
	}
	request := fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", e.Words)))
	k.edits = append(k.edits, &edit{UserEdit: e, request: request, since: time.Now()})
	k.Mailbox.Post(k.advance) // so that Done comes after the command has returned
	return nil
}

func unchanged(why error) error {
	return fmt.Errorf("the users are the cluster's, and have not been changed: %w", why)
}

// advance does what can be done without waiting.
func (k *Keeper) advance() {
	for !k.asking && k.newest != nil && k.newest.Settings().UsersVersion >= k.awaited {
		switch {
		case !k.joined:
			k.join()
		case len(k.edits) == 0:
			return
		case k.edits[0].committed:
			k.finish(nil)
		default:
			k.propose(k.edits[0])
		}
	}
}

func (k *Keeper) propose(e *edit) {
	var err error
	e.change, err = e.Plan(k.Access.Users, slices.Contains(k.inForce.Requests, e.request))
	if err != nil {
		k.finish(err)
		return
	}
	request := topology.SetUsers{Base: k.inForce.UsersVersion, Request: e.request}
	for _, u := range e.change.Put {
		if line := topology.User(u.String()); !k.users.Has(line) {
			request.Put = append(request.Put, line)
		}
	}
	for _, name := range e.change.Delete {
		request.Delete = append(request.Delete, []byte(name))
	}
	k.ask(request, func(outcome topology.UsersOutcome, err error) {
		switch _, refused := errors.AsType[peers.Refusal](err); {
		case refused:
			k.finish(err)
		case err != nil:
			k.giveUp(err)
		default:
			k.awaited = outcome.UsersVersion
			e.committed = !outcome.Outdated
			e.since = time.Now()
		}
		k.advance()
	})
}

func (k *Keeper) ask(request topology.SetUsers, then func(topology.UsersOutcome, error)) {
	k.asking = true
	go func() {
		outcome, err := k.Ask(request)
		k.Mailbox.Post(func() {
			k.asking = false
			then(outcome, err)
		})
	}()
}

// giveUp ends all edits, since the later ones would fare no better than the first.
func (k *Keeper) giveUp(why error) {
	switch {
	case k.edits[0].committed:
		k.finish(nil)
	case errors.Is(why, peers.ErrUnconfirmed):
		k.finish(fmt.Errorf("%w; ACL LIST shows whether the users have changed", why))
		why = errors.New("the sentinels do not answer")
	}
	for len(k.edits) > 0 {
		k.finish(unchanged(why))
	}
}

func (k *Keeper) finish(err error) {
	e := k.edits[0]
	k.edits = slices.Delete(k.edits, 0, 1)
	if len(k.edits) > 0 {
		k.edits[0].since = time.Now()
	}
	e.Done(e.change, err)
}
