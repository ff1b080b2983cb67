// Package restore brings a cluster's data back from a backup or an archive, and verifies those.
//
// [NewPlan] does all the reading that can find a fault: it checks every file that is needed and, for an archive,
// replays the log up to the moment. So whatever is damaged, partial or foreign is refused before the cluster is touched.
// [Plan.Apply] then empties the shards, if they have keys, and loads snapshots as an import does. Each key is written
// whole, so a failover costs only a retry, and a restore that was interrupted can be run again.
package restore
