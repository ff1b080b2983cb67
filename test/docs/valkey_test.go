//go:build docs && valkey

package docs_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/test/harness"
)

// summarised are the commands whose syntax does not spell out each keyword.
var summarised = []string{"CLIENT KILL", "CLIENT LIST"}

// lacked returns the commands, subcommands and options of theirs that are not among ours.
func lacked(ours, theirs table) (names []string) {
	for _, name := range theirs.names() {
		if parent, _, isSub := strings.Cut(name, " "); ours[name] == nil {
			if !isSub || ours[parent] != nil {
				names = append(names, name)
			}
			continue
		}
		for _, option := range theirs[name].options() {
			if !slices.Contains(ours[name].options(), option) && !slices.Contains(summarised, name) {
				names = append(names, name+" … "+option)
			}
		}
	}
	return names
}

func TestDocsNameAllThatValkeyHasAndWeLack(t *testing.T) {
	valkey := harness.Valkey(t)
	theirs := tableOf(t, valkey)
	listed, err := valkey.Client.CommandList(t.Context(), nil).Result()
	harness.Must(t, err)
	if len(listed) != len(theirs) {
		t.Fatalf("Valkey lists %d commands and describes %d", len(listed), len(theirs))
	}
	ours := tableOf(t, harness.Node(t))
	var admitted []string
	for _, gap := range stillMissing(ours) {
		admitted = append(admitted, gap.Names()...)
	}
	lacking := lacked(ours, theirs)
	for _, name := range lacking {
		if !slices.Contains(admitted, name) {
			t.Errorf("%s is missing: add it, or give the reason in missing_test.go", name)
		}
	}
	for _, name := range admitted {
		if !slices.Contains(lacking, name) {
			t.Errorf("%s is not missing: take it out of missing_test.go", name)
		}
	}
}
