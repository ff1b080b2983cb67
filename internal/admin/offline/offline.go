// Package offline replays snapshots and logs in an engine of clusterctl's own, and writes the result as a snapshot.
// Sent to a cluster one by one, a log's commands would act on keys that were there before, could fail half way, and
// could not be sent again after a failover.
package offline

import (
	"errors"
	"io"
	"os"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/commands"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// AdmitAll is the host of an engine that has no clients.
type AdmitAll struct{}

// Admit implements engine.Host.
func (AdmitAll) Admit(*engine.Session, engine.Demand) error { return nil }

// Wake implements engine.Host.
func (AdmitAll) Wake(*engine.Session) {}

// Published implements engine.Host.
func (AdmitAll) Published(_, _ []byte) {}

// An Engine holds data that is being replayed. It must be closed.
type Engine struct {
	*engine.Engine
	Replayer *engine.Replayer
}

// New returns an empty Engine.
func New() (*Engine, error) {
	e, err := commands.New(engine.Options{Databases: 1, MaxDatabases: config.MaxDatabases, Host: AdmitAll{}})
	if err != nil {
		return nil, err
	}
	e.Extend([]engine.HostCommand{{ // A node's log asks its replicas for acknowledgements.
		Name: "replconf", Arity: -1, Flags: engine.Replayable, Run: func(*engine.Session, [][]byte) error { return nil },
	}})
	e.SetTime(time.Now())
	return &Engine{e, e.NewReplayer(engine.FromFile, nil)}, nil
}

// Apply runs whole commands.
func (e *Engine) Apply(batch []byte) error {
	_, err := e.Replayer.Apply(batch)
	e.reclaim()
	return err
}

// Empty makes it ready for other data.
func (e *Engine) Empty() {
	e.Clear()
	e.reclaim()
	e.Replayer = e.NewReplayer(engine.FromFile, nil)
}

func (e *Engine) reclaim() {
	for e.Usage().PendingFrees > 0 {
		e.Reclaim()
	}
}

// Save writes the libraries, and the keys of some slots, as an RDB file.
func (e *Engine) Save(w io.Writer, of slots.Set) error {
	snapshot := e.Snapshot(of, replication.History{})
	sealer := rdb.NewSealer(w)
	for {
		chunk, more := snapshot.Step()
		if _, err := sealer.Write(chunk); err != nil {
			snapshot.Close()
			return err
		}
		if !more {
			return sealer.Close()
		}
	}
}

// TempFile returns a file in $TMPDIR that has no name, and so goes with the process.
func TempFile() (*os.File, error) {
	file, err := os.CreateTemp("", "slotkv-")
	if err != nil {
		return nil, errors.Join(err, errors.New("set TMPDIR to a folder with room for the data"))
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
