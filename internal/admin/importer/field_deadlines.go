package importer

import (
	"context"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// The deadlines of hashes' fields are postponed like those of keys. They lie inside values, so a value is changed
// before it is sent, and the last pass looks into each hash.

var unitOfFieldCommand = map[string]unit{"hexpire": ex, "hpexpire": px, "hexpireat": exat, "hpexpireat": pxat}

// postponeInOptions postpones the time among the options of HSETEX or HGETEX, which stand before or after the fields.
func (c *copier) postponeInOptions(args [][]byte, out []any, width int64) {
	for i := 2; i < len(args)-1; i++ {
		if u, ok := unitOfOption[lower(args[i])]; ok {
			out[i] = "PXAT"
			out[i+1] = c.postpone(u.deadline(args[i+1]))
		} else if count, _ := resp.ParseInt(args[i+1]); engine.Is(args[i], "fields") && count > 0 && count < int64(len(args)) {
			i += 1 + int(count*width)
		}
	}
}

// postponedFields returns a snapshot's command with the deadlines of its fields, if it has any, postponed.
func (c *copier) postponedFields(args [][]byte) [][]byte {
	if !c.live || !engine.Is(args[0], rdb.FieldsCommand) {
		return args
	}
	out := asAny(args)
	for i := 4; i < len(args); i += 3 {
		if deadline, _ := resp.ParseInt(args[i]); deadline != rdb.NoDeadline {
			out[i] = c.postpone(deadline)
		}
	}
	return asBytes(out)
}

// sendFields sends what rdb.FieldsCommand holds, in commands that a client may use.
func (c *copier) sendFields(key []byte, triples [][]byte) {
	untimed := []any{"HSET", key}
	for field := range slices.Chunk(triples, 3) {
		if deadline, _ := resp.ParseInt(field[2]); deadline == rdb.NoDeadline {
			untimed = append(untimed, field[0], field[1])
		} else {
			c.to.add(key, false, "HSETEX", key, "PXAT", deadline, "FIELDS", 1, field[0], field[1])
		}
	}
	if len(untimed) > 2 {
		c.to.add(key, false, untimed...)
	}
}

// postponedRestore returns a RESTORE with the deadlines of fields in its payload postponed, and any other command as it is.
func (c *copier) postponedRestore(args [][]byte) ([][]byte, error) {
	if len(args) < 4 || !engine.Is(args[0], "restore") || !rdb.HoldsFieldDeadlines(args[3]) {
		return args, nil
	}
	err := rdb.DecodePayload(args[3], args[1], func(batch []byte) error {
		for parser := (resp.Parser{MaxBulk: len(batch)}); len(batch) > 0; {
			command, size, err := parser.Next(batch, nil)
			if err == nil {
				err = c.scratch.apply(c.postponedFields(command)...)
			}
			if err != nil {
				return err
			}
			batch = batch[size:]
		}
		return nil
	})
	payload, _ := c.scratch.take(args[1])
	return slices.Concat(args[:3], [][]byte{[]byte(payload)}, args[4:]), err
}

// hasFieldDeadlines reports whether any hash in the cluster has some.
func (t *target) hasFieldDeadlines(ctx context.Context) (bool, error) {
	infos, err := t.everywhere(ctx, "INFO", "keyspace")
	for _, reply := range infos {
		info, _ := reply.Text()
		if strings.Count(info, "keys_with_volatile_items=") > strings.Count(info, "keys_with_volatile_items=0") {
			return true, err
		}
	}
	return false, err
}

// A hashScan is how far the last pass has got in one hash.
type hashScan struct {
	key               string
	cursor            any
	fields            []any
	scanned, askedFor *request
}

// resumeFields gives the fields of those of the keys that are hashes their real deadlines.
func (t *target) resumeFields(ctx context.Context, keys []string) error {
	types := make([]*request, len(keys))
	for i, key := range keys {
		types[i] = t.add([]byte(key), true, "TYPE", key)
	}
	if err := t.flush(ctx); err != nil {
		return err
	}
	var scans []*hashScan
	for i, key := range keys {
		if name, _ := types[i].reply.Text(); name == "hash" {
			scans = append(scans, &hashScan{key: key, cursor: "0"})
		}
	}
	const atOnce = 256
	for some := range slices.Chunk(scans, atOnce) {
		for len(some) > 0 {
			if err := t.resumeNextFields(ctx, some); err != nil {
				return err
			}
			some = slices.DeleteFunc(some, func(s *hashScan) bool { return s.cursor == "0" })
		}
	}
	return nil
}

func (t *target) resumeNextFields(ctx context.Context, scans []*hashScan) error {
	for _, s := range scans {
		s.scanned = t.add([]byte(s.key), true, "HSCAN", s.key, s.cursor, "COUNT", 1000, "NOVALUES")
	}
	if err := t.flush(ctx); err != nil {
		return err
	}
	for _, s := range scans {
		s.cursor, s.fields = "0", nil
		if page, _ := s.scanned.reply.Slice(); len(page) == 2 {
			s.cursor = page[0]
			s.fields, _ = page[1].([]any)
		}
		if len(s.fields) > 0 {
			s.askedFor = t.add([]byte(s.key), true, append([]any{"HPEXPIRETIME", s.key, "FIELDS", len(s.fields)}, s.fields...)...)
		}
	}
	if err := t.flush(ctx); err != nil {
		return err
	}
	for _, s := range scans {
		if len(s.fields) == 0 {
			continue
		}
		deadlines, _ := s.askedFor.reply.Int64Slice()
		for i, deadline := range deadlines[:min(len(deadlines), len(s.fields))] {
			if deadline/postponement == 1 {
				t.add([]byte(s.key), true, "HPEXPIREAT", s.key, deadline-postponement, "FIELDS", 1, s.fields[i])
			}
		}
	}
	return t.flush(ctx)
}
