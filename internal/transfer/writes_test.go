package transfer

import (
	"bytes"
	"strings"
	"testing"
)

// Redis before version 7 can send a script in place of its effects. No server that the tests can fetch does.
func TestAScriptInASourcesLogStopsTheImport(t *testing.T) {
	for _, command := range []string{"EVAL return 0", "EVAL return 1 key", "evalsha 0123 0"} {
		err := new(copier).write(t.Context(), bytes.Fields([]byte(command)))
		if err == nil || !strings.Contains(err.Error(), "lua-replicate-commands yes") {
			t.Errorf("%s: got %v", command, err)
		}
	}
}
