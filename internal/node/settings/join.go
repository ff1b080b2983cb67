package settings

import (
	"errors"
	"fmt"
	"slices"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/node/peers"
	"github.com/slotkv/slotkv/internal/platform/trust"
)

const wayOut = "start it without requirepass, user and aclfile, and it gets the cluster's; " +
	"to change those, use CONFIG SET requirepass, ACL SETUSER or ACL LOAD at a node that is running"

var errOtherCredentials = errors.New("the cluster has other passwords or users than this node was started with: " + wayOut)

// join compares the node's own credentials with the newest settings. Those may be a lagging sentinel's, so whatever
// stands against the node is first put to the leader.
func (k *Keeper) join() {
	s := k.newest.Settings()
	request := topology.SetUsers{Base: s.UsersVersion}
	password := k.own.RequirePass
	admits := func(users topology.Users) bool { return users.Accepts(acl.DefaultName, password) }
	switch isProved := slices.Index(k.own.ClusterSecret.All(), trust.Secret(password)) == 0; {
	case s.UsersVersion == 0 && len(k.ownUsers.Credentials()) > 0:
		request.Put = k.ownUsers
		request.Seeder = k.Self.ID
	case isProved && k.newest.Node(k.Self.ID) != nil && admits(k.ownUsers) && !admits(s.Users):
		// A node of the cluster has proved that password to the sentinels, so the whole cluster has been started with a new one.
		i, _ := k.ownUsers.Find([]byte(acl.DefaultName))
		request.Put = k.ownUsers[i : i+1]
	case s.Knows(k.ownUsers.Credentials()):
		k.enter()
		return
	}
	k.ask(request, func(outcome topology.UsersOutcome, err error) {
		switch refusal, refused := errors.AsType[peers.Refusal](err); {
		case refused:
			k.Refuse(fmt.Errorf("the cluster does not take this node's users, since %w: %s", refusal, wayOut))
		case err != nil:
			k.Logger.Warn("cannot compare this node's users with the cluster's yet", "error", err)
		case outcome.Outdated || len(request.Put) > 0:
			k.awaited = outcome.UsersVersion
			k.advance()
		default:
			k.Refuse(errOtherCredentials)
		}
	})
}

// enter puts the cluster's settings in force for the first time in this run.
func (k *Keeper) enter() {
	s := k.newest.Settings()
	k.joined = true
	k.follow()
	if slices.ContainsFunc(k.ownUsers, func(u topology.User) bool { return string(u) != topology.OpenDefault && !s.Users.Has(u) }) {
		k.Logger.Warn("the cluster's passwords and users have changed since this node's own were written, and are the ones in force")
	}
}
