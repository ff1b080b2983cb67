package topology

import (
	"fmt"

	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A Loss says that a shard has gone on without writes that were acknowledged, or may have been. It stays
// in the map until an operator acknowledges it. A further one of the same shard is merged into it.
type Loss struct {
	Shard   ShardID   `json:"shard"` // or 0, if a Recovery may have lost a change of the settings
	Slots   slots.Set `json:"slots"`
	Text    string    `json:"text"`
	Version uint64    `json:"version"` // of the first map that has it
}

// String says who has lost what.
func (l Loss) String() string {
	if l.Shard == 0 {
		return "the cluster " + l.Text
	}
	return fmt.Sprintf("shard %d %s", l.Shard, l.Text)
}

// An Import is a copy into the cluster that has begun and not finished.
type Import struct {
	ID      string `json:"id"`
	Source  string `json:"source"`            // as it is shown to people, so with no password
	Version uint64 `json:"version,omitempty"` // of the first map that has it
}

// A Receipt is what a run of a node has left on disk about the writes that it acknowledged. When a whole
// in-sync set has restarted, receipts show whether anything was lost since the high-water mark last rose.
type Receipt struct {
	Run RunID `json:"run"`
	AckPolicy
	// Final is set by a clean stop. The run has acknowledged nothing beyond it.
	Final *replication.Position `json:"final,omitempty"`
}

// An AckPolicy says where each write is before a run acknowledges it as a primary.
type AckPolicy struct {
	// Written means in the AOF. It is void once the machine has restarted.
	Written bool `json:"written,omitempty"`
	// Synced means on the disk, and SyncedAlone the same for as long as no replica is in sync.
	Synced      bool `json:"synced,omitempty"`
	SyncedAlone bool `json:"synced_alone,omitempty"`
}
