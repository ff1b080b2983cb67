package sentinel

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/gossip"
	"github.com/slotkv/slotkv/pkg/sentinel/internal/raftlog"
)

// The commands that a recovering sentinel sends the others.
const (
	cmdInvite    = "SLOTKV.INVITE"    // takes an invitation
	cmdOwnSurvey = "SLOTKV.OWNSURVEY" // returns a planner.Survey
)

const (
	// invitationLasts is how long a sentinel takes part in no other's recovery. By then this one has a leader, or has failed.
	invitationLasts = 10 * time.Second
	// electionPatience is how long a majority may be without a leader and still count as alive. Old copies from
	// different times may never elect one.
	electionPatience = 5 * time.Second
)

// errRenewed ends a run of the sentinel, so that the next starts from its renewed folder.
var errRenewed = errors.New("the folder has been renewed")

// A recoveryState is a sentinel's part in a recovery.
//
// The sentinel that clusterctl asks invites all that it hears, which must be a majority. It surveys them, and they
// their nodes. It then renews its own folder, as the only voter of a group with the recovered map. That one write is
// the whole decision. The others hear of the group by gossip and renew theirs, and its leader takes them in like any
// blank sentinel. So does an old sentinel that comes back later.
type recoveryState struct {
	leading sync.Mutex // held while this sentinel carries one out

	mu        sync.Mutex
	invited   invitation
	invitedAt time.Time

	leaderlessSince atomic.Pointer[time.Time] // while it hears a majority of its group; otherwise nil
	followed        atomic.Bool               // as gossip.State has it
}

type invitation struct {
	From     string `json:"from"`     // a sentinel's id
	Recovery string `json:"recovery"` // the term of its first map
}

func (r *recoveryState) accept(i invitation) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.taken(i.From) {
		return errRecovering
	}
	r.invited, r.invitedAt = i, time.Now()
	return nil
}

func (r *recoveryState) isInvitedTo(recovery topology.MapID) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.invited.Recovery == recovery.Term && time.Since(r.invitedAt) < invitationLasts
}

// isTaken reports whether another sentinel than the given one has lately begun a recovery.
func (r *recoveryState) isTaken(from string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.taken(from)
}

func (r *recoveryState) taken(from string) bool {
	return r.invited.From != from && time.Since(r.invitedAt) < invitationLasts
}

var errRecovering = tryAgain{errors.New("another recovery is under way")}

func (s *sentinel) takeInvitation(argument []byte) (any, error) {
	var i invitation
	if err := readRequest(argument, &i); err != nil {
		return nil, err
	}
	return true, s.recovery.accept(i)
}

func (s *sentinel) ownSurvey([]byte) (any, error) { return s.survey(), nil }

// recoverCluster answers topology.CmdRecover.
func (s *sentinel) recoverCluster(argument []byte) (any, error) {
	var request topology.Recover
	if err := readRequest(argument, &request); err != nil {
		return nil, err
	}
	ids := s.participants()
	if len(ids) <= s.Sentinels/2 {
		return nil, tryAgain{fmt.Errorf("only %d of %d sentinels have met; start the others, on whatever folders they have", len(ids), s.Sentinels)}
	}
	recovery := rand.Text()[:12]
	if request.Apply {
		if !s.recovery.leading.TryLock() {
			return nil, errRecovering
		}
		defer s.recovery.leading.Unlock()
		if err := s.invite(ids, invitation{s.id, recovery}); err != nil {
			return nil, err
		}
	}
	survey, err := s.surveyAll(ids)
	if err != nil {
		return nil, tryAgain{err}
	}
	plan, seed, err := planner.PlanRecovery(survey, recovery, time.Duration(time.Now().UnixNano()))
	switch {
	case !plan.Needless && s.recovery.isTaken(s.id):
		return nil, errRecovering
	case errors.Is(err, planner.ErrElecting), errors.Is(err, planner.ErrNoMap):
		return nil, tryAgain{err}
	case err != nil || seed == nil:
		return plan, err
	case s.checkSecret(plan.Map) != nil:
		return nil, errNeedsSecret
	case !request.Apply || slices.ContainsFunc(plan.Doubts, func(d topology.Doubt) bool { return !slices.Contains(request.Accepted, d) }):
		return plan, nil
	}
	if err := s.store.Renew(raftlog.Group{Cluster: plan.Map.Cluster, Recovery: plan.Map.Recovery.First}, seed); err != nil {
		return nil, fmt.Errorf("writing to %s: %w", s.Dir, err)
	}
	s.Logger.Warn("an operator has asked for a recovery; this sentinel starts afresh, with the map of "+plan.Source, "map", plan.Version)
	plan.Applied = true
	return plan, nil
}

