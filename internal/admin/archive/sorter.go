package archive

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"github.com/klauspost/compress/s2"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

const chunkSize = 32 << 10

// errEntangled says that a record has keys of several slots, as in an unsharded cluster, so that all need one engine.
var errEntangled = errors.New("a command has keys of several slots")

// A sorter deals records out to piles by their slots, and keeps the piles in a file. Each pile can be replayed alone.
// Transactions are taken apart, since a replay ends only between them.
type sorter struct {
	engine *engine.Engine // which knows where commands have their keys
	file   *os.File
	size   int64
	wanted slots.Set
	piles  []pile
	db     int // that the records have selected

	places []int
	packed []byte
}

type pile struct {
	open   resp.Writer
	db     int // selected at the end
	chunks []chunk
}

// A chunk is some whole records, compressed.
type chunk struct{ at, size int64 }

func (s *sorter) add(args [][]byte, record []byte) (err error) {
	s.places = s.engine.KeyPlaces(args, s.places[:0])
	if len(s.places) == 0 {
		return s.addKeyless(args, record)
	}
	if len(s.piles) == 1 {
		return s.put(&s.piles[0], args, record)
	}
	slot := slots.Of(args[s.places[0]])
	for _, i := range s.places[1:] {
		if slots.Of(args[i]) != slot {
			return errEntangled
		}
	}
	switch {
	case engine.Is(args[0], "sort"): // Its patterns read keys that it does not name.
		return errEntangled
	case !s.wanted.Has(slot):
		return nil
	}
	return s.put(&s.piles[int(slot)%len(s.piles)], args, record)
}

func (s *sorter) addKeyless(args [][]byte, record []byte) (err error) {
	switch name := args[0]; {
	case engine.Is(name, "ping"), engine.Is(name, "multi"), engine.Is(name, "exec"), engine.Is(name, "replconf"),
		engine.Is(name, "publish"), engine.Is(name, "spublish"):
	case engine.Is(name, "select") && len(args) == 2:
		s.db, err = strconv.Atoi(string(args[1]))
	case engine.Is(name, "function"):
		err = s.put(&s.piles[0], args, record)
	default:
		for i := 0; i < len(s.piles) && err == nil; i++ {
			err = s.put(&s.piles[i], args, record)
		}
	}
	return err
}

// put encodes the arguments if it is not given their record.
func (s *sorter) put(p *pile, args [][]byte, record []byte) error {
	if p.db != s.db {
		p.db = s.db
		p.open.Strings("SELECT", strconv.Itoa(s.db))
	}
	if record == nil {
		p.open.Bulks(args...)
	} else {
		p.open.Buf = append(p.open.Buf, record...)
	}
	if len(p.open.Buf) < chunkSize {
		return nil
	}
	s.packed = s2.Encode(s.packed[:cap(s.packed)], p.open.Buf)
	if _, err := s.file.WriteAt(s.packed, s.size); err != nil {
		return fmt.Errorf("%w; set TMPDIR to a folder with room for the data", err)
	}
	p.chunks = append(p.chunks, chunk{s.size, int64(len(s.packed))})
	s.size += int64(len(s.packed))
	p.open.Buf = p.open.Buf[:0]
	if cap(p.open.Buf) > 4*chunkSize {
		p.open.Buf = nil
	}
	return nil
}

// replay passes a pile's records to apply, some at a time.
func (s *sorter) replay(p *pile, apply func(records []byte) error) (err error) {
	var records []byte
	for _, c := range p.chunks {
		s.packed = slices.Grow(s.packed[:0], int(c.size))[:c.size]
		if _, err := s.file.ReadAt(s.packed, c.at); err != nil {
			return err
		}
		records, err = s2.Decode(records[:cap(records)], s.packed)
		if err == nil {
			err = apply(records)
		}
		if err != nil {
			return err
		}
	}
	return apply(p.open.Buf)
}
