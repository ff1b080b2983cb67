package trust

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// maxSecrets bounds the lines of a file of secrets. One with more is refused.
const maxSecrets = 8

// A Keyring has a process's secrets. It proves the first, and accepts any. Any goroutine may use it.
type Keyring interface {
	All() []Secret
}

// All makes a Keyring of one secret, or of none.
func (s Secret) All() []Secret {
	if s == "" {
		return nil
	}
	return []Secret{s}
}

// A SecretFile is a Keyring that follows a file with a secret on each line.
type SecretFile struct {
	path    string
	secrets atomic.Pointer[[]Secret]
}

// OpenSecretFile reads a file for the first time.
func OpenSecretFile(path string) (*SecretFile, error) {
	f := &SecretFile{path: path}
	_, err := f.reload()
	return f, err
}

// All returns the secrets that the file last had. There is at least one.
func (f *SecretFile) All() []Secret { return *f.secrets.Load() }

func (f *SecretFile) reload() (changed bool, err error) {
	content, err := readUpTo(f.path, maxSecrets*2*MaxSecret)
	if err != nil {
		return false, err
	}
	secrets, err := parseSecrets(string(content))
	if err != nil {
		return false, fmt.Errorf("%s: %w", f.path, err)
	}
	old := f.secrets.Swap(&secrets)
	return old == nil || !slices.Equal(*old, secrets), nil
}

func parseSecrets(content string) (secrets []Secret, err error) {
	for line := range strings.Lines(strings.TrimPrefix(content, "\uFEFF")) {
		line = strings.TrimRight(line, "\r\n")
		if err := CheckSecret(line); err != nil {
			return nil, err
		}
		if strings.TrimSpace(line) != "" {
			secrets = append(secrets, Secret(line))
		}
	}
	has := func(test func(string) bool) bool {
		return slices.ContainsFunc(secrets, func(s Secret) bool { return test(string(s)) })
	}
	switch {
	case has(func(s string) bool { return strings.ContainsAny(s, "\x00\r") }):
		err = errors.New("it is not UTF-8 text with LF or CRLF line ends")
	case len(secrets) == 0 || len(secrets) > maxSecrets:
		err = fmt.Errorf("it must hold 1 to %d secrets, each as one line of text", maxSecrets)
	case len(secrets) > 1 && has(func(s string) bool { return strings.HasPrefix(strings.TrimSpace(s), "#") }):
		err = errors.New("a line starts with #, and would be accepted as a secret; the file cannot have comments")
	}
	return secrets, err
}

// Watch reads the file each second until ctx ends, and calls changed when it has other secrets.
func (f *SecretFile) Watch(ctx context.Context, log *slog.Logger, changed func()) {
	warn := func() {
		if warning := StraySpace(f.path, f.All()...); warning != "" {
			log.Warn(warning)
		}
	}
	warn()
	watch(ctx, f.reload, func() {
		changed()
		warn()
		log.Info("the cluster-secret has been reloaded", "accepted", len(f.All()))
	}, func(err error) {
		log.Warn("cannot reload the cluster-secret; the old one stays in force", "error", err)
	})
}

// watch calls reload until ctx ends. It complains of an error once.
func watch(ctx context.Context, reload func() (bool, error), changed func(), complain func(error)) {
	for tick, complaint := time.Tick(watchEvery), ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		switch isNew, err := reload(); {
		case err == nil:
			complaint = ""
			if isNew {
				changed()
			}
		case err.Error() != complaint:
			complaint = err.Error()
			complain(err)
		}
	}
}
