package commands_test

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/enginetest"
)

func TestTheSizeOfAScript(t *testing.T) {
	c := enginetest.Standalone(t).Client()
	longest := "return 1" + strings.Repeat(" ", 16<<20-len("return 1"))
	if got := c.Do("EVAL", longest, "0"); got.Text != "1" {
		t.Errorf("at the limit: %.100s", got.Text)
	}
	if got := c.Do("EVAL", longest+" ", "0"); !strings.Contains(got.Text, "longer than 16 MiB") {
		t.Errorf("past the limit: %.100s", got.Text)
	}
}

func TestTheLimitsOfAGibibyte(t *testing.T) {
	if os.Getenv("SLOTKV_HEAVY") == "" {
		t.Skip("takes several GiB; set SLOTKV_HEAVY")
	}
	s := enginetest.Standalone(t)
	s.Log.On = false
	c, mebibyte := s.Client(), make([]byte, 1<<20)
	do := func(want, words string, rest ...[]byte) {
		t.Helper()
		batch := []engine.Request{{Session: c.Session, Args: append(bytes.Fields([]byte(words)), rest...)}}
		s.Prepare(batch)
		s.Execute(&batch[0])
		if !bytes.HasPrefix(c.Reply.Buf, []byte(want)) {
			t.Fatalf("%s: got %.100q, want %q", words, c.Reply.Buf, want)
		}
		c.Reply.Rewind(0)
	}
	gibibyte := slices.Repeat([][]byte{mebibyte}, 1024)

	do("+OK", "MULTI")
	for range gibibyte {
		do("+QUEUED", "SET k", mebibyte)
	}
	do("-ERR the transaction is larger than 1 GiB", "SET k v")
	do("-EXECABORT", "EXEC")
	do(":0", "EXISTS k")

	do("-ERR Elements are too large", "XADD s 1-1 f v", gibibyte...)
	do(":0", "EXISTS s")
	do("$3\r\n1-1", "XADD s 1-1", gibibyte...)

	do(":1", "SADD one", mebibyte)
	do("*1023\r\n", "SRANDMEMBER one -1023")
	do("-ERR the reply would be longer than 1 GiB", "SRANDMEMBER one -1025")
}
