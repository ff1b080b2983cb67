package importer

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/pkg/slots"
)

var errResharded = errors.New("slots are moving in the source; import once that has ended")

var errFlushedWithMerge = errors.New("the source was flushed, and with --merge its keys cannot be told from the cluster's own")

// write copies a command of a source's log. A transaction's commands come one by one.
func (c *copier) write(ctx context.Context, args [][]byte) error {
	if writes, replaced := plainWrites(args); replaced {
		for _, plain := range writes {
			if err := c.write(ctx, plain); err != nil {
				return err
			}
		}
		return nil
	}
	name := lower(args[0])
	switch name {
	case "ping", "replconf", "multi", "exec", "publish", "spublish", "script", "pfdebug":
		return nil
	case "cluster", "trimslots":
		return c.clusterRecord(ctx, args)
	case "select", "function", "flushall", "flushdb", "swapdb":
		return c.keyless(ctx, args)
	case "restore-asking", "slotkv.drop":
		return errResharded
	case "eval", "evalsha", "fcall": // It may touch any key, and set deadlines that are not postponed.
		return engine.ErrLoggedScript
	}
	if name == "move" || name == "copy" && len(args) > 4 {
		return c.betweenDatabases(ctx, args)
	}
	args, err := c.postponedRestore(args)
	if err != nil {
		return err
	}
	engine.InDecimal(args)
	keys, err := c.scratch.keys(args)
	if err != nil {
		return err
	}
	if wanted, err := c.enter(keys[0]); !wanted {
		return err
	}
	c.writes.Add(1)
	first := slots.Of(keys[0])
	switch {
	case slices.ContainsFunc(keys, c.isOwn), len(sortPatterns(args)) > 0:
		return c.onCopies(ctx, args, keys)
	case !c.sharded || !slices.ContainsFunc(keys[1:], func(key []byte) bool { return slots.Of(key) != first }):
		c.to.add(keys[0], false, c.postponed(args)...)
	case name == "del" || name == "unlink":
		for _, key := range keys {
			c.to.add(key, false, "DEL", key)
		}
	case name == "mset" || name == "msetnx": // which is logged only if it set them all
		for pair := range slices.Chunk(args[1:], 2) {
			c.to.add(pair[0], false, "SET", pair[0], pair[1])
		}
	default:
		return c.onCopies(ctx, args, keys)
	}
	return nil
}

func (c *copier) isOwn(key []byte) bool { return c.own.has(c.to.db, key) }

func (c *copier) checkBetweenDatabases(command []byte) error {
	switch {
	case c.sharded && engine.Is(command, "swapdb"):
		return errors.New("the source ran SWAPDB, which a sharded cluster cannot")
	case c.DB != nil:
		return fmt.Errorf("the source ran %s between databases, and only one is copied", command)
	case !c.own.empty():
		return fmt.Errorf("the source ran %s between databases, and with --merge that could take in the cluster's own keys", command)
	}
	return nil
}

// onCopies runs a command in the scratch engine, on copies of its keys. That is for one whose keys lie in several
// slots, such as RENAME or SORT with patterns, and for one that must not see a key of the cluster's own.
func (c *copier) onCopies(ctx context.Context, args, keys [][]byte) error {
	for i := range keys {
		keys[i] = bytes.Clone(keys[i])
	}
	keys = distinct(keys)
	c.scratch.tick()
	if err := c.fetch(ctx, keys); err != nil {
		return err
	}
	var read [][]byte
	if patterns := sortPatterns(args); len(patterns) > 0 {
		found, err := c.scratch.sortedKeys(args[1], patterns)
		if err != nil {
			return err
		}
		read = distinct(found)
	}
	if err := c.fetch(ctx, read); err != nil {
		return err
	}
	if err := c.scratch.apply(asBytes(c.postponed(args))...); err != nil {
		return err
	}
	for _, key := range keys {
		if !c.isOwn(key) || c.scratch.has(key) {
			c.own.replaced(c.to.db, key)
			c.restore(key, 0)
		}
	}
	for _, key := range read {
		c.scratch.discard(key)
	}
	return c.to.flush(ctx) // before another request names these keys
}

func distinct(keys [][]byte) [][]byte {
	slices.SortFunc(keys, bytes.Compare)
	return slices.CompactFunc(keys, bytes.Equal)
}

