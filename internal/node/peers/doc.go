// Package peers holds the connections that a node's goroutines keep to sentinels and to other nodes, and the
// small files by which a member knows itself.
//
// SentinelLinks send the node's latest report to every sentinel, and bring back each newer map. The reports
// leave from goroutines, so a loop that is busy is not taken for a dead one. A loop that has renewed no
// report for too long is reported as stuck.
//
// Dial reaches another node on its clients' port: with TLS if configured, then a proof of the cluster's
// secret, then a hello that names both ends and the sender's map. Such a connection carries one of:
//
//	the log or a slot move  released to the loop once the snapshot has come
//	the lease's heartbeats  SendHeartbeats at the primary, AnswerHeartbeats at the replica
//	published messages      the Bus, in order and at most once
//
// Heartbeats have a connection of their own, so that they never queue behind a large write.
//
// The Identity ties a folder to one node of one cluster. The Folder keeps the newest map that the node has
// seen, and the receipts that say what its earlier runs may have acknowledged. Sentinels that have lost their own
// map ask for that one, and for the settings, in a survey.
package peers
