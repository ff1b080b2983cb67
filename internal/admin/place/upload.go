package place

import (
	"bytes"
	"context"
	"crypto/md5"
	"encoding/base64"
	"io"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	smallestPart = 8 << 20
	// plannedParts leaves room below S3's 10,000 for a file that is five times as large as expected.
	plannedParts = 2000
	abortTimeout = 5 * time.Second
)

// An upload keeps one part in memory, so that any request can be made again. A file of one part is a plain PUT.
type upload struct {
	*bucket
	ctx      context.Context
	key, id  string
	partSize int
	part     []byte
	parts    []minio.CompletePart
}

func (b *bucket) Write(ctx context.Context, name string, size int64, produce func(io.Writer) error) error {
	u := &upload{bucket: b, ctx: ctx, key: b.prefix + name, partSize: int(max(smallestPart, size/plannedParts))}
	u.part = make([]byte, 0, min(size, int64(u.partSize)))
	err := produce(u)
	if err == nil {
		err = u.finish()
	}
	if err != nil && u.id != "" {
		lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		_ = b.client.AbortMultipartUpload(lasting, b.name, u.key, u.id) // Tidy tries again.
	}
	return err
}

func (u *upload) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		if len(u.part) == u.partSize {
			err = u.sendPart()
			continue
		}
		n := min(len(p)-written, u.partSize-len(u.part))
		u.part = append(u.part, p[written:written+n]...)
		written += n
	}
	return written, err
}

// digest is the Content-MD5 by which the service refuses a part that was damaged on its way.
func (u *upload) digest() string {
	sum := md5.Sum(u.part)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (u *upload) sendPart() error {
	options := minio.PutObjectPartOptions{Md5Base64: u.digest(), DisableContentSha256: true}
	return u.retry(u.ctx, func() (err error) {
		if u.id == "" {
			u.id, err = u.client.NewMultipartUpload(u.ctx, u.name, u.key, minio.PutObjectOptions{})
			if err != nil {
				return err
			}
		}
		number := len(u.parts) + 1
		sent, err := u.client.PutObjectPart(u.ctx, u.name, u.key, u.id, number, bytes.NewReader(u.part), int64(len(u.part)), options)
		if err == nil {
			u.parts = append(u.parts, minio.CompletePart{PartNumber: number, ETag: sent.ETag})
			u.part = u.part[:0]
		}
		return err
	})
}

func (u *upload) finish() error {
	if u.id == "" {
		digest, options := u.digest(), minio.PutObjectOptions{DisableContentSha256: true}
		return u.retry(u.ctx, func() error {
			_, err := u.client.PutObject(u.ctx, u.name, u.key, bytes.NewReader(u.part), int64(len(u.part)), digest, "", options)
			return err
		})
	}
	size := int64(len(u.parts))*int64(u.partSize) + int64(len(u.part))
	if err := u.sendPart(); err != nil {
		return err
	}
	return u.retry(u.ctx, func() error {
		_, err := u.client.CompleteMultipartUpload(u.ctx, u.name, u.key, u.id, u.parts, minio.PutObjectOptions{})
		if minio.ToErrorResponse(err).Code != minio.NoSuchUpload {
			return err
		}
		// An earlier try may have succeeded, and only its answer been lost.
		info, statErr := u.client.StatObject(u.ctx, u.name, u.key, minio.StatObjectOptions{})
		if statErr != nil || info.Size == size {
			return statErr
		}
		return err
	})
}
