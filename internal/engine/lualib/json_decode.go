package lualib

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/slotkv/slotkv/internal/engine/lua"
)

// The tokens, by the names that cjson's errors give them.
const (
	objectBegin = "T_OBJ_BEGIN"
	objectEnd   = "T_OBJ_END"
	arrayBegin  = "T_ARR_BEGIN"
	arrayEnd    = "T_ARR_END"
	colon       = "T_COLON"
	comma       = "T_COMMA"
	stringToken = "T_STRING"
	endToken    = "T_END"
)

var punctuation = [256]string{'{': objectBegin, '}': objectEnd, '[': arrayBegin, ']': arrayEnd, ':': colon, ',': comma, 0: endToken}

type jsonDecoder struct {
	lua.Call
	*json
	text string
	at   int

	token string    // or what is wrong with it
	start int       // of the token
	value lua.Value // of the token, if it is a whole value
}

func (j *json) decode(c lua.Call) int {
	c.Require(c.Count() == 1, 1, "expected 1 argument")
	d := jsonDecoder{Call: c, json: j, text: c.String(1)}
	if len(d.text) >= 2 && (d.text[0] == 0 || d.text[1] == 0) {
		c.Fail("JSON parser does not support UTF-16 or UTF-32")
	}
	d.scan()
	v := d.parse(1)
	d.scan()
	d.expect(endToken, "the end")
	return c.Return(v)
}

func (d *jsonDecoder) expect(token, what string) {
	if d.token != token {
		d.Fail("Expected %s but found %s at character %d", what, d.token, d.start+1)
	}
}

// parse returns the value that starts with the current token.
func (d *jsonDecoder) parse(depth int) lua.Value {
	if d.value != nil {
		return d.value
	}
	if d.token != arrayBegin {
		d.expect(objectBegin, "value")
	}
	if depth > min(d.decodeDepth, maxJSONDepth) {
		d.Fail("Found too many nested data structures (%d) at character %d", depth, d.at)
	}
	const usual = 4 // items or fields
	if d.token == arrayBegin {
		t := lua.NewTable(usual)
		for i := 1; d.another(i, arrayEnd, "comma or array end"); i++ {
			lua.SetItem(t, i, d.parse(depth+1))
		}
		return t
	}
	t := lua.NewRecord(usual)
	for i := 1; d.another(i, objectEnd, "comma or object end"); i++ {
		d.expect(stringToken, "object key string")
		key := d.value
		d.scan()
		d.expect(colon, "colon")
		d.scan()
		t.RawSet(key, d.parse(depth+1))
	}
	return t
}

// another moves to the start of the nth member, and reports false if the end comes in its place.
func (d *jsonDecoder) another(nth int, end, what string) bool {
	d.scan()
	if d.token == end {
		return false
	}
	if nth > 1 {
		d.expect(comma, what)
		d.scan()
	}
	return true
}

func (d *jsonDecoder) peek() byte {
	if d.at < len(d.text) {
		return d.text[d.at]
	}
	return 0
}

func (d *jsonDecoder) scan() {
	d.Spend(1)
	for b := d.peek(); b == ' ' || b == '\t' || b == '\n' || b == '\r'; b = d.peek() {
		d.at++
	}
	d.start, d.value = d.at, nil
	switch b, rest := d.peek(), d.text[d.at:]; {
	case punctuation[b] != "":
		d.token = punctuation[b]
		d.at = min(d.at+1, len(d.text))
	case b == '"':
		d.scanString()
	case strings.HasPrefix(rest, "true"):
		d.found("T_BOOLEAN", lua.Bool(true), len("true"))
	case strings.HasPrefix(rest, "false"):
		d.found("T_BOOLEAN", lua.Bool(false), len("false"))
	case strings.HasPrefix(rest, "null"):
		d.found("T_NULL", d.null, len("null"))
	default:
		d.scanNumber(rest)
	}
}

func (d *jsonDecoder) found(token string, v lua.Value, size int) {
	d.token = token
	d.value = v
	d.at += size
}

var (
	// What C's strtod takes, and of that what JSON does not allow.
	cNumber     = regexp.MustCompile(`^(?i)[-+]?(0x[0-9a-f]+\.?[0-9a-f]*(p[-+]?\d+)?|(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf(inity)?|nan)`)
	looseNumber = regexp.MustCompile(`^(?i)(\+|-?(0[x\d]|inf|nan))`)
)

func (d *jsonDecoder) scanNumber(rest string) {
	numeric := rest[0] == '-' || rest[0]-'0' < 10
	size := len(rest) - len(strings.TrimLeft(rest, "-.0123456789"))
	n, ok := lua.ParseNumber(rest[:size])
	if ended := size < len(rest) && punctuation[rest[size]] != ""; !ok || !ended {
		size = len(cNumber.FindString(rest))
		n, ok = lua.ParseNumber(rest[:size])
	}
	switch {
	case !numeric && (d.decodeInvalid == switchOff || !looseNumber.MatchString(rest)):
		d.token = "invalid token"
	case !ok || d.decodeInvalid == switchOff && looseNumber.MatchString(rest):
		d.token = "invalid number"
	default:
		d.found("T_NUMBER", lua.Number(n), size)
	}
}

func (d *jsonDecoder) scanString() {
	var unescaped []byte
	for d.at++; ; {
		from := d.at
		for b := d.peek(); b != '"' && b != '\\' && b != 0; b = d.peek() {
			d.at++
		}
		plain, fault := d.text[from:d.at], "unexpected end of string"
		switch d.peek() {
		case '"':
			if unescaped != nil {
				plain = string(append(unescaped, plain...))
			}
			d.found(stringToken, lua.String(plain), 1)
			return
		case '\\':
			unescaped, fault = d.unescape(append(unescaped, plain...))
		}
		if fault != "" {
			d.token, d.start = fault, d.at
			return
		}
	}
}

func (d *jsonDecoder) unescape(out []byte) (_ []byte, fault string) {
	const size = len(`\u0000`)
	rest := d.text[d.at:]
	if !strings.HasPrefix(rest, `\u`) {
		i := strings.Index(escapeLetters, rest[1:min(2, len(rest))])
		if i < 0 || len(rest) == 1 {
			return nil, "invalid escape code"
		}
		d.at += 2
		return append(out, escapedBytes[i]), ""
	}
	r, used := codeUnit(rest), size
	if utf16.IsSurrogate(r) {
		r, used = utf16.DecodeRune(r, codeUnit(rest[size:])), 2*size
		if r == utf8.RuneError {
			r = -1
		}
	}
	if r < 0 {
		return nil, "invalid unicode escape code"
	}
	d.at += used
	return utf8.AppendRune(out, r), ""
}

// codeUnit returns the number in the \u escape with which a text starts, or -1.
func codeUnit(text string) rune {
	if digits, found := strings.CutPrefix(text, `\u`); found && len(digits) >= 4 {
		if n, err := strconv.ParseUint(digits[:4], 16, 16); err == nil {
			return rune(n)
		}
	}
	return -1
}
