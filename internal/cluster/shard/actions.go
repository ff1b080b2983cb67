package shard

import (
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// An Action is something that a Machine asks of its driver: a value of one of the types in this file.
type Action any

// The actions that follow a new map.
type (
	// Resign ends a primary's time. The replies that pass Last are sent, and the clients of the others are closed.
	Resign struct {
		Last replication.Gate
		// CloseClients makes the rest ask the sentinels for the primary again, since nobody will redirect them.
		CloseClients bool
	}
	// Detach ends every stream of the log and every lease connection, to or from this node.
	Detach struct{}
	// Lead makes the node write the log, in a new history. Every read depends on all that came before.
	Lead struct{ History replication.History }
	// Follow makes the node a replica. It answers heartbeats as the Promise allows in this term.
	Follow struct {
		Role
		Term uint64
	}
	// Unlink ends the stream to a member that has restarted, or has left the shard.
	Unlink struct{ Replica topology.Member }
	// Remapped comes last for each map.
	Remapped struct {
		Lost       slots.Set // that the node's shard had, and has no more
		Superseded bool      // a run on a copy of the folder has just taken this one's place
	}
)

// The actions about clients and files.
type (
	// Readmit says that the Admission has changed, and that held commands may get another verdict.
	Readmit struct{}
	// GiveUp sends the replies that pass Last, and closes the clients of the others.
	GiveUp struct{ Last replication.Gate }
	// Invalidate tells the clients that cache keys to forget them, since another node may take over.
	Invalidate struct{}
	// Delete removes the keys of some slots, if they have any, and logs that.
	Delete struct{ Slots slots.Set }
	// SyncEach makes the AOF sync each write, starting with what it has, or with false heed appendfsync again.
	SyncEach struct{ On bool }
	// StoreReceipts replaces the receipts in the node's folder. ReceiptsStored must follow.
	StoreReceipts struct {
		Earlier []topology.Receipt
		Own     topology.Receipt
	}
)

// The actions about other processes.
type (
	// Beat makes the senders of heartbeats ask their Pulses again how long to pause.
	Beat struct{}
	// Redial replaces the connection that should bring the primary's log.
	Redial struct{}
	// ReportLate tells the operator why a replica is being asked out of the in-sync set.
	ReportLate struct{ Replica topology.Member }
	// Announce has a report sent now.
	Announce struct{}
	// Exit ends the wait that Depart began.
	Exit struct{}
)

// The actions of a move.
type (
	// StartExport makes the node ready to send a snapshot of the slots, and their log, when the target calls.
	StartExport struct{ *Export }
	// StartImport drops what the node has of the slots, and pulls them from Source into its own log.
	StartImport struct {
		*Import
		Source topology.NodeID
	}
	// SendMarker sends the target what is left of the slots' log, and then a marker.
	SendMarker struct{ Marker Marker }
	// Secure has the target, and through its log its replicas, sync their AOFs. With Files, those without one save.
	Secure struct{ Files bool }
	// Acknowledge sends the source the Import's Ack.
	Acknowledge struct{}
	// Digest starts to sum up the slots. Digested must follow.
	Digest struct{}
	// HangUp closes the move's connection, and stops its work. With Ended the attempt has left the map.
	HangUp struct{ Ended bool }
)
