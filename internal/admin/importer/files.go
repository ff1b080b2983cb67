package importer

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/commands"
	"github.com/slotkv/slotkv/internal/format/aof"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

var errNotSnapshot = errors.New("the file is more than a snapshot")

func (im *importing) fromFiles(ctx context.Context, progress io.Writer) error {
	paths, err := expand(im.Files)
	if err != nil {
		return err
	}
	m, err := im.Map(ctx)
	if err != nil {
		return err
	}
	im.wanted, err = im.scope(m, progress)
	if err != nil {
		return err
	}
	// A checksum comes last, so all files are read once before the cluster is touched.
	var snapshots []*os.File
	stop := tell(progress, func() string { return fmt.Sprintf("Checking the files: %d MB", im.bytes.Load()>>20) })
	defer stop()
	for _, path := range paths {
		snapshot, err := im.open(ctx, path)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		defer snapshot.Close()
		snapshots = append(snapshots, snapshot)
	}
	stop()

	c, err := im.newCopier(ctx, slots.Full())
	if err != nil {
		return err
	}
	defer c.close()
	total := im.bytes.Swap(0)
	defer tell(progress, func() string { return fmt.Sprintf("Copied %d keys (%d%%)", im.keys.Load(), 100*im.bytes.Load()/total) })()
	for i, snapshot := range snapshots {
		if err := c.snapshot(ctx, im.fromStart(snapshot)); err != nil {
			return fmt.Errorf("%s: %w", paths[i], err)
		}
	}
	return nil
}

func (im *importing) fromStart(file *os.File) io.Reader {
	return counted(io.NewSectionReader(file, 0, math.MaxInt64), &im.bytes)
}

// open returns a checked snapshot of the data that an RDB file, an AOF or an AOF's manifest stands for.
func (im *importing) open(ctx context.Context, path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	before := im.bytes.Load()
	err = errNotSnapshot
	if !strings.HasSuffix(path, ".manifest") {
		err = im.check(ctx, file)
	}
	if errors.Is(err, errNotSnapshot) {
		_ = file.Close()
		im.bytes.Store(before)
		if file, err = snapshotOfAOF(ctx, path); err != nil {
			return nil, err
		}
		err = im.check(ctx, file)
	}
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func (im *importing) check(ctx context.Context, file *os.File) error {
	in := bufio.NewReaderSize(im.fromStart(file), rdb.ReadSize)
	if first, err := in.Peek(1); err == nil && (first[0] == '*' || first[0] == '#') {
		return errNotSnapshot
	}
	var selection copier
	var misplaced error // which matters only if no commands follow, since they may delete the key
	_, err := eachCommand(in, func(args [][]byte) error {
		if keyOf(args) != nil && misplaced == nil {
			_, _, misplaced = im.destination(selection.db)
		} else if lower(args[0]) == "select" {
			return selection.selectDB(args[1])
		}
		return context.Cause(ctx)
	})
	if err != nil {
		return err
	}
	if _, err := in.Peek(1); !errors.Is(err, io.EOF) {
		return cmp.Or(err, errNotSnapshot)
	}
	return misplaced
}

// snapshotOfAOF replays an AOF in memory, and returns the result in a file that has no name. Sent to the
// cluster one by one, its commands would act on keys that were there before, and could fail half way.
func snapshotOfAOF(ctx context.Context, path string) (*os.File, error) {
	e, err := commands.New(engine.Options{Databases: 1, MaxDatabases: config.MaxDatabases, Host: admitAll{}})
	if err != nil {
		return nil, err
	}
	defer e.Close()
	e.Extend([]engine.HostCommand{{ // A node's log asks its replicas for acknowledgements.
		Name: "replconf", Arity: -1, Flags: engine.Replayable, Run: func(*engine.Session, [][]byte) error { return nil },
	}})
	e.SetTime(time.Now())
	replayer := e.NewReplayer(engine.FromFile, nil)
	err = aof.Read(path, func(batch []byte) error {
		_, err := replayer.Apply(batch)
		for e.Usage().PendingFrees > 0 {
			e.Reclaim()
		}
		return cmp.Or(err, context.Cause(ctx))
	})
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp("", "slotkv-import-")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Remove(file.Name()), writeSnapshot(file, e)); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func writeSnapshot(w io.Writer, e *engine.Engine) error {
	snapshot, sealer := e.Snapshot(slots.Full(), replication.History{}), rdb.NewSealer(w)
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
