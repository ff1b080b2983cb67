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
	"path/filepath"
	"strings"

	"github.com/slotkv/slotkv/internal/admin/backup"
	"github.com/slotkv/slotkv/internal/admin/offline"
	"github.com/slotkv/slotkv/internal/admin/source"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/format/aof"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/slots"
)

var errNotSnapshot = errors.New("the file is more than a snapshot")

// chooseFiles returns the files to read, and settles which of their slots are wanted.
func (im *importing) chooseFiles(ctx context.Context) ([]string, error) {
	paths, err := backup.Expand(im.Files)
	if err != nil {
		return nil, err
	}
	m, err := im.cluster.Map(ctx)
	if err != nil {
		return nil, err
	}
	im.wanted, err = im.scope(m)
	return paths, err
}

func (im *importing) fromFiles(ctx context.Context) error {
	paths, err := im.chooseFiles(ctx)
	if err != nil {
		return err
	}
	// A checksum comes last, so all files are read once before the cluster is touched.
	var snapshots []Snapshot
	stop := task.EachSecond(func() { im.Report(CheckingFiles{Bytes: im.bytes.Load()}) })
	defer stop()
	for _, path := range paths {
		snapshot, err := im.open(ctx, path)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		defer snapshot.Close()
		snapshots = append(snapshots, Snapshot{path, func(context.Context) (io.ReadCloser, error) {
			return io.NopCloser(io.NewSectionReader(snapshot, 0, math.MaxInt64)), nil
		}})
	}
	stop()

	c, err := im.newCopier(ctx, slots.Full())
	if err != nil {
		return err
	}
	defer c.close()
	return c.copyAll(ctx, snapshots, im.bytes.Load())
}

func (im *importing) fromStart(file *os.File) io.Reader {
	return source.Counted(io.NewSectionReader(file, 0, math.MaxInt64), &im.bytes)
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
		file, err = snapshotOfAOF(ctx, path, nil)
		if err != nil {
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
	_, err := source.EachCommand(in, func(args [][]byte) error {
		if source.KeyOf(args) != nil && misplaced == nil {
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

// snapshotOfAOF replays an AOF in memory, and returns the result in a file that has no name. A dry run, if there is
// one, is told what cannot be replayed.
func snapshotOfAOF(ctx context.Context, path string, dry *dryRun) (*os.File, error) {
	e, err := offline.New()
	if err != nil {
		return nil, err
	}
	defer e.Close()
	var passOver rdb.PassOver
	if dry != nil {
		e.Replayer.Refused = dry.refused
		passOver = dry.passOver
	}
	err = aof.Survey(path, func(batch []byte) error { return cmp.Or(e.Apply(batch), context.Cause(ctx)) }, passOver)
	if err != nil {
		return nil, err
	}
	file, err := offline.TempFile()
	if err != nil {
		return nil, err
	}
	if err := e.Save(file, slots.Full()); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// scope returns the slots that an import of files may write to. The file of one shard, merged into the cluster
// that it came from, is for that shard alone: a slot that has moved away since has newer keys at its new owner.
func (im *importing) scope(m *topology.Map) (scope slots.Set, err error) {
	if im.Shard != 0 {
		shard := m.Shard(im.Shard)
		if shard == nil {
			return scope, fmt.Errorf("there is no shard %d", im.Shard)
		}
		return shard.Slots, nil
	}
	if !im.Merge {
		return slots.Full(), nil
	}
	var saved slots.Set
	var others []string
	for _, path := range im.Files {
		l, err := backup.ReadLabel(path)
		switch {
		case err != nil:
			return scope, err
		case backup.CountFromName(filepath.Base(path)) > len(im.Files) && l == nil:
			return scope, fmt.Errorf("%s does not say which shard it is from; %s", path, RestoreHint)
		case l == nil || l.Cluster != m.Cluster:
			others = append(others, path)
		case m.Shard(l.Shard) == nil:
			return scope, fmt.Errorf("%s is from shard %d, whose slots now belong to others; %s", path, l.Shard, RestoreHint)
		default:
			scope = scope.Union(m.Shard(l.Shard).Slots)
			saved = saved.Union(l.Slots)
		}
	}
	switch {
	case len(others) == len(im.Files):
		return slots.Full(), nil
	case len(others) > 0:
		return scope, errors.New("import the files of this cluster's shards apart from " + others[0])
	}
	if gone := saved.Without(scope); gone.Len() > 0 {
		im.Report(SlotsLeftOut{Slots: gone})
	}
	if come := scope.Without(saved); come.Len() > 0 {
		im.Report(SlotsMissing{Slots: come})
	}
	return scope, nil
}

// RestoreHint is the way out when the files given do not fit the shard that is restored.
const RestoreHint = "to restore one shard, use `clusterctl import --merge --shard N` with the backup's folder"
