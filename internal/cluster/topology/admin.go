package topology

import (
	"time"

	"github.com/slotkv/slotkv/pkg/replication"
)

// clusterctl sends ordinary commands to any sentinel, which passes them to the leader if need be.
// The one argument, and the bulk string in reply, are JSON. An error that starts with TRYAGAIN means
// that there is no leader at present, or that the outcome is unknown.
const (
	// CmdStatus takes no argument and returns a Status. Without a leader, the sentinel gives its own view.
	CmdStatus = "SLOTKV.STATUS"
	// CmdAddShards takes an AddShards and returns the new Map.
	CmdAddShards = "SLOTKV.ADDSHARDS"
	// CmdMove takes an AddMoves and returns the new Map.
	CmdMove = "SLOTKV.MOVE"
	// CmdFailover takes a Failover and returns the new Map.
	CmdFailover = "SLOTKV.FAILOVER"
	// CmdAddReplica takes an AddReplica and returns the new Map.
	CmdAddReplica = "SLOTKV.ADDREPLICA"
	// CmdRemoveNode takes a NodeID and returns the new Map.
	CmdRemoveNode = "SLOTKV.REMOVENODE"
	// CmdRemoveShard takes a RemoveShard and returns the new Map.
	CmdRemoveShard = "SLOTKV.REMOVESHARD"
	// CmdRemoveSentinel takes the id of a sentinel that is down, and returns the Map.
	CmdRemoveSentinel = "SLOTKV.REMOVESENTINEL"
	// CmdAcknowledge takes the version of a map, clears the losses and imports that it has, and returns the new Map.
	CmdAcknowledge = "SLOTKV.ACKNOWLEDGE"
	// CmdImport takes an ImportState and returns the new Map. It may be repeated.
	CmdImport = "SLOTKV.IMPORT"
	// CmdSetOption takes a SetOption, CmdPlace a Place and CmdDrain a Drain. They return the new Map, and may be repeated.
	CmdSetOption = "SLOTKV.SETOPTION"
	CmdPlace     = "SLOTKV.PLACE"
	CmdDrain     = "SLOTKV.DRAIN"
	// CmdSetUsers is sent by nodes. It takes a SetUsers and returns a UsersOutcome.
	CmdSetUsers = "SLOTKV.SETUSERS"
	// CmdRecover takes a Recover and returns a RecoveryPlan. It needs no leader, and is not passed on.
	CmdRecover = "SLOTKV.RECOVER"
	// CmdHolding is sent by nodes, to the sentinel that has sent MsgSurvey. It takes a Holding and returns a HoldingReply.
	CmdHolding = "SLOTKV.HOLDING"
	// CmdEvents takes no argument and returns the latest Events, oldest first. Like CmdStatus, it needs no leader.
	CmdEvents = "SLOTKV.EVENTS"
)

// NoLeader follows TRYAGAIN when a request has certainly changed nothing.
const NoLeader = "the sentinels have no leader"

// AddShards makes shards of nodes that are up, hold no keys and have no role. The first request
// creates the cluster and divides all slots among its shards; later shards start with none.
type AddShards struct {
	LastShard ShardID    `json:"last_shard"` // refused unless the map has this value, so a retry adds nothing
	Shards    [][]NodeID `json:"shards"`     // each with its primary first
	Mode                 // of the first request only
}

// A Failover asks for another primary. If the present one is up, it hands over.
type Failover struct {
	Shard ShardID           `json:"shard"`
	Epoch replication.Epoch `json:"epoch"`        // refused unless the shard has it, so a retry does nothing
	To    NodeID            `json:"to,omitempty"` // by default the sentinels choose
	// AcceptDataLoss lets a shard that cannot serve stop waiting for the nodes that have its data.
	AcceptDataLoss bool `json:"accept_data_loss,omitempty"`
}

// AddReplica gives a shard a node that has no role.
type AddReplica struct {
	Shard ShardID `json:"shard"`
	Node  NodeID  `json:"node"`
}

// RemoveShard records moves that take away all slots that a shard has left. Its nodes then become spares.
type RemoveShard struct {
	Shard ShardID `json:"shard"`
	Moves []Move  `json:"moves"`
}

// An ImportState says that an import is about to write its first key, or has finished. One that finishes
// also clears the earlier ones of the same source.
type ImportState struct {
	Import
	Finished bool `json:"finished,omitempty"`
}

// An Event is one change to the map, and its reason.
type Event struct {
	Time    time.Time `json:"time"`    // by the clock of the sentinel that led
	Version uint64    `json:"version"` // of the map that it made
	Text    string    `json:"text"`
}

// AddMoves records moves, whose slots must be owned by their source and be in no other move.
type AddMoves struct {
	Moves []Move `json:"moves"`
}

// A Status is one sentinel's view of the cluster.
type Status struct {
	Map       *Map               `json:"map"` // nil until the sentinels have formed their group
	Expected  int                `json:"expected_sentinels"`
	Sentinels []SentinelStatus   `json:"sentinels"`
	Nodes     map[NodeID]Health  `json:"nodes"`
	Waiting   map[ShardID]string `json:"waiting,omitempty"` // for a shard that cannot serve: whom it waits for
	Stalled   []string           `json:"stalled,omitempty"` // why moves cannot go on
	Options   map[string]Option  `json:"options,omitempty"` // of the Settings
	// Outdated, if set, says why the leader decides nothing.
	Outdated string `json:"outdated,omitempty"`
	// Forgotten, if set, says who knows of a cluster although this sentinel has none, or one without shards.
	Forgotten string `json:"forgotten,omitempty"`
}

// A SentinelStatus describes one sentinel.
type SentinelStatus struct {
	ID     string `json:"id"`
	Addr   string `json:"addr"`
	Up     bool   `json:"up"`
	Voter  bool   `json:"voter"`
	Leader bool   `json:"leader"`
	Build  string `json:"build,omitempty"`
}

// Health is what is known of a node beyond the map.
type Health struct {
	Up     bool   `json:"up"`
	Report Report `json:"report"` // the latest, which is zero if there has been none
}
