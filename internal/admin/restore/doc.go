// Package restore brings a cluster's data back from a backup or an archive, and verifies those.
//
// [NewPlan] does all the reading that can find a fault: it checks every file that is needed and, for an archive,
// replays the log up to the moment. So whatever is damaged, partial or foreign is refused before the cluster is touched,
// and so is what the cluster would not take. [Plan.Apply] then empties the shards, if they have keys, and loads snapshots
// as an import does. Each key replaces any of its name, so a restore that was interrupted can be run again. A failover
// costs only a retry, unless it comes between the pieces of a large collection.
package restore
