package replicas

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/internal/node/clients"
	"github.com/slotkv/slotkv/pkg/replication"
)

const (
	// commitEvery is how often an archiver is told how much of the log has passed the gate.
	commitEvery = 100 * time.Millisecond
	// archiveBatch is how much of the log is collected for one write to an archiver, which is in no hurry.
	archiveBatch = 128 << 10
	// maxArchiveSpool is how much may wait on disk for an archiver. A bucket that is away must not fill the AOF's disk.
	maxArchiveSpool = 1 << 30
	// maxArchives is how many archivers a primary feeds at once.
	maxArchives = 8
)

// An archive is the stream to an archiver. It is not among the replicas, so it counts for nothing, and no
// write waits for it. If it falls too far behind, it ends.
type archive struct {
	*Stream
	batch   resp.Writer
	pending *topology.Commit // that waits for the gate
	next    time.Time        // when another is due
	told    *topology.Claim
}

// An emptyStart is a point of the log at which the node had no data.
type emptyStart struct {
	stamp replication.Stamp
	time  time.Time
}

// BeginEmpty says that a new primary has no data. While the backlog reaches back to here, an archive needs no snapshot.
func (set *Set) BeginEmpty(now time.Time) { set.empty = emptyStart{set.shipper.Ship(), now} }

// AttachArchive answers an archiver, and reports whether there was room for one more.
func (set *Set) AttachArchive(client *clients.Client, request topology.ArchiveRequest) bool {
	if len(set.archives) == maxArchives {
		return false
	}
	start := topology.ArchiveStart{Stamp: set.shipper.Ship(), Resumes: set.CanResume(request.History, request.Offset)}
	start.Diverged = request.History != "" && !start.Includes(request.History, request.Offset)
	switch empty := set.empty; {
	case start.Resumes:
		start.Offset = request.Offset
	case empty.stamp.History == start.History && set.CanResume(start.ID, empty.stamp.Offset):
		start.Stamp = empty.stamp
		start.EmptyAt = empty.time
	}
	a := new(archive)
	a.Stream = set.NewStream(client, func() {
		set.logger.Info("an archiver has left", "archiver", client.Addr)
		set.archives = slices.DeleteFunc(slices.Clone(set.archives), func(other *archive) bool { return other == a })
	})
	a.Online = true
	a.spoolLimit = maxArchiveSpool
	client.SetLink(clients.Replica)
	set.archives = append(set.archives, a)
	set.logger.Info("an archiver has come", "archiver", client.Addr, "resumes", start.Resumes)
	status, _ := json.Marshal(start) // It has no field that can fail.
	a.Resume(string(status))
	set.sendBacklog(a.Stream, start.Offset)
	return true
}

func (a *archive) append(records []byte) {
	if len(a.batch.Buf)+len(records) <= archiveBatch {
		a.batch.Buf = append(a.batch.Buf, records...)
		return
	}
	a.sendBatch()
	a.Send(records)
}

func (a *archive) sendBatch() {
	a.Send(a.batch.Buf)
	a.batch.Rewind(0)
}

// A Standing is what a primary can vouch for. It has shipped all of its log.
type Standing struct {
	Safe, End  replication.Offset
	Claim      *topology.Claim // a new value only if it has changed
	MapVersion uint64
	// Last says that the node is about to stop leading.
	Last bool
}

// Archiving reports whether any archiver follows the log.
func (set *Set) Archiving() bool { return len(set.archives) > 0 }

// CommitArchives tells the archivers what has passed the gate. A primary that knows that it is the only one calls it in each turn.
func (set *Set) CommitArchives(now time.Time, s Standing) {
	for _, a := range set.archives {
		a.release(s)
		if s.Last || a.pending == nil && !now.Before(a.next) {
			a.next = now.Add(commitEvery)
			a.pending = &topology.Commit{Offset: s.End, Time: time.Now(), MapVersion: s.MapVersion, Claim: s.Claim}
			a.release(s)
		}
	}
}

func (a *archive) release(s Standing) {
	commit := a.pending
	if commit == nil || commit.Offset > s.Safe {
		return
	}
	a.pending = nil
	if commit.Claim == a.told {
		commit.Claim = nil
	} else {
		a.told = commit.Claim
	}
	text, _ := json.Marshal(commit) // It has no field that can fail.
	a.batch.Bulks([]byte(topology.MsgCommit), text)
	a.sendBatch()
}
