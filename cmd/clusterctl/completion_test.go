package main

import (
	"strings"
	"testing"
)

func TestCompletion(t *testing.T) {
	model := newParser(new(commandLine)).Model
	for line, want := range map[string]string{
		"clusterctl reb":                   "rebalance",
		"clusterctl --addr a:1 sta":        "status",
		"clusterctl config un":             "unset",
		"clusterctl config get un":         "",
		"clusterctl rebalance --dr":        "--dry-run",
		"clusterctl status --json --timeo": "--timeout",
		"clusterctl status --dr":           "",
		"clusterctl local --dir ":          "",
	} {
		if got := strings.Join(complete(model, line), " "); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}
