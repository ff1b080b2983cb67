package admintest

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"
)

// Patience ends a test that would otherwise hang.
const Patience = 2 * time.Minute

// A Screen collects output, and lets a test wait for some.
type Screen struct {
	mu      sync.Mutex
	text    strings.Builder
	written chan struct{}
}

// NewScreen returns an empty Screen.
func NewScreen() *Screen { return &Screen{written: make(chan struct{}, 1)} }

func (s *Screen) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	select {
	case s.written <- struct{}{}:
	default:
	}
	return s.text.Write(p)
}

func (s *Screen) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}

// Await returns once a text has been written.
func (s *Screen) Await(t *testing.T, text string) {
	t.Helper()
	for deadline := time.After(Patience); !strings.Contains(s.String(), text); {
		select {
		case <-s.written:
		case <-deadline:
			t.Fatalf("no %q in:\n%s", text, s)
		}
	}
}

// Background runs a command. The result waits for it, after a Ctrl-C if asked to.
func Background(t *testing.T, command func(context.Context) error) (finish func(interrupt bool) error) {
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- command(ctx) }()
	result := sync.OnceValue(func() error { return <-done })
	t.Cleanup(func() { cancel(); _ = result() })
	return func(interrupt bool) error {
		if interrupt {
			cancel()
		}
		return result()
	}
}

// Must ends the test if there is an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Contains checks output, or an error.
func Contains(t *testing.T, got any, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(fmt.Sprint(got), want) {
			t.Errorf("no %q in:\n%v", want, got)
		}
	}
}

// Encode returns a value as JSON.
func Encode(value any) []byte {
	text, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return text
}

// Decode reads JSON that must be valid.
func Decode[T any](text []byte) (value T) {
	if err := json.Unmarshal(text, &value); err != nil {
		panic(err)
	}
	return value
}
