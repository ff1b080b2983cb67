// Package s3_test tests backups and archives in a bucket. It is a module of its own, so that the product does not
// depend on the server.
package s3_test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/slotkv/slotkv/test/harness"
)

const accessKey, secretKey, token = "the-access-key", "the-secret-key", "the-session-token"

var (
	backend = s3mem.New()
	buckets sync.Map // of *bucket, by name
)

func TestMain(m *testing.M) {
	fake := gofakes3.New(backend).Server()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, _, _ := strings.Cut(r.URL.Path[1:], "/")
		if b, found := buckets.Load(name); found {
			b.(*bucket).serve(fake, w, r)
		} else {
			fake.ServeHTTP(w, r)
		}
	}))
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			_ = os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": server.URL, "AWS_ACCESS_KEY_ID": accessKey, "AWS_SECRET_ACCESS_KEY": secretKey + "\r\n", "AWS_SESSION_TOKEN": token,
	} {
		_ = os.Setenv(name, value)
	}
	os.Exit(harness.Main(m))
}

// A bucket pages its listings, and misbehaves as it is told.
type bucket struct {
	name         string
	flaky        atomic.Bool // every other request fails, in one of several ways
	down, denied atomic.Bool
	mismatched   atomic.Bool // If-Match fails, which gofakes3 ignores in a download
	faults       atomic.Int64
	requests     sync.Map // counts, by kind
}

func newBucket(t *testing.T) *bucket {
	b := &bucket{name: fmt.Sprintf("%.50s-%d", strings.ToLower(t.Name()), bucketCount.Add(1))}
	harness.Must(t, backend.CreateBucket(b.name))
	buckets.Store(b.name, b)
	return b
}

var bucketCount atomic.Int64

func (b *bucket) place() string { return "s3://" + b.name + "/some/prefix" }

func refuse(w http.ResponseWriter, r *http.Request, status int, code string) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>%s %s</Message></Error>", code, r.Header.Get("Authorization"), r.Header.Get("X-Amz-Security-Token"))
}

func (b *bucket) serve(fake http.Handler, w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if query.Has("list-type") {
		query.Set("max-keys", "3")
		r.URL.RawQuery = query.Encode()
	}
	kind := fmt.Sprint(r.Method, query.Has("uploadId"), query.Has("list-type"))
	count, _ := b.requests.LoadOrStore(kind, new(atomic.Int64))
	switch n := count.(*atomic.Int64).Add(1); {
	case b.denied.Load():
		refuse(w, r, http.StatusForbidden, "InvalidAccessKeyId")
	case b.down.Load():
		refuse(w, r, http.StatusServiceUnavailable, "ServiceUnavailable")
	case b.mismatched.Load() && r.Header.Get("If-Match") != "":
		refuse(w, r, http.StatusPreconditionFailed, "PreconditionFailed")
	case !b.flaky.Load() || n%2 == 0:
		fake.ServeHTTP(w, r)
	case n%6 == 3:
		b.faults.Add(1)
		refuse(w, r, http.StatusServiceUnavailable, "SlowDown")
	case n%6 == 5:
		b.faults.Add(1)
		refuse(w, r, http.StatusInternalServerError, "InternalError")
	default: // It is carried out, and the answer breaks off.
		b.faults.Add(1)
		answer := httptest.NewRecorder()
		fake.ServeHTTP(answer, r)
		if r.Method == http.MethodGet {
			maps.Copy(w.Header(), answer.Header())
			w.WriteHeader(answer.Code)
			_, _ = w.Write(answer.Body.Bytes()[:answer.Body.Len()/2])
			w.(http.Flusher).Flush()
		}
		panic(http.ErrAbortHandler)
	}
}
