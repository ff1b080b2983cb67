package transfer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"github.com/slotkv/slotkv/pkg/slots"
)

// ImportOptions say what to import.
type ImportOptions struct {
	Files []string // RDB files, and folders that Backup wrote
	From  string   // or a live server
	Once  bool     // stop following as soon as all snapshots are copied
	Merge bool     // the cluster may have keys already
	DB    *int     // copy only this database, into database 0
}

// importing is what the copiers of one import share.
type importing struct {
	Cluster
	ImportOptions
	sharded, live bool

	keys, writes, bytes atomic.Int64
	postponing          atomic.Bool // some deadline has been postponed
}

// Import copies data into a cluster. It follows a live source until ctx ends, and then goes on until the
// cluster has all that the source had by then. It tells progress each second, and returns a summary.
func Import(ctx context.Context, cluster Cluster, options ImportOptions, progress io.Writer) (string, error) {
	im := &importing{Cluster: cluster, ImportOptions: options, live: options.From != ""}
	if im.live == (len(options.Files) > 0) || options.Once && !im.live {
		return "", errors.New("give either RDB files, or a live server with --from and perhaps --once")
	}
	t, err := newTarget(ctx, cluster)
	if err != nil {
		return "", err
	}
	defer t.close()
	if err := im.inspect(ctx, t); err != nil {
		return "", err
	}
	if im.live {
		err = im.fromServer(ctx, t, progress)
	} else {
		err = im.fromFiles(ctx, progress)
	}
	if err != nil && im.keys.Load()+im.writes.Load() > 0 {
		err = fmt.Errorf("%w. The cluster may hold part of the data; empty it before you import again", err)
	}
	summary := fmt.Sprintf("Imported %d keys", im.keys.Load())
	if im.live {
		summary += fmt.Sprintf(" and %d later writes", im.writes.Load())
	}
	return summary, err
}

func (im *importing) inspect(ctx context.Context, t *target) error {
	infos, err := t.everywhere(ctx, "INFO", "cluster", "keyspace")
	if err != nil {
		return err
	}
	for _, reply := range infos {
		info, _ := reply.Text()
		if im.sharded = field(info, "cluster_enabled") == "1"; strings.Contains(info, ":keys=") && !im.Merge {
			return errors.New("the cluster has keys already; with --merge, imported keys replace those of the same name")
		}
	}
	return nil
}

// destination returns the cluster's database for one of the source, and whether that is copied at all.
func (im *importing) destination(db int) (to int, wanted bool, err error) {
	switch {
	case im.DB != nil:
		return 0, db == *im.DB, nil
	case im.sharded && db != 0:
		return 0, false, fmt.Errorf("there are keys in database %d, and a sharded cluster has only one; choose one with --db", db)
	}
	return db, true, nil
}

// counted returns a reader that adds to size.
func counted(r io.Reader, size *atomic.Int64) io.Reader {
	return readerFunc(func(p []byte) (int, error) {
		n, err := r.Read(p)
		size.Add(int64(n))
		return n, err
	})
}

func (im *importing) fromFiles(ctx context.Context, progress io.Writer) error {
	paths, err := expand(im.Files)
	if err != nil {
		return err
	}
	// A checksum comes last, so all files are read once before the cluster is touched.
	stop := tell(progress, func() string { return fmt.Sprintf("Checking the files: %d MB", im.bytes.Load()>>20) })
	err = im.eachFile(paths, func(r io.Reader) error { return im.check(ctx, r) })
	if stop(); err != nil {
		return err
	}
	c, err := im.newCopier(ctx, slots.Full())
	if err != nil {
		return err
	}
	defer c.close()
	total := im.bytes.Swap(0)
	defer tell(progress, func() string { return fmt.Sprintf("Copied %d keys (%d%%)", im.keys.Load(), 100*im.bytes.Load()/total) })()
	return im.eachFile(paths, func(r io.Reader) error { return c.snapshot(ctx, r) })
}

func (im *importing) eachFile(paths []string, read func(io.Reader) error) error {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		if err := errors.Join(read(counted(file, &im.bytes)), file.Close()); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return nil
}

func (im *importing) check(ctx context.Context, snapshot io.Reader) error {
	var selection copier
	_, err := eachCommand(snapshot, func(args [][]byte) (err error) {
		if keyOf(args) != nil {
			_, _, err = im.destination(selection.db)
		} else if lower(args[0]) == "select" {
			err = selection.selectDB(args[1])
		}
		return errors.Join(err, context.Cause(ctx))
	})
	return err
}
