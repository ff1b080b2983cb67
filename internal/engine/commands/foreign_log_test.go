package commands_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// recordsOf takes commands with "; " between.
func recordsOf(commands string) []byte {
	var w resp.Writer
	for command := range strings.SplitSeq(commands, "; ") {
		w.Strings(strings.Fields(command)...)
	}
	return w.Buf
}

func TestNewCommandsAreLoggedAsOldOnes(t *testing.T) {
	const stream = "XADD s 1 f v; XADD s 2 f v; XADD s 3 f v; XGROUP CREATE s g 0; XREADGROUP GROUP g ann STREAMS s >; XACK s g 1 3"
	for command, want := range map[string]string{
		"SET k w IFEQ v GET":           "SET k w",
		"SET k w IFNE x KEEPTTL":       "SET k w KEEPTTL",
		"DELIFEQ k v":                  "DEL k",
		"MSETEX 2 a 1 b 2 NX":          "MULTI; SET a 1; SET b 2; EXEC",
		"BITOP DIFF r k missing":       "SET r v",
		"XACKDEL s g IDS 1 2":          "MULTI; XACK s g 2-0; XDEL s 2-0; EXEC",
		"XTRIM s MAXLEN 0 ACKED":       "MULTI; XTRIM s MAXLEN 2; XDEL s 3-0; EXEC",
		"XADD s KEEPREF 4 f v":         "XADD s 4-0 f v",
		"XADD s DELREF MAXLEN 2 4 f v": "MULTI; XADD s 4-0 f v; XACK s g 2-0; XTRIM s MAXLEN 2; EXEC",
	} {
		s := enginetest.Standalone(t)
		c := s.Client()
		for setup := range strings.SplitSeq("SET k v; "+stream, "; ") {
			c.Do(strings.Fields(setup)...)
		}
		s.Log.Take()
		c.Do(strings.Fields(command)...)
		if got := s.Log.Take(); !slices.Equal(got, recordsOf(want)) {
			t.Errorf("%s logs %q, want %s", command, got, want)
		}
	}
}

func TestTheLogsOfRedis8AndValkey9Replay(t *testing.T) {
	s := enginetest.Standalone(t)
	s.Replay(s.NewReplayer(engine.FromFile, nil), recordsOf("set k v; set k w ifeq v keepttl; msetex 2 a 1 b 2 nx PXAT 5000000000000; "+
		"XADD s IDMP p i 1-0 f v; XADD s KEEPREF IDMPAUTO p MAXLEN = 9 2-0 f v; XCFGSET s IDMP-DURATION 9; XIDMPRECORD s p i 1-0; "+
		"XGROUP CREATE s g 2-0; XNACK s g FAIL IDS 2 1-0 2-0 RETRYCOUNT 1 FORCE; XACKDEL s g ACKED IDS 1 1-0"))
	c := s.Client()
	c.Want("MGET k a b", `["w", "1", "2"]`)
	c.Want("PEXPIRETIME b", "(integer) 5000000000000")
	c.Want("XRANGE s - +", `[["2-0", ["f", "v"]]]`)
	c.Want("XPENDING s g", `[(integer) 1, "2-0", "2-0", [["", "1"]]]`)
}
