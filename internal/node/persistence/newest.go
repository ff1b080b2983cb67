package persistence

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/slotkv/slotkv/internal/format/aof"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
)

// A folder may hold both a dump and an AOF, and either can be the newer, whatever appendonly says now:
// the option can be changed while the node runs, and between runs. The node loads the newer.
//
// Stamps decide where they can. They cannot for another server's files, or for a standalone node's
// files that are several restarts apart. Then times decide. But copying a folder makes its files look
// new, so times alone never overrule appendonly with a file that may have been copied.

// clockSlack covers the coarse clock that file systems take their times from.
const clockSlack = 20 * time.Millisecond

// A choice says which file to load.
type choice int

const (
	undecided    choice = iota
	useAOF              // it is the newer, or the only one
	useDump             // it holds all that the AOF does, if there is one
	useDumpAside        // it is the newer, but the AOF may hold something that it lacks
)

// An age is what is known of how new a file is.
type age struct {
	at      replication.Stamp
	written time.Time // by the file system
	began   time.Time // by the dump itself; zero if it does not say
}

// holds reports whether the data at one stamp is known to have come from that at another.
func holds(later, earlier replication.Stamp) bool {
	id, _ := earlier.At(earlier.Offset)
	return later.Offset >= earlier.Offset && later.Includes(id, earlier.Offset)
}

func choose(dump, log age, appendOnly bool) choice {
	dumpHoldsAll, logHoldsAll := holds(dump.at, log.at), holds(log.at, dump.at)
	dumpEpoch, logEpoch := dump.at.Position().Epoch, log.at.Position().Epoch
	switch {
	case logHoldsAll && (appendOnly || !dumpHoldsAll):
		return useAOF
	case dumpHoldsAll:
		return useDump
	case logEpoch > dumpEpoch && dumpEpoch > 0:
		return useAOF
	case dumpEpoch > logEpoch && logEpoch > 0:
		return useDumpAside
	}
	return chooseByTime(dump, log, appendOnly)
}

func chooseByTime(dump, log age, appendOnly bool) choice {
	taken, dated := dump.written, !dump.began.IsZero()
	if dated && dump.began.Before(taken) {
		taken = dump.began.Add(-clockSlack)
	}
	if taken.After(log.written) {
		if !appendOnly || dated || dump.at.Offset > log.at.Offset {
			return useDumpAside
		}
	} else if appendOnly || log.at.ID != "" && log.at.Offset >= dump.at.Offset {
		return useAOF
	}
	return undecided
}

// newest says which of the folder's files to load. It changes nothing.
func (l *loading) newest() (choice, error) {
	options, path := l.options(&l.cfg), dumpPath(&l.cfg)
	written, found := aof.LastWritten(options)
	if !found {
		return useDump, nil
	}
	if err := aof.CheckSingle(options); err != nil {
		return undecided, err
	}
	dump, err := ageOfDump(path, l.cfg.AppendOnly)
	if errors.Is(err, fs.ErrNotExist) {
		return useAOF, nil
	}
	if err != nil {
		return undecided, err
	}
	log := age{at: aof.End(options), written: written}
	chosen := choose(dump, log, l.cfg.AppendOnly)
	if chosen == undecided {
		return undecided, fmt.Errorf("cannot tell which is newer, %s (written %s) or the AOF in %s (written %s): move the one that you do not want out of the folder",
			path, dump.written.Format(time.DateTime), options.Dir, written.Format(time.DateTime))
	}
	if chosen == useAOF && dump.written.After(written) && dump.at.Offset != log.at.Offset {
		l.logger.Warn("the snapshot has older data than the AOF, and is not loaded; to go back to it, stop the node and move the AOF away",
			"snapshot", path, "aof", options.Dir)
	}
	return chosen, nil
}

// ageOfDump settles a doubt about the dump's time in favour of the file that appendonly names. Redis gives
// only the second, and what it logged later in that second is not in the dump.
func ageOfDump(path string, appendOnly bool) (age, error) {
	file, err := os.Open(path)
	if err != nil {
		return age{}, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return age{}, err
	}
	if info.IsDir() {
		return age{}, fs.ErrNotExist
	}
	header, _ := rdb.ReadHeader(file) // Damage matters only if the file is the one to load, and shows then.
	began := header.Began
	if !appendOnly {
		began = began.Add(header.Rounding)
	}
	return age{at: header.Stamp, written: info.ModTime(), began: began}, nil
}
