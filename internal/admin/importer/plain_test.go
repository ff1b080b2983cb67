package importer

import (
	"bytes"
	"fmt"
	"testing"
)

func TestLoggedCommandsAreSentWithoutConditionsAndProducers(t *testing.T) {
	for logged, want := range map[string]string{
		"set k w ifeq pxat keepttl":            "[[set k w keepttl]]",
		"SET k v PXAT 5":                       "",
		"msetex 2 a 1 b 2 nx PXAT 5":           "[[SET a 1 PXAT 5] [SET b 2 PXAT 5]]",
		"msetex 2 a 1":                         "",
		"XADD s MAXLEN = 9 IDMP p i 1-0 f v":   "[[XADD s MAXLEN = 9 1-0 f v]]",
		"XADD s NOMKSTREAM IDMPAUTO p 1-0 f v": "[[XADD s NOMKSTREAM 1-0 f v]]",
		"XADD s 1-0 idmp v f w":                "",
		"XCFGSET s IDMP-DURATION 9":            "[]",
	} {
		got := ""
		if writes, replaced := plainWrites(bytes.Fields([]byte(logged))); replaced {
			got = fmt.Sprintf("%s", writes)
		}
		if got != want {
			t.Errorf("%s becomes %q, want %q", logged, got, want)
		}
	}
}
