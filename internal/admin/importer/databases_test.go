package importer

import (
	"fmt"
	"strings"
	"testing"
)

// A request is its database's digit and a letter, which is m if it crosses.
func TestRequestsOvertakeOnlyThoseOfOtherDatabases(t *testing.T) {
	for queue, want := range map[string]string{
		"0a 1b 0c 1d":       "[[0a 0c] [1b 1d]]",
		"0a 1b 0m 1c 0d":    "[[0a] [1b] [0m 0d] [1c]]",
		"1a 0b 0m 0m 1c 1m": "[[1a] [0b 0m 0m] [1c 1m]]",
	} {
		var requests []*request
		for name := range strings.FieldsSeq(queue) {
			requests = append(requests, &request{db: int(name[0] - '0'), crosses: name[1] == 'm', args: []any{name}})
		}
		var got [][]any
		for _, batch := range byDatabase(requests) {
			var names []any
			for _, r := range batch {
				names = append(names, r.args[0])
			}
			got = append(got, names)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("%s is sent as %v, want %s", queue, got, want)
		}
	}
}
