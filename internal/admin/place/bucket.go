package place

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/slotkv/slotkv/internal/admin/task"
)

const (
	firstPause, longestPause = 50 * time.Millisecond, 2 * time.Second
	removedAtOnce            = 8
)

type bucket struct {
	Options
	client *minio.Core
	name   string
	prefix string // empty, or ends in a slash
}

func newBucket(address string, o Options) (Place, error) {
	if user, _, found := strings.Cut(address, "@"); found && (strings.Contains(user, ":") || !strings.Contains(user, "/")) {
		return nil, errors.New("credentials go into AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, not into s3://bucket/prefix")
	}
	name, prefix, _ := strings.Cut(address, "/")
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, fmt.Errorf("a place in S3 is s3://bucket/prefix, and the service's address goes into AWS_ENDPOINT_URL: %w", err)
	}
	client, err := connect(o.Patience)
	b := &bucket{Options: o, client: client, name: name, prefix: strings.Trim(prefix, "/")}
	if b.prefix != "" {
		b.prefix += "/"
	}
	return b, err
}

func (b *bucket) String() string { return "s3://" + strings.TrimSuffix(b.name+"/"+b.prefix, "/") }

// retry makes a request until it succeeds, fails for good, or has failed for too long.
func (b *bucket) retry(ctx context.Context, request func() error) error {
	for since, pause := time.Now(), firstPause; ; pause = min(2*pause, longestPause) {
		err := request()
		if err == nil || ctx.Err() != nil {
			return context.Cause(ctx)
		}
		failure := b.describe(err)
		if !mayPass(err) {
			return failure
		}
		if time.Since(since) > b.Patience {
			return fmt.Errorf("gave up after %s (--timeout): %w", b.Patience, failure)
		}
		if b.OnRetry != nil {
			b.OnRetry(failure)
		}
		if err := task.Sleep(ctx, pause/2+rand.N(pause)); err != nil {
			return err
		}
	}
}

func mayPass(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	answer := minio.ToErrorResponse(err)
	refused := answer.StatusCode >= http.StatusMultipleChoices && answer.StatusCode < http.StatusInternalServerError
	return !refused && answer.StatusCode != http.StatusNotImplemented ||
		slices.Contains([]int{http.StatusRequestTimeout, http.StatusTooManyRequests}, answer.StatusCode) ||
		slices.Contains([]string{"RequestTimeout", "BadDigest", "IncompleteBody", "OperationAborted", "SlowDown", "Throttling"}, answer.Code)
}

// describe gives the code of an answer and not its text, in which some services repeat the access key or the token.
func (b *bucket) describe(err error) error {
	switch answer := minio.ToErrorResponse(err); {
	case answer.Code == minio.NoSuchKey:
		return fmt.Errorf("%s: %w", b, fs.ErrNotExist)
	case answer.StatusCode == http.StatusPreconditionFailed, answer.StatusCode == http.StatusRequestedRangeNotSatisfiable:
		return fmt.Errorf("%s: %w", b, errReplaced)
	case answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s answered %.60q; check the AWS_* variables and the bucket's policy", b, answer.Code)
	case answer.StatusCode != 0:
		return fmt.Errorf("%s answered %d %.60q", b, answer.StatusCode, answer.Code)
	}
	return fmt.Errorf("%s: %v", b, err) //nolint:errorlint // A broken connection must not pass for the end of a file.
}

func (b *bucket) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	d := &download{bucket: b, ctx: ctx, key: b.prefix + name}
	if err := b.retry(ctx, d.request); err != nil {
		return nil, err
	}
	return d, nil
}

// A download goes on from where it broke off, as long as the object stays the same.
type download struct {
	*bucket
	ctx      context.Context
	key, tag string
	at       int64
	body     io.ReadCloser // nil after a failure
}

func (d *download) request() error {
	var options minio.GetObjectOptions
	if d.at > 0 {
		if err := errors.Join(options.SetRange(d.at, 0), options.SetMatchETag(d.tag)); err != nil {
			return err
		}
	}
	body, info, _, err := d.client.GetObject(d.ctx, d.name, d.key, options)
	if err != nil {
		return err
	}
	if d.at > 0 && info.ETag != d.tag { // Some services ignore the condition.
		_ = body.Close()
		return minio.ErrorResponse{StatusCode: http.StatusPreconditionFailed}
	}
	d.body = body
	d.tag = info.ETag
	return nil
}

func (d *download) Read(p []byte) (n int, err error) {
	ended := false
	err = d.retry(d.ctx, func() (err error) {
		if d.body == nil {
			if err := d.request(); err != nil {
				return err
			}
		}
		n, err = d.body.Read(p)
		d.at += int64(n)
		ended = errors.Is(err, io.EOF)
		if err != nil && !ended {
			_ = d.Close()
		}
		if n > 0 || ended {
			return nil
		}
		return err
	})
	if ended {
		return n, io.EOF
	}
	return n, err
}

func (d *download) Close() error {
	body := d.body
	d.body = nil
	if body == nil {
		return nil
	}
	return body.Close()
}

func (b *bucket) List(ctx context.Context, prefix, after string) (names []string, err error) {
	last := after // of the files; a listing that has failed goes on from there
	for progressed := true; progressed; {
		err = b.retry(ctx, func() error {
			progressed = false
			options := minio.ListObjectsOptions{Prefix: b.prefix + prefix}
			if last != "" {
				options.StartAfter = b.prefix + last
			}
			from := last
			for object := range b.client.ListObjectsIter(ctx, b.name, options) {
				if object.Err != nil {
					progressed = last != from
					if progressed { // Each page gets the whole patience.
						return nil
					}
					return object.Err
				}
				name := strings.TrimPrefix(object.Key, b.prefix)
				if name > after {
					names = append(names, name)
				}
				if !strings.HasSuffix(name, "/") {
					last = max(last, name)
				}
			}
			return nil
		})
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (b *bucket) Remove(ctx context.Context, names ...string) error {
	return task.Each(ctx, len(names), removedAtOnce, func(ctx context.Context, i int) error {
		err := b.retry(ctx, func() error {
			return b.client.RemoveObject(ctx, b.name, b.prefix+names[i], minio.RemoveObjectOptions{})
		})
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

// Tidy aborts only uploads of names that slotkv gives. It does what it can, since a policy need not allow any of it.
func (b *bucket) Tidy(ctx context.Context) error {
	for upload := range b.client.ListIncompleteUploads(ctx, b.name, b.prefix+"shard-", true) {
		if upload.Err == nil {
			_ = b.client.AbortMultipartUpload(ctx, b.name, upload.Key, upload.UploadID)
		}
	}
	return nil
}
