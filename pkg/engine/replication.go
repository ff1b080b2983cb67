package engine

import (
	"fmt"
	"io"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A Log collects the effects of commands, expiry and eviction, as Redis's replication stream.
type Log struct {
	// On makes the engine keep records until the host takes them.
	On bool

	core *engine.Log
}

// Take returns the records since the last call, which are whole commands and transactions. They are the caller's.
func (l *Log) Take() []byte { return slices.Clone(l.core.Take()) }

// A Source is where replayed records come from.
type Source uint8

// FromPrimary is another engine's [Log]. If this engine's is on, it gets the same bytes.
const FromPrimary Source = 1

// A Replayer applies records that another engine has logged. [Host.Admit] is not asked. Of blocked
// commands it serves only those that read, such as XREAD.
type Replayer struct {
	engine *Engine
	source Source
	core   *engine.Replayer
}

// NewReplayer returns a Replayer that goes on from the last [Engine.Load] or the last record, or else from the
// start of a log. Use a new one after Load, and for each new stream. The second argument is ignored.
func (e *Engine) NewReplayer(source Source, _ any) *Replayer {
	return &Replayer{engine: e, source: source, core: e.core.NewReplayer(engine.FromPrimary, nil)}
}

// Apply runs the whole commands and transactions at the start of records, and returns their size. The next
// call must bring the remaining bytes, and more. After an error the data may be incomplete.
func (r *Replayer) Apply(records []byte) (used int, err error) {
	if r.source != FromPrimary {
		return 0, fmt.Errorf("there is no source %d", r.source)
	}
	core := r.engine.enter()
	used, err = r.core.Apply(records)
	if !r.engine.Log.On {
		core.Log.Take() // the core passes a primary's records on in any case
	}
	return used, err
}

// Save writes all keys and function libraries to w as an RDB file. It covers the records that the log has
// so far, so take those first if a copy is to go on with the later ones.
func (e *Engine) Save(w io.Writer) error {
	// The stamp of a history tells Load which database the log has selected.
	snapshot := e.core.Snapshot(slots.Full(), replication.History{ID: replication.NewID()})
	defer snapshot.Close()
	file := rdb.NewSealer(w)
	for more := true; more; {
		var chunk []byte
		chunk, more = snapshot.Step()
		if _, err := file.Write(chunk); err != nil {
			return fmt.Errorf("saving a snapshot: %w", err)
		}
	}
	if err := file.Close(); err != nil {
		return fmt.Errorf("saving a snapshot: %w", err)
	}
	return nil
}

// Load replaces all keys and function libraries with those of an RDB file from [Engine.Save], a node, Redis or
// Valkey. It may read past the file's end. After an error the engine is empty.
//
// Nothing is logged and untaken records are dropped, so this engine's own replicas need a new snapshot. Blocked
// sessions go on waiting, even for a key that the file has brought.
func (e *Engine) Load(r io.Reader) error {
	core := e.enter()
	core.Clear()
	replayer := core.NewReplayer(engine.FromFile, nil)
	stamp, err := rdb.Load(r, func(batch []byte) error {
		_, err := replayer.Apply(batch)
		return err
	})
	if err == nil && stamp.DB >= core.Databases() {
		err = fmt.Errorf("its log goes on in database %d, which this engine lacks", stamp.DB)
	}
	if err != nil {
		core.Clear()
		core.Log.Restart(0, 0)
		return fmt.Errorf("loading a snapshot: %w", err)
	}
	core.Log.Restart(stamp.Offset, stamp.DB)
	return nil
}
