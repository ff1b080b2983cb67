package importer

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/slotkv/slotkv/internal/admin/source"
	"github.com/slotkv/slotkv/internal/admin/task"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// Past these, a dry run only counts.
const (
	maxObstacles = 100
	maxExamples  = 10
)

// requestLimits are the options that bound an argument of a request.
var requestLimits = []string{"proto-max-bulk-len", "client-query-buffer-limit"}

// An Obstacle is one reason why some of a source would not come over.
type Obstacle struct {
	Reason string
	Count  int64    // of keys, or of commands in an AOF; 0 if it concerns no key
	Keys   []string // the first few, quoted
	// Chosen says that the options leave these keys out. Any other Obstacle would make the import fail.
	Chosen bool
}

// A dryRun reads a source as an import would, and writes nothing.
type dryRun struct {
	*importing
	owned     slots.Set // by the source that is being read
	libraries string    // the cluster's, as FUNCTION DUMP gives them
	obstacles []Obstacle
}

func (im *importing) rehearse(ctx context.Context, t *target) (Result, error) {
	d := &dryRun{importing: im, owned: slots.Full()}
	err := im.inspect(ctx, t)
	if errors.Is(err, errHasKeys) {
		d.obstacles = append(d.obstacles, Obstacle{Reason: err.Error()})
		err = nil
	}
	if err == nil {
		d.largest, err = t.lowest(ctx, slots.Full(), requestLimits...)
	}
	if err == nil && !im.sharded {
		d.databases, err = t.lowest(ctx, slots.Full(), "databases")
	}
	if err == nil {
		d.libraries, err = t.libraries(ctx, slots.Span(0, 0))
	}
	if err != nil {
		return Result{}, err
	}
	defer task.EachSecond(func() { im.Report(Reading{Keys: im.keys.Load(), Bytes: im.bytes.Load()}) })()
	if im.live {
		err = d.readServer(ctx, t)
	} else {
		err = d.readFiles(ctx)
	}
	return Result{Keys: im.keys.Load(), Obstacles: d.obstacles}, err
}

// libraries returns those of the first shard with some slots, which all should have.
func (t *target) libraries(ctx context.Context, set slots.Set) (string, error) {
	replies, err := t.atOwners(ctx, set, "FUNCTION", "DUMP")
	if err != nil {
		return "", err
	}
	return replies[0].Text()
}

// lowest returns the lowest value that any of some options has at any primary of some slots.
func (t *target) lowest(ctx context.Context, set slots.Set, names ...string) (int, error) {
	lowest := math.MaxInt
	for _, name := range names {
		replies, err := t.atOwners(ctx, set, "CONFIG", "GET", name)
		if err != nil {
			return 0, err
		}
		for _, reply := range replies {
			pair, _ := reply.StringSlice()
			if len(pair) != 2 {
				return 0, fmt.Errorf("a node does not tell its %s", name)
			}
			value, err := strconv.Atoi(pair[1])
			if err != nil {
				return 0, fmt.Errorf("a node's %s: %w", name, err)
			}
			lowest = min(lowest, value)
		}
	}
	return lowest, nil
}

// readServer takes one snapshot of each shard, in turn.
func (d *dryRun) readServer(ctx context.Context, t *target) error {
	seed, err := d.seed()
	if err != nil {
		return err
	}
	shards, err := seed.shards(ctx)
	if err != nil {
		return fmt.Errorf("%s: %w", seed.Options.Addr, err)
	}
	for _, shard := range shards {
		if slices.Contains(t.owners[:], shard.Options.Addr) {
			return fmt.Errorf("%s is part of the cluster itself", shard.Options.Addr)
		}
		d.owned = shard.slots
		link, err := shard.Attach(ctx, replication.Stamp{})
		if err == nil {
			err = link.ReadSnapshot(func(r io.Reader) error { return d.snapshot(ctx, source.Counted(r, &d.bytes)) })
			link.Close()
		}
		if err := d.stoppedIn(shard.Options.Addr, err); err != nil {
			return err
		}
	}
	return nil
}

func (d *dryRun) readFiles(ctx context.Context) error {
	paths, err := d.chooseFiles(ctx)
	for i := 0; err == nil && i < len(paths); i++ {
		err = d.stoppedIn(paths[i], d.readFile(ctx, paths[i]))
	}
	return err
}

// stoppedIn makes an Obstacle of a type after which nothing can be read, and returns any other error.
func (d *dryRun) stoppedIn(where string, err error) error {
	switch {
	case errors.Is(err, rdb.ErrCannotHold):
		d.obstacle(fmt.Sprintf("%s: %v; what follows it was not read", where, err), false)
	case err != nil:
		return fmt.Errorf("%s: %w", where, err)
	}
	return nil
}

func (d *dryRun) readFile(ctx context.Context, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if !strings.HasSuffix(path, ".manifest") && !hasCommands(ctx, file) {
		return d.snapshot(ctx, d.fromStart(file))
	}
	snapshot, err := snapshotOfAOF(ctx, path, d)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return d.snapshot(ctx, d.fromStart(snapshot))
}

