package importer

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

func TestOnlyAnHSETEXWithoutDeadlinesBecomesHSET(t *testing.T) {
	for command, want := range map[string]string{
		"HSETEX h KEEPTTL FIELDS 1 f 1.5": "HSET h f 1.5",
		"HSETEX h PXAT 99 FIELDS 1 f 1.5": "HSETEX h PXAT 99 FIELDS 1 f 1.5",
	} {
		got := bytes.Join(respelled(bytes.Fields([]byte(command))), []byte(" "))
		if string(got) != want {
			t.Errorf("%s became %s", command, got)
		}
	}
}
