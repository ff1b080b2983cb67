package resp_test

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// The words of an inline request are the same again after they have been quoted, in the parser too.
func FuzzInline(f *testing.F) {
	for _, line := range []string{`SET "a\x00\n" 'it\'s'`, `a"b c"d ''`, `"\x`, `'\`, "\t a\v", `"\xzz\"`} {
		f.Add([]byte(line))
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		words, ok := resp.SplitWords(line, nil)
		if !ok {
			if !bytes.ContainsAny(line, `"'`) {
				t.Fatalf("%q has no quote, and is refused", line)
			}
			return
		}
		var quoted []byte
		for _, word := range words {
			quoted = append(quoted, ` "`...)
			for _, c := range word {
				quoted = fmt.Appendf(quoted, `\x%02x`, c)
			}
			quoted = append(quoted, '"')
		}
		again, size, err := new(resp.Parser).Next(append(quoted, "\r\n"...), nil)
		if len(quoted) < resp.MaxLine && (err != nil || size != len(quoted)+2 || !slices.EqualFunc(again, words, bytes.Equal)) {
			t.Fatalf("%q gives %q, and then %q, %v", line, words, again, err)
		}
	})
}
