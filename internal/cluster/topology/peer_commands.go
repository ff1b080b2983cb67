package topology

// The commands that nodes send each other on the clients' port.
const (
	// CmdHello comes first: cluster id, the receiver's node id, the sender's node id and run id, the epoch
	// in which the sender takes the receiver for its primary or 0, and the version of the sender's map.
	// It is answered once the receiver has acted on a map as new.
	CmdHello   = "slotkv.peer"
	HelloArity = 7
	// CmdLease turns the connection over to the primary's heartbeats.
	CmdLease = "slotkv.lease"
	// CmdExport asks for the snapshot and log of an attempt to move slots.
	CmdExport = "slotkv.export"
	// CmdPublish carries a channel and a message, and is not answered.
	CmdPublish = "slotkv.publish"
)
