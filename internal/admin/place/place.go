package place

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"strings"
	"time"
)

// A Place is a folder, or a prefix in a bucket. Several goroutines may use it at once.
type Place interface {
	// String names it in full, without credentials.
	fmt.Stringer
	// Write makes or replaces a file, if produce succeeds. The file is not expected to be much larger than size.
	Write(ctx context.Context, name string, size int64, produce func(io.Writer) error) error
	// Open fails with fs.ErrNotExist if there is no such file.
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	// List returns, in order, the names that start with prefix, have no further slash, and come after a name, which may
	// be empty. Folders end in a slash.
	List(ctx context.Context, prefix, after string) ([]string, error)
	// Remove succeeds if the files are gone.
	Remove(ctx context.Context, names ...string) error
	// Tidy removes what a writer that was killed has left of unfinished files.
	Tidy(ctx context.Context) error
}

// Options are for a bucket.
type Options struct {
	// Patience is how long one request is tried again.
	Patience time.Duration
	// OnRetry, if set, is told why a request is tried again. Several goroutines may call it at once.
	OnRetry func(error)
}

var scheme = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]*://`)

// At returns the place that a user has named: a folder, or s3://bucket/prefix. It does not look at it yet.
func At(name string, o Options) (Place, error) {
	switch prefix := scheme.FindString(name); {
	case name == "":
		return nil, errors.New("name a folder, or s3://bucket/prefix")
	case prefix == "":
		return newFolder(name)
	case strings.EqualFold(prefix, "s3://"):
		return newBucket(name[len(prefix):], o)
	default:
		return nil, fmt.Errorf("a place is a folder or s3://bucket/prefix, not %s...; give another service's address in AWS_ENDPOINT_URL", prefix)
	}
}

// Put writes a file that is at hand.
func Put(ctx context.Context, p Place, name string, data []byte) error {
	return p.Write(ctx, name, int64(len(data)), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

var errReplaced = errors.New("a file was replaced after its download had broken off")

// Get reads a file, which may have up to limit bytes, and which a writer may replace meanwhile.
func Get(ctx context.Context, p Place, name string, limit int64) (data []byte, err error) {
	const attempts = 20
	for range attempts {
		data, err = getOnce(ctx, p, name, limit)
		if !errors.Is(err, errReplaced) {
			break
		}
	}
	return data, err
}

func getOnce(ctx context.Context, p Place, name string, limit int64) ([]byte, error) {
	file, err := p.Open(ctx, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, Damaged(name, fmt.Errorf("it has over %d bytes", limit))
	}
	return data, err
}

// A Damage says that a file is missing or is not what was written. Any other error says nothing about the file.
type Damage struct {
	Name string
	Err  error
}

// Damaged returns a Damage.
func Damaged(name string, why error) error { return &Damage{name, why} }

func (d *Damage) Error() string { return fmt.Sprintf("%s is damaged: %v", d.Name, d.Err) }

// IsDamage reports whether an error is a Damage.
func IsDamage(err error) bool {
	_, is := errors.AsType[*Damage](err)
	return is
}

// Check passes a file that must be there to use. What use finds wrong is a Damage, unless reading has failed or ctx has ended.
func Check(ctx context.Context, p Place, name string, use func(io.Reader) error) error {
	file, err := p.Open(ctx, name)
	if errors.Is(err, fs.ErrNotExist) {
		return Damaged(name, errors.New("it is missing"))
	}
	if err != nil {
		return err
	}
	defer file.Close()
	in := &watchedReader{ctx: ctx, Reader: file}
	err = use(in)
	switch {
	case err == nil:
		return nil
	case in.failure != nil:
		return fmt.Errorf("%s: %w", name, in.failure)
	}
	return Damaged(name, err)
}

type watchedReader struct {
	io.Reader
	ctx     context.Context
	failure error
}

func (r *watchedReader) Read(p []byte) (n int, err error) {
	err = context.Cause(r.ctx)
	if err == nil {
		n, err = r.Reader.Read(p)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		r.failure = err
	}
	return n, err
}
