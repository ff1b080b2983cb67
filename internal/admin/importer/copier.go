package importer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/slotkv/slotkv/internal/admin/source"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

// wholeUpTo bounds the collection that travels as one RESTORE. The rest of a larger one follows in pieces.
const wholeUpTo = 16 << 20

// payloadPerByte is more than a collection's payload takes for each byte of its members and scores.
const payloadPerByte = 8

// A copier takes the snapshot, and perhaps the log, of one source to the cluster.
type copier struct {
	*importing
	to      *target
	scratch *scratchEngine
	slots   slots.Set // that the source owns
	db      int       // that the source has selected

	value value
}

// A value is the one that the snapshot is in the middle of.
type value struct {
	key            []byte
	size           int // of its commands so far
	deadline       int64
	open, inPieces bool
}

func (im *importing) newCopier(ctx context.Context, owned slots.Set) (c *copier, err error) {
	c = &copier{importing: im, slots: owned}
	c.to, err = newTarget(ctx, im.cluster)
	if err != nil {
		return nil, err
	}
	c.scratch, err = im.scratches.take()
	return c, err
}

func (c *copier) close() { c.to.close() }

// snapshot copies an RDB file. Each key replaces any of its name.
func (c *copier) snapshot(ctx context.Context, r io.Reader) error {
	db, err := source.EachCommand(r, func(args [][]byte) error {
		key := source.KeyOf(args)
		if key == nil || !bytes.Equal(key, c.value.key) {
			c.endValue()
		}
		if key == nil {
			return c.keyless(ctx, args)
		}
		if wanted, err := c.enter(key); !wanted {
			return err
		}
		return errors.Join(c.piece(key, args), c.to.flushIfFull(ctx))
	})
	if err != nil {
		return err
	}
	c.endValue()
	c.db = db
	if err := c.begin(); err != nil { // The snapshot may have been empty.
		return err
	}
	return c.to.flush(ctx)
}

func (c *copier) selectDB(arg []byte) (err error) {
	c.db, err = strconv.Atoi(string(arg))
	return err
}

// enter reports whether a key of the selected database is copied, and turns to the database that it goes to.
func (c *copier) enter(key []byte) (bool, error) {
	db, wanted, err := c.destination(c.db)
	switch slot := slots.Of(key); {
	case err != nil:
		return false, err
	case !c.slots.Has(slot):
		return false, fmt.Errorf("%w: it has the key %.100q of slot %d, which it did not own at the start", errResharded, key, slot)
	case !wanted || !c.wanted.Has(slot):
		return false, nil
	}
	if err := c.begin(); err != nil {
		return false, err
	}
	c.to.db = db
	return true, nil
}

func (c *copier) piece(key []byte, args [][]byte) error {
	v := &c.value
	if !v.open {
		*v = value{key: append(v.key[:0], key...), open: true}
		c.keys.Add(1)
		c.own.replaced(c.to.db, key)
		c.scratch.tick()
	}
	args = c.postponedFields(args)
	adds := func(name string) bool { return engine.Is(args[0], name) }
	if !v.inPieces && v.size > c.largestWhole() && slices.ContainsFunc([]string{"rpush", "sadd", "hset", "zadd", rdb.FieldsCommand}, adds) {
		c.restore(key, 0)
		v.inPieces = true
	}
	switch {
	case engine.Is(args[0], "set"):
		c.to.add(key, true, c.postponed(args)...)
		v.open = false
	case v.inPieces && adds(rdb.FieldsCommand):
		c.sendFields(key, args[2:])
	case v.inPieces:
		c.to.add(key, false, c.postponed(args)...)
	case engine.Is(args[0], "pexpireat") && len(args) == 3:
		deadline, _ := resp.ParseInt(args[2])
		v.deadline = c.postpone(max(deadline, 1))
	default:
		for _, arg := range args {
			v.size += len(arg)
		}
		return c.scratch.apply(args...)
	}
	return nil
}

func (c *copier) largestWhole() int {
	if c.split {
		return min(wholeUpTo, c.largest/payloadPerByte)
	}
	return wholeUpTo
}

func (c *copier) endValue() {
	if v := &c.value; v.open && !v.inPieces {
		c.restore(v.key, v.deadline)
	}
	c.value.open = false
}

// restore moves a key from the scratch engine to the cluster, with the given deadline unless it has its own.
func (c *copier) restore(key []byte, deadline int64) {
	if payload, own := c.scratch.take(key); payload == "" {
		c.to.add(key, true, "DEL", key)
	} else {
		c.to.add(key, true, "RESTORE", key, max(own, deadline), payload, "REPLACE", "ABSTTL")
		c.to.queued += len(payload)
	}
}

func asAny(args [][]byte) []any {
	all := make([]any, len(args))
	for i, arg := range args {
		all[i] = arg
	}
	return all
}

func asBytes(args []any) [][]byte {
	all := make([][]byte, len(args))
	for i, arg := range args {
		if plain, ok := arg.([]byte); ok {
			all[i] = plain
		} else {
			all[i] = fmt.Append(nil, arg)
		}
	}
	return all
}
