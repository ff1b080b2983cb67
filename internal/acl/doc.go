// Package acl holds a node's users, and decides which commands, keys, channels and databases each may use. Its rules,
// their descriptions and the ACL file are Redis's.
//
//	Users ── User ── selectors ── allowed commands, key patterns, channel patterns, databases
//
// The package knows no command by itself. The engine derives a [Catalog] from its table, and a rule such as
// +@read or -config|set sets a flag for each command that it covers. So checking a command is one look-up.
//
// For each request the engine fills in a [Request]: the command, its databases, its channels, and its keys, each with whether
// it is read or written. [User.Check] allows it if one selector allows all of it. Commands in a transaction are
// checked again when they run, and a script's one by one.
//
// A change of rules is made on a copy, and takes effect whole or not at all. The [User] stays the same object,
// so connections that are logged in see the change with their next command.
package acl
