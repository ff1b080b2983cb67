// Package settings keeps a member's options and users the same as its cluster's, and takes changes of the users to
// the sentinels. Only the loop may use a [Keeper].
//
//	start    the copy in the node's folder is put in force, so it holds while the sentinels are down      keeper.go
//	join     the first map comes. The node's own credentials seed the cluster's, are known, or are refused   join.go
//	follow   each later map brings the Settings that go with it                                          options.go
//
// Until it has joined, the node acts on no map and is not registered. So it serves no data, and gets no messages,
// under users that are not the cluster's.
//
// Sentinels do not know the commands, so they cannot apply a rule. A node applies ACL SETUSER to the users that it has,
// and sends the resulting lines with the version that it started from (edits.go). If another change came first, it
// waits for that, and starts again. It puts nothing in force itself: its own change comes back like any other.
package settings
