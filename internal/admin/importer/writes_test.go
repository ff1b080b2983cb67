package importer

import (
	"bytes"
	"fmt"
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

func TestOnlyTheDeadlinesOfFieldsArePostponed(t *testing.T) {
	c, later := &copier{importing: &importing{live: true}}, fmt.Sprint(postponement+9000)
	for command, want := range map[string]string{
		"HSETEX h KEEPTTL FIELDS 1 ex 1":       "HSETEX h KEEPTTL FIELDS 1 ex 1",
		"HSETEX h FNX EXAT 9 FIELDS 1 px 1":    "HSETEX h FNX PXAT " + later + " FIELDS 1 px 1",
		"HSETEX h FIELDS 1 fields 1 PXAT 9000": "HSETEX h FIELDS 1 fields 1 PXAT " + later,
		"hexpireat h 9 GT FIELDS 1 ex":         "HPEXPIREAT h " + later + " GT FIELDS 1 ex",
	} {
		got := bytes.Join(asBytes(c.postponed(bytes.Fields([]byte(command)))), []byte(" "))
		if string(got) != want {
			t.Errorf("%s became %s", command, got)
		}
	}
}
