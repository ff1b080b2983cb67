package topology

import (
	"maps"
	"math"
	"slices"

	"github.com/slotkv/slotkv/pkg/replication"
)

// A Report is a node's heartbeat. It states what is so, and is repeated for as long as it is so:
// a sentinel that has only the latest one knows all that the node wants.
type Report struct {
	Cluster string `json:"cluster"` // empty until the node has seen a map
	Member
	Addr    string `json:"addr"`
	Outside string `json:"outside,omitempty"`
	Zone    string `json:"zone,omitempty"`
	Machine string `json:"machine,omitempty"`
	Rejoins bool   `json:"rejoins,omitempty"` // once it has been removed, it wants to be a spare

	HTTPPort int       `json:"http_port,omitempty"` // for metrics, on the host of Addr
	Speaks   Protocols `json:"speaks"`
	Build    string    `json:"build,omitempty"` // the program's version and commit

	// Joining is set until this run has the cluster's settings. Meanwhile it is not registered, and so has no role.
	Joining  bool   `json:"joining,omitempty"`
	Settings uint64 `json:"settings,omitempty"` // the version that it has applied and stored
	// UnappliedOptions says, by name, why some of their options are not in force yet.
	UnappliedOptions map[string]string `json:"unapplied_options,omitempty"`
	// UnappliedUser names one of their users whose rules the node cannot follow, and says why.
	UnappliedUser string `json:"unapplied_user,omitempty"`
	// Options are those that a cluster can set, and that do not have their default here.
	Options map[string]string `json:"options,omitempty"`

	Seen       MapID `json:"seen,omitzero"`        // the newest map that any run of the node has had
	Registered bool  `json:"registered,omitempty"` // this run has been in a map
	// Recovered is the version of the first map of Seen's Recovery.
	Recovered uint64 `json:"recovered,omitempty"`
	// Ancestors are the earlier runs of its folder. They come once a map has another run in its place.
	Ancestors []RunID `json:"ancestors,omitempty"`

	MapVersion uint64 `json:"map_version"`          // the newest map that the node has acted on
	Loading    bool   `json:"loading,omitempty"`    // Position and Keys mean nothing yet
	Stuck      bool   `json:"stuck,omitempty"`      // the loop has not turned for busy-down-after: down
	DiskFault  string `json:"disk_fault,omitempty"` // why the AOF cannot be written
	Stopping   bool   `json:"stopping,omitempty"`   // it waits to be relieved of its role

	Position  replication.Position `json:"position"` // zero if the node has come back without its data
	Keys      int64                `json:"keys"`
	Libraries int                  `json:"libraries,omitempty"` // of functions, which are data too
	Memory    int64                `json:"memory"`
	// LibrarySum is the same at nodes that have the same libraries.
	LibrarySum uint32 `json:"library_sum,omitempty"`

	Logs      bool   `json:"logs,omitempty"` // it has an AOF
	MaxMemory int64  `json:"max_memory,omitempty"`
	Refusal   string `json:"refusal,omitempty"` // why it refuses writes as a primary, unless that is DiskFault

	// Committed is how far this run, as a primary, has let writes be acknowledged. It outlasts that role.
	Committed replication.Position `json:"committed,omitzero"`
	// Receipts are those of earlier runs. They come with Candidacy.
	Receipts []Receipt `json:"receipts,omitempty"`

	// Candidacy is the epoch of a fence in which the node may be promoted. It has stopped following, or leading,
	// no lease that it gave can still be running, and Position is final.
	Candidacy replication.Epoch `json:"standing,omitempty"`
	// Orphaned is the epoch of the primary whose heartbeats a replica has lost.
	Orphaned replication.Epoch `json:"orphaned,omitempty"`
	// Yielded is the id of the handover for which the primary has drained and stopped serving.
	Yielded uint64 `json:"yielded,omitempty"`

	InSyncRequest InSyncRequest     `json:"wish,omitzero"`
	Migration     MigrationProgress `json:"transfer,omitzero"`
}

// IsNews reports whether the sentinels may be waiting for something that the previous report lacked.
func (r *Report) IsNews(prev *Report) bool {
	return prev.Member != r.Member || prev.MapVersion != r.MapVersion || prev.Loading != r.Loading || prev.Stuck != r.Stuck ||
		prev.DiskFault != r.DiskFault || prev.Stopping != r.Stopping || prev.Candidacy != r.Candidacy || prev.Yielded != r.Yielded ||
		prev.Orphaned != r.Orphaned || prev.InSyncRequest.Version != r.InSyncRequest.Version || !slices.Equal(prev.InSyncRequest.InSync, r.InSyncRequest.InSync) ||
		prev.Joining != r.Joining || prev.Settings != r.Settings || !maps.Equal(prev.Options, r.Options) ||
		!maps.Equal(prev.UnappliedOptions, r.UnappliedOptions) || prev.UnappliedUser != r.UnappliedUser || prev.LibrarySum != r.LibrarySum ||
		prev.Migration.Attempt != r.Migration.Attempt || prev.Migration.Ready != r.Migration.Ready || prev.Migration.Failed != r.Migration.Failed
}

// Room returns how many bytes a node can take in by a move. A twentieth of maxmemory is left to its clients.
func Room(used, maxMemory int64) int64 {
	if maxMemory == 0 {
		return math.MaxInt64
	}
	return maxMemory - maxMemory/20 - used
}

// An InSyncRequest is a primary's request for another in-sync set. It is granted only while the shard has this
// version and the node is its primary. Granting bumps the version even if the set stays the same,
// which is how a primary withdraws an earlier request.
type InSyncRequest struct {
	Version uint64   `json:"version"`
	InSync  []Member `json:"in_sync"`
}

// TargetGone is how a source fails whose connection to the target has closed. The target may know why.
const TargetGone = "the connection to the target broke"

// A MigrationProgress is a primary's side of an attempt to move slots.
type MigrationProgress struct {
	Attempt AttemptID `json:"attempt"`
	Bytes   int64     `json:"bytes"` // sent or received; it stands still only if the attempt has stalled
	// Ready, from the source, means that it has paused the slots and sent their last write; it stays
	// paused until the attempt leaves the map. From the target, it means that its in-sync set has it all.
	Ready  bool   `json:"ready,omitempty"`
	Digest uint64 `json:"digest,omitempty"` // of the slots, once it is ready
	Failed string `json:"failed,omitempty"` // why the node wants the attempt aborted
	Needs  int64  `json:"needs,omitempty"`  // the room that the target had, if it has failed for want of more
}
