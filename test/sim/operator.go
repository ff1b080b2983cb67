package sim

import (
	"cmp"
	"errors"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/planner"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/slots"
)

// operate runs an operator's command, which the leader of the sentinels turns into a change or refuses.
func (w *world) operate(decision func(planner.View) (planner.Change, error)) {
	s := w.raft.leader
	err := errors.New("the sentinels have no leader")
	if w.hasMajority(s) {
		view := s.view(s.uptime())
		change, refusal := decision(view)
		err = cmp.Or(view.Outdated(), refusal)
		if err == nil {
			s.propose([]planner.Change{change})
			return
		}
	}
	w.tell("refused: %v", err)
}

// move asks for the slots of some keys, which one shard must own, to go to another.
func (w *world) move(to topology.ShardID, moved ...key) {
	w.operate(func(v planner.View) (planner.Change, error) {
		move := topology.Move{From: v.Map.Owner(moved[0].slot()).ID, To: to}
		for _, k := range moved {
			move.Slots.Add(k.slot())
		}
		return planner.NewMoves(v, planner.AddMoves{Moves: []topology.Move{move}})
	})
}

func (w *world) failOver(shard *topology.Shard, acceptDataLoss bool) {
	w.oracle.harmed = w.oracle.harmed || acceptDataLoss
	w.operate(func(v planner.View) (planner.Change, error) {
		return planner.NewFailover(v, topology.Failover{Shard: shard.ID, Epoch: shard.Epoch, AcceptDataLoss: acceptDataLoss})
	})
}

// reshape adds or removes a shard or a node. It may ask for what the sentinels must refuse.
func (s *faultRun) reshape() {
	m := s.raft.committed
	shard := s.focus()
	victim := s.victim()
	var spares []topology.NodeID
	for _, node := range m.NodesOf(0) {
		spares = append(spares, node.ID)
	}
	s.operate(func(v planner.View) (planner.Change, error) {
		switch how := s.random.IntN(2); {
		case len(spares) > 0 && how == 0:
			return planner.NewReplica(v, topology.AddReplica{Shard: shard.ID, Node: pick(s.world, spares...)})
		case len(spares) > 0:
			return planner.NewShards(v, topology.AddShards{LastShard: m.LastShard, Shards: [][]topology.NodeID{spares}})
		case how == 0:
			return planner.Change{RetireNode: &planner.RetireNode{Node: topology.NodeID(victim.name)}}, nil
		}
		retire := &planner.RetireShard{Shard: shard.ID}
		if shard.Slots != (slots.Set{}) {
			retire.Moves = []topology.Move{{From: shard.ID, To: s.shardAfter(shard.ID), Slots: shard.Slots}}
		}
		return planner.Change{RetireShard: retire}, nil
	})
}

func (s *faultRun) shardAfter(id topology.ShardID) topology.ShardID {
	shards := s.raft.committed.Shards
	for i := range shards {
		if shards[i].ID > id {
			return shards[i].ID
		}
	}
	return shards[0].ID
}

// moveKeys often harms the target's link to its replicas, and then crashes a process as soon as the target owns the slots.
func (s *faultRun) moveKeys() {
	k := key(s.random.IntN(keys - 1))
	to := s.shardAfter(s.raft.committed.Owner(k.slot()).ID)
	s.move(to, []key{k, k + 1}[:1+s.random.IntN(2)]...)
	if !s.oneIn(3) {
		return
	}
	s.focused = slices.IndexFunc(s.raft.committed.Shards, func(shard topology.Shard) bool { return shard.ID == to })
	s.cutOne()
	s.ongoing++
	end := s.now + s.downAfter
	var watchFlip func()
	watchFlip = func() {
		if s.raft.committed.Owner(k.slot()).ID == to {
			s.crashOne()
		} else if s.now < end {
			s.after(checkEvery/5, watchFlip)
			return
		}
		s.ongoing--
	}
	watchFlip()
}

// handOver asks for a planned failover, or restarts a node with SIGTERM.
func (s *faultRun) handOver() {
	h := s.victim()
	if h.node == nil || h.node.stopped != nil || s.oneIn(2) {
		s.failOver(s.focus(), false)
		return
	}
	s.tell("stop %s", h.name)
	s.ongoing++
	h.node.stop(func() {
		s.until("start "+h.name, func() { s.start(h) })
		s.ongoing--
	})
}
