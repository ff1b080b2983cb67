// Package commands has the commands that concern the server and not the data: ACL, CLIENT, CLUSTER, CONFIG,
// INFO, those of replication, and their kin. The data's commands are in internal/engine/commands.
//
// Each family is a struct that holds only what its handlers need, with a table of engine.HostCommand. The
// engine checks arity and permissions from that table, and COMMAND and the reference are made from it.
//
// A handler parses, checks and replies. It reads the node's state from a status.Status, and changes it only
// through Control, Files, Replication and Cluster, which the node implements. So no handler knows how roles
// change, and a test can stand in for the node. A handler that must wait suspends its client, and whoever
// writes the reply later resumes it.
package commands