// fetch copies into the scratch engine those of the keys that have come from the source.
func (c *copier) fetch(ctx context.Context, keys [][]byte) error {
	for batch := range slices.Chunk(keys, batchWrites) {
		var payloads, deadlines []*request
		for _, key := range batch {
			payloads = append(payloads, c.to.add(key, true, "DUMP", key))
			deadlines = append(deadlines, c.to.add(key, true, "PEXPIRETIME", key))
		}
		if err := c.to.flush(ctx); err != nil {
			return err
		}
		for i, key := range batch {
			payload, err := payloads[i].reply.Text()
			if err != nil || c.isOwn(key) { // The source has no such key.
				continue
			}
			deadline, _ := deadlines[i].reply.Int64()
			if err := c.scratch.apply(asBytes([]any{"RESTORE", key, max(deadline, 0), payload, "REPLACE", "ABSTTL"})...); err != nil {
				return err
			}
		}
	}
	return nil
}

// keyless copies a command that names no key.
func (c *copier) keyless(ctx context.Context, args [][]byte) (err error) {
	name := lower(args[0])
	if name == "select" && len(args) == 2 {
		return c.selectDB(args[1])
	}
	if err := c.begin(); err != nil {
		return err
	}
	switch {
	case name == "flushall" || name == "flushdb":
		return c.flushed(ctx, name == "flushall")
	case name == "swapdb":
		if err := c.checkBetweenDatabases(args[0]); err != nil {
			return err
		}
	case len(args) == 3 && lower(args[1]) == "load": // Each shard of the source has the library.
		args = [][]byte{args[0], args[1], []byte("REPLACE"), args[2]}
	}
	_, err = c.to.atOwners(ctx, c.wanted, asAny(args)...)
	if c.slots != slots.Full() && len(args) > 1 && lower(args[1]) == "delete" && isMissingLibrary(err) {
		return nil
	}
	return err
}

// flushed deletes what has come from this source, or from its selected database.
func (c *copier) flushed(ctx context.Context, all bool) error {
	db, wanted, err := c.destination(c.db)
	switch {
	case !all && (!wanted || err != nil): // nothing has come from there
		return nil
	case c.Merge:
		return errFlushedWithMerge
	case all:
		db = 0
	}
	c.to.db = db
	if c.slots == slots.Full() {
		_, err := c.to.everywhere(ctx, map[bool]string{true: "FLUSHALL", false: "FLUSHDB"}[all])
		return err
	}
	scan := c.to.scan
	if all {
		scan = c.to.scanAll
	}
	return scan(ctx, func(keys []string) error {
		for _, key := range keys {
			if c.slots.Has(slots.Of([]byte(key))) {
				c.to.add([]byte(key), true, "DEL", key)
			}
		}
		return c.to.flush(ctx)
	})
}

// clusterRecord copies what a node of a cluster logs about its slots. Only CLUSTER FLUSHSLOT is no part of a move.
func (c *copier) clusterRecord(ctx context.Context, args [][]byte) error {
	emptied, empties := engine.EmptiedSlots(args)
	switch {
	case !empties || !engine.Is(args[0], "cluster"):
		return errResharded
	case c.Merge:
		return errFlushedWithMerge
	}
	return c.to.scanAll(ctx, func(keys []string) error {
		for _, key := range keys {
			if slot := slots.Of([]byte(key)); emptied.Has(slot) && c.slots.Has(slot) {
				c.to.add([]byte(key), true, "DEL", key)
			}
		}
		return c.to.flush(ctx)
	})
}

func isMissingLibrary(err error) bool {
	refusal, ok := errors.AsType[redis.Error](err)
	return ok && redis.HasErrorPrefix(refusal, "Library not found")
}

// sortPatterns returns the BY and GET patterns of a SORT. They read keys that the command does not declare.
func sortPatterns(args [][]byte) (patterns [][]byte) {
	if lower(args[0]) != "sort" {
		return nil
	}
	for at := 2; at < len(args)-1; at++ {
		switch lower(args[at]) {
		case "limit":
			at += 2
		case "store":
			at++
		case "by", "get":
			at++
			patterns = append(patterns, args[at])
		}
	}
	return patterns
}

// sortedKeys returns the keys that patterns lead to from the elements of a key.
func (s *scratchEngine) sortedKeys(key []byte, patterns [][]byte) (keys [][]byte, err error) {
	elements, err := s.askList("SORT", key, []byte("BY"), []byte("nosort"))
	for _, pattern := range patterns {
		prefix, suffix, varies := bytes.Cut(pattern, []byte("*"))
		if name, field, _ := bytes.Cut(suffix, []byte("->")); len(field) > 0 {
			suffix = name
		}
		for i := 0; varies && i < len(elements); i++ {
			keys = append(keys, slices.Concat(prefix, elements[i], suffix))
		}
	}
	return keys, err
}
