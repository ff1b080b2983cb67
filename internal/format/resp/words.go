package resp

import (
	"encoding/hex"
	"strings"
)

// SplitWords appends the words of an inline request or a configuration line to words. Double quotes
// allow C's escapes and \xHH; single quotes allow only \'. It reports false if a quote stays open.
func SplitWords(line []byte, words [][]byte) ([][]byte, bool) {
	for at := 0; at < len(line); {
		if isSpace(line[at]) {
			at++
			continue
		}
		word := []byte{}
		for at < len(line) && !isSpace(line[at]) {
			if c := line[at]; c != '"' && c != '\'' {
				word = append(word, c)
				at++
				continue
			}
			word, at = unquote(word, line, at)
			if at < 0 {
				return words, false
			}
		}
		words = append(words, word)
	}
	return words, true
}

func isSpace(c byte) bool { return c == ' ' || c >= '\t' && c <= '\r' }

// unquote appends the text quoted at line[at] to word and returns where it ends, or -1.
func unquote(word, line []byte, at int) ([]byte, int) {
	quote := line[at]
	for at++; at < len(line); at++ {
		c := line[at]
		if c == quote {
			return word, at + 1
		}
		if c == '\\' && at+1 < len(line) && (quote == '"' || line[at+1] == '\'') {
			var size int
			c, size = unescape(line[at+1:])
			at += size
		}
		word = append(word, c)
	}
	return word, -1
}

func unescape(text []byte) (c byte, size int) {
	if len(text) >= 3 && text[0] == 'x' {
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], text[1:3]); err == nil {
			return decoded[0], 3
		}
	}
	if i := strings.IndexByte("nrtba", text[0]); i >= 0 {
		return "\n\r\t\b\a"[i], 1
	}
	return text[0], 1
}
