package commands

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slotkv/slotkv/internal/acl"
	"github.com/slotkv/slotkv/internal/config"
	"github.com/slotkv/slotkv/internal/engine"
)

// Rename applies rename-command, after Install. An error never has the new name, which may be a secret.
func Rename(e *engine.Engine, cfg *config.Config) error {
	for _, r := range cfg.Renames {
		name := strings.ToLower(r.From)
		if who := neededBy(name, len(cfg.Join) > 0); who != "" {
			return fmt.Errorf("%s: %s must keep its name, since %s it; deny it to users with an ACL rule", r.Where, name, who)
		}
		err := e.Rename(r.From, r.To)
		if errors.Is(err, engine.ErrNoCommand) && acl.MayBeAbsent(name) {
			continue
		}
		if err != nil {
			return fmt.Errorf("%s: %.40q: %w", r.Where, r.From, err)
		}
	}
	return nil
}

// neededBy says who sends a command to a node without knowing its options, and perhaps without the cluster's secret.
func neededBy(name string, isMember bool) string {
	switch {
	case strings.HasPrefix(name, "slotkv."), slices.Contains([]string{"auth", "ping", "psync", "replconf"}, name):
		return "other nodes send"
	case isMember && slices.Contains([]string{"cluster", "hello", "info"}, name):
		return "clusterctl and cluster clients send"
	}
	return ""
}
