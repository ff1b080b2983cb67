package spool

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func drain(s *Spool) (all []byte, err error) {
	for {
		chunk, err := s.Next()
		if err != nil {
			return all, err
		}
		all = append(all, chunk...)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func write(s *Spool, data []byte) {
	for len(data) > 0 {
		n := min(len(data), rand.IntN(1<<rand.IntN(23))+1)
		s.Write(data[:n])
		data = data[n:]
	}
	s.CloseWrite()
}

func TestBytesKeepTheirOrder(t *testing.T) {
	data := noise(10 * keptInMemory)
	for _, lateReader := range []bool{false, true} {
		dir := t.TempDir()
		s := New(dir, 1<<30)
		if lateReader {
			write(s, data)
			for inMemory(s) > keptInMemory {
				runtime.Gosched()
			}
			if files, _ := os.ReadDir(dir); len(files) > 0 || s.Len() != int64(len(data)) {
				t.Errorf("%d bytes wait, in the files %v", s.Len(), files)
			}
		} else {
			go write(s, data)
		}
		if got, err := drain(s); !errors.Is(err, io.EOF) || !bytes.Equal(got, data) {
			t.Errorf("late reader %v: got %d of %d bytes, then %v", lateReader, len(got), len(data), err)
		}
		s.Abort(io.EOF)
	}
}

func TestFailuresReachTheReader(t *testing.T) {
	full := New(t.TempDir(), 10)
	full.Write(make([]byte, 11))
	if _, err := drain(full); !strings.Contains(err.Error(), "repl-spool-limit") {
		t.Errorf("over the limit: %v", err)
	}

	diskless := New(filepath.Join(t.TempDir(), "absent"), 1<<30)
	diskless.Write(noise(2 * keptInMemory))
	for diskless.Len() > 0 {
		runtime.Gosched()
	}
	if _, err := drain(diskless); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("with no folder: %v", err)
	}

	aborted := New(t.TempDir(), 10)
	go aborted.Abort(io.ErrClosedPipe)
	if _, err := drain(aborted); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("aborted: %v", err)
	}
}

func inMemory(s *Spool) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.unspilled
}
