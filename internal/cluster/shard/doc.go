// Package shard is a data node's side of the cluster's protocol, as package planner is the sentinels'. Its
// [Machine] has no socket, goroutine or clock. It has two drivers, internal/node and the simulator in test/sim, and
// neither has a rule of its own.
//
//	maps, acknowledgements, answers to heartbeats ─┐
//	Conditions: the log, the disk, the options ────┼─► Step ─► Actions, which the driver carries out
//	the time ──────────────────────────────────────┘
//
// Between two Steps the driver asks three things. [Machine.Admission] and [Machine.Route] say whether a command may
// run, [Machine.Gate] which replies may leave, and [Machine.Report] what to tell the sentinels.
//
// A node does what the latest map says. When that gives it another [Role], it leaves the old one completely before it
// takes the new one (role.go). In a fenced shard it has stopped replicating, and becomes a candidate once the leases
// that it gave have run out (replica.go).
//
// A primary runs a write at once, and holds the reply. Its gate (gate.go) says how much of the log replies may show:
//
//	0 ......... released ................. end of the log
//	  replies may go    | waits for the in-sync replicas and the AOF
//
// No reply with data may leave without the lease, which the primary keeps up while it is in use (primary.go). Whom it
// waits for is decided by replication.Quorum.
//
// The rest serves less common events:
//
//	receipt.go    a crash of the whole in-sync set: a run records where it puts each write before acknowledging it
//	primary.go    a planned failover: the primary drains, and then yields
//	migration.go  a slot move, at its source and at its target
//	record.go     the loss of the sentinels: a flip is in the node's folder before it is acted on
//	departure.go  a request to stop
package shard
