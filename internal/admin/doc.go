// Package admin inspects and changes a cluster through its sentinels. It returns typed values and prints
// nothing, so that any number of views can be built on it; clusterctl's is the package cli.
//
// Reading takes one call. [Client.Status] returns a sentinel's view together with what follows from it: each
// node's role and state, and the cluster's [Health], whose warnings name their way out. [Client.Events]
// returns what the sentinels have decided.
//
// A [LoadSampler] asks the nodes, as often as a view likes, for the [Load] of slots and keys.
//
// A change takes two calls:
//
//	plan, err := client.PlanRebalance(ctx, options) // reads, and may wait for spare nodes; changes nothing
//	...                                             // the view shows the plan, and may ask for consent
//	err = client.ApplyMoves(ctx, plan)              // one request to the sentinels, then a wait
//
// Meanwhile the view receives [Progress] values through [Client.OnProgress].
//
// An operation keeps no state and does none of the work. The sentinels record a change in the map and see it
// through, and an Apply method only polls until the map and the nodes' reports show the result. So an
// operation may be interrupted at any point, and planning it again picks up what is under way. A request
// names what its plan assumed, such as the shard's epoch or the slots' owners, and the sentinels refuse it if
// that no longer holds. This is also what makes it safe to send a request again when its reply was lost.
//
// The children importer, backup and local do work of their own, and report it in the same way.
package admin
