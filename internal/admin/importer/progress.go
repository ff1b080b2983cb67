package importer

import (
	"github.com/slotkv/slotkv/pkg/slots"
)

// An Observer is whoever runs an import.
type Observer struct {
	// Report receives the progress, one call at a time. Figures come each second.
	Report func(Progress)
	// Unattended, once closed, says that nobody is left to end a live import. It then catches up, and fails.
	Unattended <-chan struct{}
}

// Progress is how far an import has come. It is one of the types below.
type Progress interface{ isProgress() }

// SlotsLeftOut are those of a shard's backup that have since moved to other shards, and are not restored.
type SlotsLeftOut struct{ Slots slots.Set }

// SlotsMissing are those that a shard has gained since its backup, which the files given do not hold.
type SlotsMissing struct{ Slots slots.Set }

// CheckingFiles is the first reading of the files, before the cluster is touched.
type CheckingFiles struct{ Bytes int64 }

// CopyingFiles is their second reading.
type CopyingFiles struct{ Keys, Bytes, TotalBytes int64 }

// CopyingSnapshots is the first stage of a live import.
type CopyingSnapshots struct{ Keys, Bytes int64 }

// Following is the second stage, which lasts until the import is told to finish.
type Following struct {
	Keys, Writes int64
	Behind       int64 // bytes of the source's log
}

// Reading is the only stage of a dry run.
type Reading struct{ Keys, Bytes int64 }

// SettingDeadlines is the last stage. Until it ends, some keys do not expire.
type SettingDeadlines struct{}

func (SlotsLeftOut) isProgress()     {}
func (SlotsMissing) isProgress()     {}
func (CheckingFiles) isProgress()    {}
func (CopyingFiles) isProgress()     {}
func (CopyingSnapshots) isProgress() {}
func (Following) isProgress()        {}
func (Reading) isProgress()          {}
func (SettingDeadlines) isProgress() {}
