// Package planner holds the sentinels' rules as state machines. Time is passed in, and nothing here has a
// goroutine, a clock or a socket, or depends on the order of a Go map. So pkg/sentinel and the simulator in
// test/sim run the same code.
//
//	reports -> Detector -> Opinion -> Opinion.Join -> View -> Planner.Step -> Changes -> Raft -> Apply -> map
//	           on each sentinel       on the leader                                      on each sentinel
//
// A [Detector] forms one sentinel's [Opinion] of the nodes, like Redis Sentinel's SDOWN. The leader joins the
// voters' opinions, and a node that a majority suspects is down, like ODOWN. A [Planner] turns that, the nodes'
// reports and the map into a list of [Change]. It keeps nothing but timers and what it has lately heard, so a
// new leader starts with an empty one and carries on from the map.
//
// Deciding and applying are separate. A change may be committed long after it was decided, twice, or after a
// later leader's. Each kind therefore has a check, which [Apply] runs on the map as it is by then, and which
// repeats all that the change's safety rests on. Most compare the [ShardVersion].
//
// A failover takes two commits. [Fence] gives the shard a new epoch and no primary. Its nodes then stop
// replicating, let their leases run out, and report their final positions. [Promote] picks the highest among
// the in-sync set, all of which hold every acknowledged write (failover.go). If none of them has kept its
// memory, the high-water mark and the nodes' receipts show whether writes were lost (highwater.go, loss.go).
//
// The other operations have the same form:
//
//	planned failover   StartHandover, then FinishHandover or CancelHandover
//	slot move          AddMoves, then for each batch StartAttempt, and Flip or AbortAttempt
//	removal            RetireNode, then DropNode; RetireShard, then DropShard
//
// When the sentinels' folders are lost, [PlanRecovery] picks the newest map from a [Survey] of what nodes and sentinels
// hold (survey.go, forks.go), and makes of it the first map of a new Raft group: with every counter far ahead, and every shard
// fenced (recovery.go). No earlier map includes that one, so the old sentinels are outdated for good.
//
// Who is in the Raft group is not in the map. A [MembershipPlanner] decides that.
package planner