// participants returns the sorted ids of this sentinel and of all that it hears, whatever their group.
func (s *sentinel) participants() []string {
	ids := []string{s.id}
	for _, peer := range slices.Concat(s.gossip.Peers(), s.gossip.Strangers()) {
		if peer.Live() {
			ids = append(ids, peer.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// invite goes in the order of the ids, so that of two sentinels that begin at once, one gets all and the other none.
func (s *sentinel) invite(ids []string, i invitation) error {
	if s.store.Renewed() {
		return errRecovering
	}
	body, _ := json.Marshal(i) // It has no field that can fail.
	for _, id := range ids {
		var err error
		if id == s.id {
			err = s.recovery.accept(i)
		} else {
			err = s.askSentinel(id, askTimeout, new(bool), []byte(cmdInvite), body)
		}
		if err != nil {
			return tryAgain{err}
		}
	}
	return nil
}

func (s *sentinel) surveyAll(ids []string) (all planner.Survey, err error) {
	parts, failures := make([]planner.Survey, len(ids)), make([]error, len(ids))
	var asking sync.WaitGroup
	for i, id := range ids {
		asking.Go(func() {
			if id == s.id {
				parts[i] = s.survey()
			} else {
				failures[i] = s.askSentinel(id, longestSurvey+forwardTimeout, &parts[i], []byte(cmdOwnSurvey))
			}
		})
	}
	asking.Wait()
	for i, part := range parts {
		if failures[i] != nil {
			return all, failures[i]
		}
		all.Sentinels = append(all.Sentinels, part.Sentinels...)
		all.Nodes = append(all.Nodes, part.Nodes...)
	}
	slices.SortFunc(all.Sentinels, func(a, b planner.SentinelHolding) int { return strings.Compare(a.Addr, b.Addr) })
	return all, nil
}

func (s *sentinel) askSentinel(id string, timeout time.Duration, value any, args ...[]byte) error {
	conn, err := s.gossip.Dial(context.Background(), id, gossip.ForRecovery, timeout)
	if err == nil {
		var reply []byte
		if reply, err = sendCommand(conn, args, timeout); err == nil {
			err = decodeReply(reply, value)
		}
	}
	if err != nil {
		return fmt.Errorf("sentinel %.8s: %s", id, strings.TrimPrefix(err.Error(), "TRYAGAIN "))
	}
	return nil
}

// electing reports whether this sentinel's group is likely to have a leader with a map soon.
func (s *sentinel) electing() bool {
	since := s.recovery.leaderlessSince.Load()
	return s.store.Renewed() || since != nil && time.Since(*since) < electionPatience
}

// followRecoveries is for each round of manageMembership.
func (s *sentinel) followRecoveries() {
	if s.store.Renewed() {
		s.fail(errRenewed)
		return
	}
	s.timeElection()
	own, m := s.store.Group(), s.raft.Map()
	s.recovery.followed.Store(m != nil && own.Recovery.Version != 0 && s.nodes.hasFollower(own.Recovery) && !s.isOutdated(m))
	for _, other := range s.gossip.Strangers() {
		// A recovery that no node has followed may be older than what these sentinels have decided since.
		wanted := other.Followed || s.recovery.isInvitedTo(other.Recovery)
		switch {
		case !other.Live() || !wanted || other.Recovery.Version <= own.Recovery.Version:
		case other.Cluster != own.Cluster && !s.yieldsTo(other.Group):
			s.refusals.Log(s.Logger, "a sentinel", other.Addr, errOtherCluster)
		default:
			s.Logger.Warn("the cluster has been recovered; this sentinel discards its state, and joins the one at " + other.Addr)
			if err := s.store.Renew(raftlog.Group{Cluster: other.Cluster, Recovery: other.Recovery}, nil); err != nil && !s.store.Renewed() {
				s.fail(fmt.Errorf("writing to %s: %w", s.Dir, err))
			}
			return
		}
	}
}

var errOtherCluster = errors.New("it belongs to another cluster; correct --join or, to join that cluster, give this sentinel an empty --dir")

// unformed returns the map if this sentinel has founded a cluster that has never had a shard, as blank ones do if
// they start before the nodes. Otherwise it returns nil.
func (s *sentinel) unformed() *topology.Map {
	m := s.mapAtStart
	if s.raftOpen.Load() {
		m = s.lastKnown(s.raft.Map())
	}
	if m == nil || m.LastShard != 0 {
		return nil
	}
	return m
}

// yieldsTo reports whether this sentinel gives up its cluster for another that has been recovered. One that has nodes
// may be a new cluster that a wrong --join has reached, unless the other's nodes come here or its recovery has invited it.
func (s *sentinel) yieldsTo(other raftlog.Group) bool {
	m, heard := s.unformed(), s.bootstrap.existing.Load()
	return m != nil && (len(m.Nodes) == 0 || heard != nil && heard.cluster == other.Cluster || s.recovery.isInvitedTo(other.Recovery))
}

func (s *sentinel) timeElection() {
	voters, live := 0, 0
	peers := s.gossip.Peers()
	for _, server := range s.raft.Servers() {
		if !server.Voter {
			continue
		}
		voters++
		if server.ID == s.id || slices.ContainsFunc(peers, func(peer gossip.Peer) bool { return peer.ID == server.ID && peer.Live() }) {
			live++
		}
	}
	leader := s.raft.Leader()
	settled := leader != "" && (leader != s.id || s.raft.Leading() && s.raft.Map() != nil)
	if settled || live <= voters/2 {
		s.recovery.leaderlessSince.Store(nil)
	} else {
		s.recovery.leaderlessSince.CompareAndSwap(nil, new(time.Now()))
	}
}
