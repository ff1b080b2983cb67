package archive

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"github.com/slotkv/slotkv/internal/admin/backup"
	"github.com/slotkv/slotkv/internal/admin/offline"
	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/pkg/slots"
)

const (
	// pileSize is about how much of a snapshot and its log is replayed at once.
	pileSize = 16 << 20
	// expansion is how much larger than a snapshot its data is taken to be, and keyCost what each key adds.
	expansion, keyCost = 4, 32
	maxPiles           = 1024
)

var errMomentReached = errors.New("the replay has reached its moment")

// Rebuilt is the data of a moment, as snapshots in a temporary file. It must be closed.
type Rebuilt struct {
	Snapshots []*io.SectionReader
	Contents  backup.Contents
	Bytes     int64
	file      *os.File
}

// Close removes the file.
func (r *Rebuilt) Close() error { return r.file.Close() }

// Work counts what a long reading of an archive has done so far.
type Work struct {
	Read     atomic.Int64 // bytes, from the place
	Replayed atomic.Int64 // bytes of commands
}

type rebuilder struct {
	*Rebuilt
	from   place.Place
	moment time.Time
	work   *Work
	engine *offline.Engine
}

// Rebuild replays the parts of a moment. Once it has returned, nothing more is read from the place.
func Rebuild(ctx context.Context, from place.Place, parts []Part, moment time.Time, work *Work) (*Rebuilt, error) {
	e, err := offline.New()
	if err != nil {
		return nil, err
	}
	defer e.Close()
	r := rebuilder{Rebuilt: new(Rebuilt), from: from, moment: moment, work: work, engine: e}
	r.file, err = offline.TempFile()
	if err != nil {
		return nil, err
	}
	for _, part := range parts {
		if err := r.part(ctx, part); err != nil {
			return nil, errors.Join(fmt.Errorf("shard %d: %w", part.Chain.Shard, err), r.Close())
		}
	}
	return r.Rebuilt, nil
}

// part starts from the latest snapshot that is sound.
func (r *rebuilder) part(ctx context.Context, part Part) error {
	file, err := offline.TempFile()
	if err != nil {
		return err
	}
	defer file.Close()
	var damage error
	for _, base := range part.Chain.basesFor(r.moment, part.Limit) {
		size := expansion*base.File.Size + keyCost*base.File.Keys + int64(part.Limit-base.Offset)
		for _, piles := range []int64{min(1+max(size, 0)/pileSize, maxPiles), 1} {
			s := &sorter{engine: r.engine.Engine, file: file, wanted: part.Slots, piles: make([]pile, piles)}
			err := r.sortBase(ctx, s, base)
			if place.IsDamage(err) {
				damage = cmp.Or(damage, err)
				break
			}
			if err == nil {
				err = r.sortLog(ctx, s, part, base)
			}
			if err == nil {
				return r.replay(ctx, s, part.Slots)
			}
			if !errors.Is(err, errEntangled) {
				return err
			}
		}
	}
	return damage
}

func (r *rebuilder) sortBase(ctx context.Context, s *sorter, base Base) (err error) {
	if base.File.Name != "" {
		_, err = base.File.Check(ctx, r.from, &r.work.Read, slots.Set{}, func(args [][]byte) error { return s.add(args, nil) })
	}
	s.db = base.DB
	return err
}

func (r *rebuilder) sortLog(ctx context.Context, s *sorter, part Part, base Base) error {
	err := readLog(ctx, r.from, part.Chain.Folder, base.Offset, part.Limit, &r.work.Read, func(p piece) error {
		return p.eachRecord(func(args [][]byte, record []byte) error {
			if mark, is := engine.ParseMark(args); is && mark.Before.After(r.moment) {
				return errMomentReached
			}
			return s.add(args, record)
		})
	})
	if errors.Is(err, errMomentReached) {
		return nil
	}
	return err
}

func (r *rebuilder) replay(ctx context.Context, s *sorter, wanted slots.Set) error {
	for i := range s.piles {
		r.engine.Empty()
		err := s.replay(&s.piles[i], func(records []byte) error {
			r.work.Replayed.Add(int64(len(records)))
			return cmp.Or(r.engine.Apply(records), context.Cause(ctx))
		})
		if err == nil {
			err = r.save(wanted)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// save adds a snapshot of the engine, and reads it back for its count of keys.
func (r *rebuilder) save(wanted slots.Set) error {
	end := io.NewOffsetWriter(r.file, r.Bytes)
	out := bufio.NewWriterSize(end, readSize)
	if err := errors.Join(r.engine.Save(out, wanted), out.Flush()); err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder with room for the data", err)
	}
	size, _ := end.Seek(0, io.SeekCurrent) // cannot fail
	contents, err := backup.Scan(io.NewSectionReader(r.file, r.Bytes, size), wanted, nil)
	r.Snapshots = append(r.Snapshots, io.NewSectionReader(r.file, r.Bytes, size))
	r.Contents.Add(contents)
	r.Bytes += size
	return err
}