// hasCommands reports whether a file is an AOF. Damage shows when it is read again.
func hasCommands(ctx context.Context, file *os.File) bool {
	in := bufio.NewReaderSize(io.NewSectionReader(file, 0, math.MaxInt64), rdb.ReadSize)
	if first, err := in.Peek(1); err == nil && (first[0] == '*' || first[0] == '#') {
		return true
	}
	if _, err := rdb.Survey(in, func([]byte) error { return context.Cause(ctx) }, func(int, []byte, string) {}); err != nil {
		return false
	}
	_, err := in.Peek(1)
	return err == nil
}

// newIdleCopier returns one that sends nothing, and whose scratch engine has the cluster's libraries.
func (d *dryRun) newIdleCopier() (*copier, error) {
	scratch, err := d.scratches.take()
	if err != nil {
		return nil, err
	}
	c := &copier{importing: d.importing, to: new(target), scratch: scratch}
	if d.libraries == "" {
		return c, nil
	}
	return c, scratch.apply([]byte("FUNCTION"), []byte("RESTORE"), []byte(d.libraries))
}

// snapshot has a copier make the requests for an RDB file.
func (d *dryRun) snapshot(ctx context.Context, r io.Reader) error {
	defer d.scratches.close()
	c, err := d.newIdleCopier()
	if err != nil {
		return err
	}
	var current []byte // the key being read
	var reading, dropped bool
	drop := func(reason string, chosen bool) {
		d.note(reason, chosen, c.db, current)
		dropped = true
	}
	weigh := func() {
		if !dropped && slices.ContainsFunc(c.to.queue, d.tooLarge) {
			drop(fmt.Sprintf("larger than the %d bytes that the cluster takes in one request", d.largest), false)
			d.keys.Add(-1)
		}
		c.to.queue = nil
	}
	_, err = source.Survey(r, func(args [][]byte) error {
		key := source.KeyOf(args)
		if key == nil || !reading || !bytes.Equal(key, current) {
			c.endValue()
			weigh()
			current = append(current[:0], key...)
			reading, dropped = key != nil, false
			if key == nil {
				return d.keyless(c, args)
			}
			if reason, chosen := d.placeOf(c.db, key); reason != "" {
				drop(reason, chosen)
			}
		}
		if !dropped {
			if err := c.piece(key, args); err != nil {
				drop(err.Error(), false)
				d.keys.Add(-1)
			}
			weigh()
		}
		return context.Cause(ctx)
	}, d.passOver)
	c.endValue()
	weigh()
	return err
}

func (d *dryRun) keyless(c *copier, args [][]byte) error {
	if engine.Is(args[0], "select") {
		return c.selectDB(args[1])
	}
	if err := c.scratch.apply(args...); err != nil {
		title, _, _ := bytes.Cut(args[len(args)-1], []byte("\n"))
		d.obstacle(fmt.Sprintf("the function library %.100q: %v", title, err), false)
	}
	return nil
}

// placeOf returns why a key has no place in the cluster, or nothing.
func (d *dryRun) placeOf(db int, key []byte) (reason string, chosen bool) {
	switch to, wanted, err := d.destination(db); {
	case err != nil:
		return err.Error(), false
	case !d.owned.Has(slots.Of(key)):
		return "in slots that their shard does not own, as while the source reshards", false
	case !wanted:
		return fmt.Sprintf("in database %d, which --db leaves out", db), true
	case !d.wanted.Has(slots.Of(key)):
		return "in slots that are not restored", true
	case to >= d.databases:
		return fmt.Sprintf("in database %d, and the cluster has only %d", to, d.databases), false
	}
	return "", false
}

func (d *dryRun) tooLarge(r *request) bool {
	return slices.ContainsFunc(r.args, func(arg any) bool {
		text, _ := arg.(string)
		return len(text) > d.largest
	})
}

func (d *dryRun) passOver(db int, key []byte, what string) {
	d.note(fmt.Sprintf("%s, %v", what, rdb.ErrCannotHold), false, db, key)
}

// refused notes a command of an AOF. It is listed by its first argument, which is nearly always its key.
func (d *dryRun) refused(args [][]byte, err error) {
	if errors.Is(err, engine.ErrLacked) {
		err = engine.ErrLacked
	}
	reason := fmt.Sprintf("the logged command %.40q: %v", bytes.ToUpper(args[0]), err)
	if len(args) == 1 || errors.Is(err, engine.ErrLoggedScript) {
		d.obstacle(reason, false)
	} else {
		d.note(reason, false, 0, args[1])
	}
}

func (d *dryRun) note(reason string, chosen bool, db int, key []byte) {
	o := d.obstacle(reason, chosen)
	o.Count++
	if len(o.Keys) == maxExamples {
		return
	}
	name := fmt.Sprintf("%.100q", key)
	if db != 0 {
		name += fmt.Sprintf(" (database %d)", db)
	}
	if !slices.Contains(o.Keys, name) {
		o.Keys = append(o.Keys, name)
	}
}

// obstacle returns the entry for a reason, which it adds if need be.
func (d *dryRun) obstacle(reason string, chosen bool) *Obstacle {
	find := func() int {
		return slices.IndexFunc(d.obstacles, func(o Obstacle) bool { return o.Reason == reason && o.Chosen == chosen })
	}
	if find() < 0 && len(d.obstacles) >= maxObstacles {
		reason = "other reasons"
	}
	if find() < 0 {
		d.obstacles = append(d.obstacles, Obstacle{Reason: reason, Chosen: chosen})
	}
	return &d.obstacles[find()]
}
