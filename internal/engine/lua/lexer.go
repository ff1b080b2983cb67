package lua

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A token is a byte that stands for itself, or one of the following.
type token int16

// The tokens, in the order of tokenNames.
const (
	tokenAnd token = 256 + iota
	tokenBreak
	tokenDo
	tokenElse
	tokenElseIf
	tokenEnd
	tokenFalse
	tokenFor
	tokenFunction
	tokenIf
	tokenIn
	tokenLocal
	tokenNil
	tokenNot
	tokenOr
	tokenRepeat
	tokenReturn
	tokenThen
	tokenTrue
	tokenUntil
	tokenWhile

	tokenDots
	tokenConcat
	tokenEqual
	tokenGreaterEqual
	tokenLessEqual
	tokenUnequal

	tokenNumber
	tokenName
	tokenString
	tokenEOF
)

var tokenNames = strings.Fields(`and break do else elseif end false for function if in local nil not or repeat return then true until while
	... .. == >= <= ~= <number> <name> <string> <eof>`)

func (t token) String() string {
	switch {
	case t >= tokenAnd:
		return tokenNames[t-tokenAnd]
	case t < ' ' || t == 0x7f:
		return fmt.Sprintf("char(%d)", t)
	}
	return string([]byte{byte(t)})
}

var numberPrefix = regexp.MustCompile(`^(?i)(0x[0-9a-f]+|[0-9]*\.?[0-9]*(e[-+]?[0-9]+)?)`)

// A symbol is a name or a string. A chunk has one for each text.
type symbol struct {
	value   Value
	keyword token  // tokenName if it is none
	local   *local // what the name means at this point of the source, unless it is global
}

// A lexeme is a token as it stands in the source.
type lexeme struct {
	token  token
	text   string // of a name, a number, or a string, of which only the delimiters count
	symbol *symbol
	number float64
}

// A syntaxError is the panic that ends a compilation.
type syntaxError struct{ error }

type lexer struct {
	source  string
	at      int
	chunk   *chunk
	lenient bool
	known   map[string]Value // the VM's own names: a key with the same address is found sooner
	symbols map[string]*symbol
	decoded []byte

	lexeme          // the current one
	ahead    lexeme // the one after it, if peeked
	peeked   bool
	line     int32 // where reading has got to
	lastLine int32 // of the previous token
}

func (l *lexer) fail(message string) {
	panic(syntaxError{fmt.Errorf("%s:%d: %s", l.chunk.name, l.line, message)})
}

func (l *lexer) failNear(message, text string) {
	const quoted = 64 << 10
	text, _, _ = strings.Cut(text[:min(len(text), quoted)], "\x00")
	l.fail(message + " near '" + text + "'")
}

// failHere fails near the current token.
func (l *lexer) failHere(message string) {
	switch l.token {
	case tokenName, tokenNumber:
		l.failNear(message, l.text)
	case tokenString:
		delimiter := 1
		if l.text[0] == '[' {
			delimiter = strings.IndexByte(l.text[1:], '[') + 2
		}
		l.failNear(message, l.text[:delimiter]+l.symbol.value.Text()+l.text[len(l.text)-delimiter:])
	}
	l.failNear(message, l.token.String())
}

func (l *lexer) next() {
	l.lastLine = l.line
	if l.peeked {
		l.lexeme, l.peeked = l.ahead, false
	} else {
		l.lexeme = l.scan()
	}
}

func (l *lexer) peek() token {
	l.ahead, l.peeked = l.scan(), true
	return l.ahead.token
}

// byteAt returns a byte of the source, or 0 past its end.
func (l *lexer) byteAt(at int) byte {
	if at < len(l.source) {
		return l.source[at]
	}
	return 0
}

func isNewline(b byte) bool  { return b == '\n' || b == '\r' }
func isNameByte(b byte) bool { return isLetter(b) || isDigit(b) || b == '_' }

func (l *lexer) skip(while func(byte) bool) {
	for l.at < len(l.source) && while(l.source[l.at]) {
		l.at++
	}
}

// skipNewline passes a line's end, which is \n, \r, or both in either order.
func (l *lexer) skipNewline() {
	if second := l.byteAt(l.at + 1); isNewline(second) && second != l.source[l.at] {
		l.at++
	}
	l.at++
	l.line++
}

func (l *lexer) scan() lexeme {
	for l.at < len(l.source) {
		start := l.at
		switch b, second := l.source[start], l.byteAt(start+1); {
		case isNewline(b):
			l.skipNewline()
		case b == ' ' || b-'\t' < 5:
			l.at++
		case isDigit(b) || b == '.' && isDigit(second):
			return l.scanNumber()
		case isNameByte(b):
			l.skip(isNameByte)
			s := l.intern(l.source[start:l.at])
			return lexeme{token: s.keyword, text: s.value.Text(), symbol: s}
		case b == '-' && second == '-':
			l.skipComment()
		case b == '"' || b == '\'':
			l.scanQuoted(b)
			return l.stringFrom(start)
		case b == '[' && (second == '[' || second == '='):
			if !l.scanLong("string") {
				l.failNear("invalid long string delimiter", l.source[start:l.at])
			}
			return l.stringFrom(start)
		default:
			return lexeme{token: l.scanOperator(b, second)}
		}
	}
	return lexeme{token: tokenEOF}
}

