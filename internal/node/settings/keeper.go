package settings

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/internal/platform/netpoll"
)

// Options are what a Keeper works with.
type Options struct {
	Self    topology.Member
	Config  *config.Config
	Access  *clients.Access
	Mailbox *netpoll.Mailbox
	Logger  *slog.Logger

	// Reconfigure puts options in force, or says why it cannot now.
	Reconfigure func(config.Config) error
	// AOFIncomplete reports whether the AOF has been turned on, and does not have all the data yet.
	AOFIncomplete func() bool
	// Ask takes a request to the sentinels. It is called off the loop.
	Ask func(topology.SetUsers) (topology.UsersOutcome, error)
	// Keep has a map's settings stored in the node's folder. Stored must follow.
	Keep func(*topology.Map)
	// OnMap passes on the newest map, once its settings are in force.
	OnMap func(*topology.Map)
	// Refuse stops a node that cannot join.
	Refuse func(error)
}

// A Keeper has a member's side of the cluster's settings.
type Keeper struct {
	Options
	own      config.Config  // as the node's file and flags have it
	ownUsers topology.Users // likewise

	newest *topology.Map // that has come; nil at first
	blank  bool          // neither an earlier run nor this one has stored its cluster's settings
	joined bool
	// current is set once a map has this run. Any map before that may be an old one that a sentinel is replaying.
	current bool

	inForce    *topology.Settings
	stored     uint64            // the version that the folder has been given
	users      topology.Users    // that Access has
	applied    map[string]uint64 // the version of each of the cluster's options that is in force
	badOptions map[string]string // why others are not. Reports share it, so it is replaced and never changed.
	startedAOF bool              // and has yet to see it complete
	badUsers   map[string]string // why users, by name, are locked out

	edits   []*edit
	asking  bool   // a goroutine has a request
	awaited uint64 // the version of the users that the sentinels last told of
}

// New puts in force what an earlier run has stored, which may be nil. It must come before the node loads its data.
func New(o Options, stored *topology.Settings) (*Keeper, error) {
	k := &Keeper{Options: o, own: *o.Config, inForce: new(topology.Settings), applied: map[string]uint64{}, badUsers: map[string]string{}}
	for _, u := range o.Access.Users.All() {
		k.ownUsers = append(k.ownUsers, topology.User(u.String()))
	}
	k.users = k.ownUsers
	k.blank = stored == nil
	if stored != nil {
		if stored.Users.Restricted() && len(o.Config.ClusterSecret.All()) == 0 {
			return nil, fmt.Errorf("this node's cluster has a password: %w", clients.ErrNeedsSecret)
		}
		k.inForce = stored
		k.stored = stored.Version
		k.applyOptions(func(changed config.Config) error {
			*o.Config = changed
			return nil
		})
	}
	o.Access.Share()
	k.applyUsers()
	return k, nil
}

// Take takes a map that is newer than the last.
func (k *Keeper) Take(m *topology.Map) {
	if k.newest != nil && k.newest.Recovery != m.Recovery { // What the lost sentinels have told of may never come.
		k.awaited = 0
	}
	k.newest = m
	if k.joined {
		k.follow()
	}
	k.advance()
}

func (k *Keeper) follow() {
	before := k.users
	if next := k.newest.Settings(); next.Version != k.inForce.Version {
		k.inForce = next
		k.Keep(k.newest)
		k.applyOptions(k.Reconfigure)
		k.applyUsers()
	}
	same := func(a, b topology.User) bool { return bytes.Equal(a, b) }
	if !k.current && !slices.EqualFunc(before, k.users, same) { // Clients have logged in by what was not the cluster's word.
		k.Access.CloseUsers()
	}
	if node := k.newest.Node(k.Self.ID); node != nil && node.Member == k.Self {
		k.current = true
		if k.blank { // Settings that have never changed must be stored too.
			k.blank = false
			k.Keep(k.newest)
		}
	}
	k.OnMap(k.newest)
}

// applyUsers parses only the lines that have changed. A user whose rules it cannot follow, as when they name a command
// of a later release, may do nothing here.
func (k *Keeper) applyUsers() {
	next := k.inForce.Users
	if len(next) == 0 {
		return
	}
	var change acl.Change
	for _, line := range k.users {
		if _, stays := next.Find(line.Name()); !stays {
			change.Delete = append(change.Delete, string(line.Name()))
			delete(k.badUsers, string(line.Name()))
		}
	}
	for _, line := range next {
		if k.users.Has(line) {
			continue
		}
		u, err := k.Access.Users.Parse(string(line))
		delete(k.badUsers, string(line.Name()))
		if err != nil {
			k.badUsers[string(line.Name())] = fmt.Sprintf("the user %.64q: %v", line.Name(), err)
		}
		if u != nil {
			change.Put = append(change.Put, u)
		}
	}
	k.users = next
	var asker *clients.Client
	if len(k.edits) > 0 {
		asker = k.edits[0].Client
	}
	k.Access.Change(change, asker)
}

// AwaitsUsers reports whether the node is open to anyone only because it has never had its cluster's users.
// A cluster without a secret has none that keep anybody out.
func (k *Keeper) AwaitsUsers() bool {
	return k.blank && !k.ownUsers.Restricted() && len(k.own.ClusterSecret.All()) > 0
}

// Users returns the users in force. Any goroutine may read them.
func (k *Keeper) Users() topology.Users { return k.users }

// Stored says that a version has been written to the folder, or tried. Only then is it reported, so that a change
// which has been confirmed outlasts the sentinels.
func (k *Keeper) Stored(version uint64) { k.stored = version }

// Describe adds to a report how far the node has got.
func (k *Keeper) Describe(r *topology.Report) {
	r.Joining = !k.joined
	r.Settings = k.stored
	r.UnappliedOptions = k.badOptions
	k.startedAOF = k.startedAOF && k.AOFIncomplete()
	if k.startedAOF {
		r.UnappliedOptions = map[string]string{"appendonly": "the AOF is still being written for the first time"}
		maps.Copy(r.UnappliedOptions, k.badOptions)
	}
	if len(k.badUsers) > 0 {
		r.UnappliedUser = slices.Min(slices.Collect(maps.Values(k.badUsers)))
	}
}

// Tick tries again what has failed, and gives up what has waited for too long. It is for each second.
func (k *Keeper) Tick(now time.Time) {
	k.RetryOptions()
	k.advance()
	if len(k.edits) > 0 && !k.asking && now.Sub(k.edits[0].since) > patience {
		k.giveUp(errOutOfTouch)
	}
}
