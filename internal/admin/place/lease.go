package place

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/slotkv/slotkv/pkg/replication"
)

// ErrTakenOver says that another process has begun to write to a place.
var ErrTakenOver = errors.New("another clusterctl has begun to write to")

// A Lease is a file with a random text, by which a writer knows that it is the latest. That needs no lock, which
// a bucket lacks, and a writer that was killed keeps nobody waiting. One that is taken over may still finish the
// write that it is in.
type Lease struct {
	place      Place
	name, text string
}

// Take writes the file, and tidies up after the writer before.
func Take(ctx context.Context, p Place, name string) (*Lease, error) {
	l := &Lease{p, name, replication.NewID() + "\n"}
	if err := Put(ctx, p, name, []byte(l.text)); err != nil {
		return nil, err
	}
	return l, p.Tidy(ctx)
}

// Check fails with ErrTakenOver if the file is another's, or has been removed.
func (l *Lease) Check(ctx context.Context) error {
	text, err := Get(ctx, l.place, l.name, 1<<10)
	if err == nil && string(text) != l.text || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w %s, or it has been emptied", ErrTakenOver, l.place)
	}
	return err
}