func (l *lexer) scanOperator(first, second byte) token {
	for t := tokenDots; t <= tokenUnequal && (second == '.' || second == '='); t++ {
		if text := t.String(); strings.HasPrefix(l.source[l.at:], text) {
			l.at += len(text)
			return t
		}
	}
	l.at++
	return token(first)
}

// intern returns the symbol of a text, which it does not keep.
func (l *lexer) intern(text string) *symbol {
	if s := l.symbols[text]; s != nil {
		return s
	}
	s := &symbol{value: l.known[text], keyword: tokenName}
	if s.value.IsNil() {
		s.value = Const(strings.Clone(text))
		l.chunk.size += len(text)
	}
	if i := slices.Index(tokenNames[:tokenDots-tokenAnd], text); i >= 0 {
		s.keyword = tokenAnd + token(i)
	}
	l.symbols[s.value.Text()] = s
	return s
}

func (l *lexer) scanNumber() lexeme {
	start := l.at
	l.skip(func(b byte) bool { return isDigit(b) || b == '.' })
	if sign := l.byteAt(l.at + 1); l.byteAt(l.at)|0x20 == 'e' && (sign == '+' || sign == '-') {
		l.at += 2
	}
	l.skip(isNameByte)
	text := l.source[start:l.at]
	n, ok := ParseNumber(text)
	if !ok && l.lenient { // a word or .. may follow without a space
		text = numberPrefix.FindString(text)
		n, ok = ParseNumber(text)
		l.at = start + len(text)
	}
	if !ok {
		l.failNear("malformed number", text)
	}
	return lexeme{token: tokenNumber, text: text, number: n}
}

func (l *lexer) skipComment() {
	l.at += len("--")
	if l.byteAt(l.at) != '[' || !l.scanLong("comment") {
		l.skip(func(b byte) bool { return !isNewline(b) })
	}
}

func (l *lexer) stringFrom(start int) lexeme {
	return lexeme{token: tokenString, text: l.source[start:l.at], symbol: l.intern(view(l.decoded))}
}

// passBracket passes a bracket and the equals signs after it. It returns their number if the same bracket follows, or else -1.
func (l *lexer) passBracket() int {
	start := l.at
	l.at++
	l.skip(func(b byte) bool { return b == '=' })
	if l.byteAt(l.at) != l.source[start] {
		return -1
	}
	return l.at - start - 1
}

// scanLong decodes what stands in long brackets, and reports false if none open here.
func (l *lexer) scanLong(what string) bool {
	level := l.passBracket()
	if level < 0 {
		return false
	}
	l.at++
	if isNewline(l.byteAt(l.at)) {
		l.skipNewline()
	}
	l.decoded = l.decoded[:0]
	for l.at < len(l.source) {
		start := l.at
		switch b := l.source[start]; {
		case isNewline(b):
			l.skipNewline()
			l.decoded = append(l.decoded, '\n')
			continue
		case b != ']':
			l.at++
		case l.passBracket() == level:
			l.at++
			return true
		}
		l.decoded = append(l.decoded, l.source[start:l.at]...)
	}
	l.failNear("unfinished long "+what, tokenEOF.String())
	return false
}

func (l *lexer) scanQuoted(quote byte) {
	l.decoded = l.decoded[:0]
	for l.at++; l.at < len(l.source); {
		switch b := l.source[l.at]; {
		case b == quote:
			l.at++
			return
		case isNewline(b):
			l.failNear("unfinished string", string(quote)+string(l.decoded))
		case b == '\\' && l.at+1 < len(l.source):
			l.at++
			l.decoded = append(l.decoded, l.scanEscape(quote))
		default:
			l.at++
			l.decoded = append(l.decoded, b)
		}
	}
	l.failNear("unfinished string", tokenEOF.String())
}

// scanEscape returns the byte for what follows a backslash.
func (l *lexer) scanEscape(quote byte) byte {
	b := l.source[l.at]
	if isNewline(b) {
		l.skipNewline()
		return '\n'
	}
	if !isDigit(b) {
		l.at++
		if i := strings.IndexByte("abfnrtv", b); i >= 0 {
			return "\a\b\f\n\r\t\v"[i]
		}
		return b
	}
	n := 0
	for end := l.at + 3; l.at < end && isDigit(l.byteAt(l.at)); l.at++ {
		n = 10*n + int(l.source[l.at]-'0')
	}
	if n > 255 && !l.lenient {
		l.failNear("escape sequence too large", string(quote)+string(l.decoded))
	}
	return byte(n)
}
