package resp

import (
	"fmt"
	"strings"
)

// QuoteWord returns text as one word for SplitWords, in printable ASCII.
func QuoteWord(text string) string {
	var word []byte
	for _, c := range []byte(text) {
		if c < ' ' || c > '~' || strings.IndexByte(`"'\`, c) >= 0 {
			word = fmt.Appendf(word, `\x%02x`, c)
		} else {
			word = append(word, c)
		}
	}
	if len(word) == len(text) && text != "" && !strings.Contains(text, " ") {
		return text
	}
	return `"` + string(word) + `"`
}
