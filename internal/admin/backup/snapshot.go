package backup

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/slotkv/slotkv/internal/admin"
	"github.com/slotkv/slotkv/internal/admin/place"
	"github.com/slotkv/slotkv/internal/admin/source"
	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/rdb"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// A File is a snapshot in a place.
type File struct {
	Name   string `json:"name"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256"` // empty in a backup without a manifest, where the RDB checksum must do
	Keys   int64  `json:"keys"`
}

// Contents say what a snapshot holds.
type Contents struct {
	Keys      int64
	Slots     slots.Set // that have keys
	Databases int       // that a cluster must offer
	Largest   int64     // a bound on the payload of any one key
	Libraries []string  // their code, each once
}

// argumentCost is the most that a payload adds to an argument of the commands that build its value.
const argumentCost = 9

func (c *Contents) addLibrary(code string) {
	if !slices.Contains(c.Libraries, code) {
		c.Libraries = append(c.Libraries, code)
	}
}

// Add counts another snapshot in.
func (c *Contents) Add(other Contents) {
	c.Keys += other.Keys
	c.Slots = c.Slots.Union(other.Slots)
	c.Databases = max(c.Databases, other.Databases)
	c.Largest = max(c.Largest, other.Largest)
	for _, code := range other.Libraries {
		c.addLibrary(code)
	}
}

// Scan decodes a whole RDB file, and counts its keys of some slots. visit, if set, gets every command.
func Scan(r io.Reader, counted slots.Set, visit func(args [][]byte) error) (c Contents, err error) {
	in := bufio.NewReaderSize(r, rdb.ReadSize)
	var last []byte
	var size int64 // of that key
	db, inKey := 0, false
	_, err = source.EachCommand(in, func(args [][]byte) (err error) {
		switch key := source.KeyOf(args); {
		case key == nil && engine.Is(args[0], "select"):
			inKey = false
			db, err = strconv.Atoi(string(args[1]))
		case key == nil:
			c.addLibrary(string(args[len(args)-1]))
		case !inKey || !bytes.Equal(key, last):
			inKey = true
			size = 0
			last = append(last[:0], key...)
			if slot := slots.Of(key); counted.Has(slot) {
				c.Keys++
				c.Slots.Add(slot)
				c.Databases = max(c.Databases, db+1)
			}
		}
		for _, arg := range args {
			size += int64(len(arg)) + argumentCost
		}
		c.Largest = max(c.Largest, size)
		if err == nil && visit != nil {
			err = visit(args)
		}
		return err
	})
	if err != nil {
		return c, err
	}
	if _, err := in.Peek(1); !errors.Is(err, io.EOF) {
		return c, cmp.Or(err, errors.New("it goes on after the snapshot's end"))
	}
	return c, nil
}

// Check reads the whole file as Scan does, compares it with its checksum, and adds what it reads to size.
func (f File) Check(ctx context.Context, p place.Place, size *atomic.Int64, counted slots.Set, visit func(args [][]byte) error) (c Contents, err error) {
	var refused error // by visit, which says nothing about the file
	err = place.Check(ctx, p, f.Name, func(r io.Reader) error {
		sum := sha256.New()
		c, err = Scan(io.TeeReader(source.Counted(r, size), sum), counted, func(args [][]byte) error {
			if visit != nil {
				refused = visit(args)
			}
			return refused
		})
		if err == nil && f.SHA256 != "" && f.SHA256 != fmt.Sprintf("%x", sum.Sum(nil)) {
			return errors.New("it is sound, but not the file that was saved under this name")
		}
		return err
	})
	return c, cmp.Or(refused, err)
}

// A nodeError says that a node has failed to give a snapshot, so that another may be asked.
type nodeError struct{ error }

func (e nodeError) Unwrap() error { return e.error }

// A Copy says how one shard is saved.
type Copy struct {
	Cluster *admin.Client
	Place   place.Place
	// Begun is called at the snapshot's moment. It returns the file's name, or why this node's snapshot will not do.
	Begun func(at replication.Stamp) (name string, err error)
	// Label, if set, goes into the file.
	Label string
	// Memory is about what the shard takes, and Size counts the bytes that are saved.
	Memory int64
	Size   *atomic.Int64
}

// A Saved is the result of a Copy.
type Saved struct {
	File
	Contents Contents
	At       replication.Stamp
	Node     string
}

// Run saves a snapshot from the first of the shard's in-sync replicas that gives one, or else from its primary.
func (c Copy) Run(ctx context.Context, m *topology.Map, id topology.ShardID) (saved Saved, err error) {
	err = nodeError{errors.New("it has no primary")}
	for _, node := range candidates(m, m.Shard(id)) {
		saved, err = c.from(ctx, node)
		if _, again := errors.AsType[nodeError](err); !again || ctx.Err() != nil {
			return saved, cmp.Or(context.Cause(ctx), err)
		}
		err = fmt.Errorf("%s: %w", node.Addr, err)
	}
	return saved, err
}

func candidates(m *topology.Map, shard *topology.Shard) (nodes []*topology.Node) {
	if shard == nil || shard.Fenced() {
		return nil
	}
	for _, member := range shard.InSync {
		if node := m.Node(member.ID); member != shard.Primary && node != nil && node.Member == member && !node.Down {
			nodes = append(nodes, node)
		}
	}
	if primary := m.Node(shard.Primary.ID); primary != nil && !primary.Down {
		nodes = append(nodes, primary)
	}
	return nodes
}

func (c Copy) from(ctx context.Context, node *topology.Node) (saved Saved, err error) {
	server, err := source.Node(ctx, c.Cluster, node)
	if err != nil {
		return saved, nodeError{err}
	}
	link, err := server.Snapshot(ctx)
	if err != nil {
		return saved, nodeError{err}
	}
	defer link.Close()
	saved = Saved{At: link.Start, Node: node.Addr}
	saved.Name, err = c.Begun(link.Start)
	if err != nil {
		return saved, nodeError{err}
	}
	err = c.Place.Write(ctx, saved.Name, c.Memory, func(w io.Writer) error {
		out := &summingWriter{out: w, sum: sha256.New(), total: c.Size}
		err := link.ReadSnapshot(func(snapshot io.Reader) (err error) {
			saved.Contents, err = c.pass(snapshot, out)
			return err
		})
		saved.Size = out.size
		saved.SHA256 = fmt.Sprintf("%x", out.sum.Sum(nil))
		saved.Keys = saved.Contents.Keys
		if err != nil && out.failure == nil {
			return nodeError{err}
		}
		return out.failure
	})
	return saved, err
}

// pass checks a snapshot on its way.
func (c Copy) pass(snapshot io.Reader, out io.Writer) (Contents, error) {
	if c.Label == "" {
		return Scan(io.TeeReader(snapshot, out), slots.Full(), nil)
	}
	labelled := rdb.NewLabeller(out, c.Label)
	contents, err := Scan(io.TeeReader(snapshot, labelled), slots.Full(), nil)
	if err == nil {
		err = labelled.Close()
	}
	return contents, err
}

type summingWriter struct {
	out     io.Writer
	sum     hash.Hash
	size    int64
	total   *atomic.Int64
	failure error
}

func (w *summingWriter) Write(p []byte) (int, error) {
	n, err := w.out.Write(p)
	w.sum.Write(p[:n])
	w.size += int64(n)
	w.total.Add(int64(n))
	w.failure = cmp.Or(w.failure, err)
	return n, err
}
