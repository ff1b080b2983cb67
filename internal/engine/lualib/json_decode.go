package lualib

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/slotkv/slotkv/internal/engine/lua"
)

type jsonToken uint8

// The tokens, in the order of tokenNames. Those from stringToken on are whole values.
const (
	faultyToken jsonToken = iota
	objectBegin
	objectEnd
	arrayBegin
	arrayEnd
	colon
	comma
	endToken
	stringToken
	numberToken
	booleanToken
	nullToken
)

// tokenNames are those that cjson's errors give.
var tokenNames = strings.Fields("- T_OBJ_BEGIN T_OBJ_END T_ARR_BEGIN T_ARR_END T_COLON T_COMMA T_END T_STRING T_NUMBER T_BOOLEAN T_NULL")

var punctuation = [256]jsonToken{'{': objectBegin, '}': objectEnd, '[': arrayBegin, ']': arrayEnd, ':': colon, ',': comma, 0: endToken}

type jsonDecoder struct {
	lua.Call
	*json
	text string
	at   int

	token jsonToken
	start int       // of the token
	value lua.Value // of one that is a whole value
	fault string    // of a faulty one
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

func (d *jsonDecoder) expect(token jsonToken, what string) {
	if d.token != token {
		d.miss(what)
	}
}

func (d *jsonDecoder) miss(what string) {
	found := d.fault
	if d.token != faultyToken {
		found = tokenNames[d.token]
	}
	d.Fail("Expected %s but found %s at character %d", what, found, d.start+1)
}

// parse returns the value that starts with the current token.
func (d *jsonDecoder) parse(depth int) lua.Value {
	d.Spend(1)
	if d.token >= stringToken {
		return d.value
	}
	if d.token != arrayBegin {
		d.expect(objectBegin, "value")
	}
	if depth > min(d.decodeDepth, maxJSONDepth) {
		d.Fail("Found too many nested data structures (%d) at character %d", depth, d.at)
	}
	t := d.NewTable(0, 0)
	d.Push(t.Value())
	if d.token == arrayBegin {
		for i := 1; d.another(i, arrayEnd, "comma or array end"); i++ {
			d.SetItem(t, i, d.parse(depth+1))
		}
		return d.Pop()
	}
	for i := 1; d.another(i, objectEnd, "comma or object end"); i++ {
		d.expect(stringToken, "object key string")
		key := d.value
		d.scan()
		d.expect(colon, "colon")
		d.scan()
		d.Set(t, key, d.parse(depth+1))
	}
	return d.Pop()
}

// another moves to the start of the nth member, and reports false if the end comes in its place.
func (d *jsonDecoder) another(nth int, end jsonToken, what string) bool {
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
	for b := d.peek(); b == ' ' || b == '\t' || b == '\n' || b == '\r'; b = d.peek() {
		d.at++
	}
	d.start = d.at
	switch b, rest := d.peek(), d.text[d.at:]; {
	case punctuation[b] != faultyToken:
		d.token = punctuation[b]
		d.at = min(d.at+1, len(d.text))
	case b == '"':
		d.scanString()
	case strings.HasPrefix(rest, "true"):
		d.found(booleanToken, lua.Bool(true), len("true"))
	case strings.HasPrefix(rest, "false"):
		d.found(booleanToken, lua.Bool(false), len("false"))
	case strings.HasPrefix(rest, "null"):
		d.found(nullToken, lua.Null, len("null"))
	default:
		d.scanNumber(rest)
	}
}

func (d *jsonDecoder) found(token jsonToken, v lua.Value, size int) {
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
	n, size := lua.ShortDecimal(rest)
	if size == 0 || size < len(rest) && isAlphanumeric(rest[size]) {
		size = numberSize(rest)
		n, _ = lua.ParseNumber(rest[:size])
	}
	switch {
	case !numeric && (d.decodeInvalid == switchOff || !looseNumber.MatchString(rest)):
		d.token, d.fault = faultyToken, "invalid token"
	case size == 0 || d.decodeInvalid == switchOff && looseNumber.MatchString(rest):
		d.token, d.fault = faultyToken, "invalid number"
	default:
		d.found(numberToken, lua.Number(n), size)
	}
}

func isAlphanumeric(b byte) bool { return b-'0' < 10 || (b|0x20)-'a' < 26 }

// numberSize returns how much of a text C's strtod would take. Long decimals are common, and need no regular expression.
func numberSize(text string) int {
	const searched = 64 << 10 // a regular expression is slow, and cannot be interrupted
	size := len(text) - len(strings.TrimLeft(text, "+-.0123456789eE"))
	if _, ok := lua.ParseNumber(text[:size]); ok && (size == len(text) || !isAlphanumeric(text[size])) {
		return size
	}
	return len(cNumber.FindString(text[:min(len(text), searched)]))
}

// endsPlainText has the bytes at which a string ends, or has an escape.
var endsPlainText = [256]bool{'"': true, '\\': true, 0: true}

func (d *jsonDecoder) scanString() {
	var unescaped []byte
	for d.at++; ; {
		rest, size := d.text[d.at:], 0
		for size < len(rest) && !endsPlainText[rest[size]] {
			size++
		}
		d.at += size
		plain, fault := rest[:size], "unexpected end of string"
		switch d.peek() {
		case '"':
			if unescaped == nil {
				d.found(stringToken, d.NewString(plain), 1)
			} else {
				d.found(stringToken, d.Finish(append(unescaped, plain...)), 1)
			}
			return
		case '\\':
			if unescaped == nil {
				unescaped = d.Buffer()
			}
			d.Spend(1)
			unescaped, fault = d.unescape(append(unescaped, plain...))
		}
		if fault != "" {
			d.token, d.fault, d.start = faultyToken, fault, d.at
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
