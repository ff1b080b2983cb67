package topology

import (
	"time"

	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// An archiver follows a primary's log. It is no replica: nothing waits for it, and it acknowledges nothing.
const (
	// CmdArchive takes an ArchiveRequest, and its status reply is an ArchiveStart. The log follows.
	CmdArchive = "slotkv.archive"
	// MsgCommit stands between the records of that log, and does not count in its offsets. It carries a Commit.
	MsgCommit = "slotkv.commit"
)

// An ArchiveRequest asks a shard's primary for its log.
type ArchiveRequest struct {
	Cluster string  `json:"cluster"`
	Shard   ShardID `json:"shard"`
	// History and Offset say where the archive's copy ends. They are zero if it has none.
	History string             `json:"history"`
	Offset  replication.Offset `json:"offset"`
}

// An ArchiveStart says where the log that follows begins.
type ArchiveStart struct {
	replication.Stamp
	Resumes bool `json:"resumes"` // where the request has asked
	// Diverged says that the primary's history does not include the copy. If neither is set, the copy ends before the backlog.
	Diverged bool `json:"diverged"`
	// EmptyAt, if set, is a time at which the shard stood at the Stamp and had no data, so that no snapshot is needed.
	EmptyAt time.Time `json:"empty_at,omitzero"`
}

// A Commit says that the log up to Offset has passed the gate, and has every write that was acknowledged before Time.
type Commit struct {
	Offset     replication.Offset `json:"offset"`
	Time       time.Time          `json:"time"`
	MapVersion uint64             `json:"map_version"`
	Claim      *Claim             `json:"claim,omitempty"` // at Offset, unless the last Commit had the same
}

// A Claim says which slots a shard's log speaks for. A primary writes one into its log when that changes, since
// while a slot moves the logs of two shards have its keys. Of two claims to a slot, that of the later map holds.
type Claim struct {
	Version uint64    `json:"version"` // of the map
	Slots   slots.Set `json:"slots"`
	// Leaving are those of them that an attempt is copying to the shard To, and that may thus be its any moment.
	Leaving slots.Set `json:"leaving,omitzero"`
	To      ShardID   `json:"to,omitempty"`
}

// ClaimOf returns what a shard of the map claims.
func (m *Map) ClaimOf(shard *Shard) Claim {
	c := Claim{Version: m.Version, Slots: shard.Slots}
	if move := m.ActiveMove(shard.ID); move != nil && move.From == shard.ID {
		c.Leaving = move.Attempt.Slots
		c.To = move.To
	}
	return c
}

// Same reports whether two claims differ at most in their versions.
func (c *Claim) Same(other *Claim) bool {
	return c.Slots == other.Slots && c.Leaving == other.Leaving && c.To == other.To
}
