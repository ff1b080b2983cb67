package admin

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Text is what a client has chosen, such as a key or an argument. It holds the bytes themselves, which may be any.
// It is printed, and written in JSON, with printable UTF-8 as it is, a backslash doubled, and every other byte
// as \xNN. So no two look alike for being invalid, and none can steer a terminal. A page must still treat it as text.
type Text string

// String returns the escaped form.
func (t Text) String() string {
	var out strings.Builder
	for rest := string(t); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case r == '\\':
			out.WriteString(`\\`)
		case r != utf8.RuneError && strconv.IsPrint(r):
			out.WriteRune(r)
		default:
			size = 1
			fmt.Fprintf(&out, `\x%02x`, rest[0])
		}
		rest = rest[size:]
	}
	return out.String()
}

// Quoted returns the text as redis-cli takes it, in double quotes.
func (t Text) Quoted() string { return `"` + strings.ReplaceAll(t.String(), `"`, `\"`) + `"` }

// MarshalText returns the escaped form.
func (t Text) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads the escaped form.
func (t *Text) UnmarshalText(escaped []byte) error {
	raw, err := strconv.Unquote(`"` + strings.ReplaceAll(string(escaped), `"`, `\"`) + `"`)
	*t = Text(raw)
	return err
}
