package topology

// A Recovery is the latest time that sentinels took the map from the nodes. The zero Recovery means never.
type Recovery struct {
	// First names the first map that it made. Sentinels work together only if they agree on it.
	First MapID `json:"first"`
	// These say how far all recoveries have made the map's counters jump.
	SkippedEpochs   uint64 `json:"skipped_epochs"`
	SkippedAttempts uint64 `json:"skipped_attempts"`
	SkippedShards   uint64 `json:"skipped_shards"`
}

// Failovers returns how many have been begun. Each has taken an epoch, as has each new shard.
func (m *Map) Failovers() int64 {
	return int64(uint64(m.Epoch)-m.Recovery.SkippedEpochs) - int64(uint64(m.LastShard)-m.Recovery.SkippedShards)
}

// Attempts returns how many attempts at moves have been begun.
func (m *Map) Attempts() int64 { return int64(uint64(m.LastAttempt) - m.Recovery.SkippedAttempts) }

// Replaces reports whether a node that has had some map may go on to this one. Besides its own past, a map
// replaces whatever its recovery had to do without.
func (m *Map) Replaces(seen MapID, at NodeID) bool {
	if m.Includes(seen) {
		return true
	}
	node := m.Node(at)
	return seen.Version < m.Recovery.First.Version && (node == nil || !node.Surveyed)
}

// A Copy is a map and settings, as some process holds them. Either may be nil, and they are stored
// separately, so the settings may be older or newer than those that the map names.
type Copy struct {
	Map      *Map      `json:"map,omitempty"`
	Settings *Settings `json:"settings,omitempty"`
}

// A CopyID is the same for Copies that are.
type CopyID struct {
	Cluster  string `json:"cluster"` // empty if the node has never seen a map
	Seen     MapID  `json:"seen"`
	Settings uint64 `json:"settings"` // their version
}

// A Holding is a node's answer to MsgSurvey.
type Holding struct {
	Survey uint64 `json:"survey"` // the number that it was asked with
	Member
	Addr  string `json:"addr"`
	Holds CopyID `json:"holds"`
	// LedBy is the id of a sentinel that has told the node that it leads, and is not outdated.
	LedBy string `json:"led_by,omitempty"`
	// Copy is left out unless the sentinel asks for it, since most nodes have the same.
	Copy *Copy `json:"copy,omitempty"`
}

// A HoldingReply answers CmdHolding.
type HoldingReply struct {
	WantsCopy bool `json:"wants_copy,omitempty"`
}

// Recover asks for a recovery, or without Apply for its plan.
type Recover struct {
	Apply bool `json:"apply,omitempty"`
	// Accepted are the doubts that the operator has seen. A plan that has any other is not applied.
	Accepted []Doubt `json:"accepted,omitempty"`
}

// A Doubt says why a recovery may lose something that was acknowledged.
type Doubt struct {
	Shard ShardID `json:"shard,omitempty"` // whose writes, or 0 for the users and options
	Text  string  `json:"text"`
}

// A RecoveryPlan answers CmdRecover.
type RecoveryPlan struct {
	// Needless says that a majority of the sentinels is alive and current. Map is then theirs.
	Needless bool `json:"needless,omitempty"`
	// Applied says that the recovery has begun, and needs no further request.
	Applied bool `json:"applied,omitempty"`

	Map     *Map    `json:"map"`     // the first of the recovered cluster
	Source  string  `json:"source"`  // who holds the map that it is made from, as in "the node at host:port"
	Version uint64  `json:"version"` // of that map
	Aborted []Move  `json:"aborted,omitempty"`
	Doubts  []Doubt `json:"doubts,omitempty"`

	Users     int      `json:"users"`
	Options   int      `json:"options"`
	Nodes     int      `json:"nodes"`     // of the cluster, that have answered
	Sentinels []string `json:"sentinels"` // the addresses of those that have
}
