package importer

import (
	"bytes"
	"context"
	"fmt"
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/pkg/slots"
)

// countDatabases asks how many databases all nodes of a sharded cluster offer.
func (im *importing) countDatabases(ctx context.Context) error {
	options, err := im.cluster.Options(ctx, "cluster-databases")
	if err != nil {
		return err
	}
	for value := range options[0].Nodes {
		count, _ := strconv.Atoi(value)
		if im.databases == 0 || count < im.databases {
			im.databases = max(count, 1)
		}
	}
	im.databases = max(im.databases, 1)
	return nil
}

// betweenDatabases copies a MOVE, or a COPY that names a database.
func (c *copier) betweenDatabases(ctx context.Context, args [][]byte) error {
	if err := c.checkBetweenDatabases(args[0]); err != nil {
		return err
	}
	keys, err := c.scratch.keys(args)
	if err != nil {
		return err
	}
	from, to := bytes.Clone(keys[0]), bytes.Clone(keys[len(keys)-1])
	db, err := namedDatabase(args, c.db)
	if err != nil {
		return fmt.Errorf("the source's %s names no database: %w", args[0], err)
	}
	if _, _, err := c.destination(db); err != nil {
		return err
	}
	if wanted, err := c.enter(from); !wanted {
		return err
	}
	c.writes.Add(1)
	if !c.sharded || slots.Of(from) == slots.Of(to) && c.databases > 1 {
		c.to.add(from, false, asAny(args)...).crosses = true
		return nil
	}
	c.scratch.tick()
	if err := c.fetch(ctx, [][]byte{from}); err != nil {
		return err
	}
	if c.scratch.has(from) {
		if err := c.scratch.apply([]byte("RENAME"), from, to); err != nil {
			return err
		}
	}
	c.to.db = db
	c.restore(to, 0) // A COPY is logged only if it has copied.
	return c.to.flush(ctx)
}

// namedDatabase returns the database that a MOVE or COPY writes to.
func namedDatabase(args [][]byte, selected int) (db int, err error) {
	if engine.Is(args[0], "move") {
		return strconv.Atoi(string(args[2]))
	}
	db = selected
	for i := 3; i < len(args)-1 && err == nil; i++ {
		if engine.Is(args[i], "db") {
			i++
			db, err = strconv.Atoi(string(args[i]))
		}
	}
	return db, err
}

// byDatabase splits requests into batches of one database each, to be sent in turn. A snapshot may change its
// database with every slot, so requests of different ones overtake each other, unless one of them crosses.
func byDatabase(requests []*request) (batches [][]*request) {
	open := map[int]int{} // the batch that each database's next request joins
	for _, r := range requests {
		i, found := open[r.db]
		if !found || r.crosses && i != len(batches)-1 {
			i = len(batches)
			batches = append(batches, nil)
		}
		if r.crosses {
			clear(open)
		}
		open[r.db] = i
		batches[i] = append(batches[i], r)
	}
	return batches
}
