package lua

import "strings"

const (
	maxCaptures     = 32   // as in Lua
	maxPatternDepth = 1000 // of choices that are open at once

	noMatch = -1
	// In place of a capture's end:
	unfinished = -1
	atPosition = -2
)

// A matcher finds a Lua pattern by backtracking. It counts its steps, so that it can be interrupted.
type matcher struct {
	Call
	text, pattern string
	anchored      bool

	start, end int // of the match
	count      int
	captures   [maxCaptures]struct{ start, end int32 }
	depth      int
}

// prepare sets up a zero matcher, which is too large to be returned.
func (m *matcher) prepare(c Call, text, pattern string) {
	m.Call, m.text = c, text
	m.pattern, m.anchored = strings.CutPrefix(pattern, "^")
}

// search reports whether there is a match that starts at an offset or, unless anchored, after it.
func (m *matcher) search(from int) bool {
	for m.start = from; m.start <= len(m.text); m.start++ {
		m.count = 0
		m.end = m.match(m.start, 0)
		if m.end != noMatch || m.anchored {
			return m.end != noMatch
		}
	}
	return false
}

// match returns where a match of the pattern from p on ends, if it starts at the offset at.
func (m *matcher) match(at, p int) int {
	m.depth++
	if m.depth > maxPatternDepth {
		m.Fail("pattern too complex")
	}
	for done := false; !done && at != noMatch && p < len(m.pattern); {
		m.Spend(1)
		at, p, done = m.advance(at, p)
	}
	m.depth--
	return at
}

// advance matches one item of the pattern. If that takes a choice it matches all the rest too, and is done.
func (m *matcher) advance(at, p int) (nextAt, nextP int, done bool) {
	switch rest := m.pattern[p:]; {
	case rest[0] == '(':
		return m.open(at, p+1), 0, true
	case rest[0] == ')':
		return m.close(at, p+1), 0, true
	case rest == "$":
		return only(at == len(m.text), at), 0, true
	case rest[0] != '%' || len(rest) == 1:
	case rest[1] == 'b':
		return m.balanced(at, rest[2:]), p + 4, false
	case rest[1] == 'f':
		if !strings.HasPrefix(rest, "%f[") {
			m.Fail("missing '[' after '%%f' in pattern")
		}
		set := m.class(p + 2)
		return only(!inClass(set, m.byteAt(at-1)) && inClass(set, m.byteAt(at)), at), p + 2 + len(set), false
	case isDigit(rest[1]):
		earlier := m.captured(int(rest[1]) - '1')
		m.Spend(len(earlier) / bytesPerStep)
		return only(strings.HasPrefix(m.text[at:], earlier), at+len(earlier)), p + 2, false
	}
	class := m.class(p)
	p += len(class)
	if p < len(m.pattern) && isQuantifier(m.pattern[p]) {
		return m.repeated(at, class, m.pattern[p], p+1), 0, true
	}
	return only(m.accepts(class, at), at+1), p, false
}

func isQuantifier(b byte) bool { return b == '?' || b == '*' || b == '+' || b == '-' }

func only(ok bool, at int) int {
	if ok {
		return at
	}
	return noMatch
}

func (m *matcher) byteAt(at int) byte {
	if at < 0 || at >= len(m.text) {
		return 0
	}
	return m.text[at]
}

func (m *matcher) accepts(class string, at int) bool {
	return at < len(m.text) && inClass(class, m.text[at])
}

// run returns where the bytes of a class end, from an offset on.
func (m *matcher) run(class string, at int) int {
	const stretch = 64 // bytes between two looks at the budget
	if class == "." {
		return len(m.text)
	}
	for ; m.accepts(class, at); at++ {
		if at%stretch == 0 {
			m.Spend(len(class)*stretch/bytesPerStep + 1)
		}
	}
	return at
}

func (m *matcher) repeated(at int, class string, quantifier byte, p int) int {
	if quantifier == '-' {
		for ; ; at++ {
			m.Spend(1 + len(class)/bytesPerStep)
			if end := m.match(at, p); end != noMatch || !m.accepts(class, at) {
				return end
			}
		}
	}
	least, most := at, at
	if quantifier != '?' {
		most = m.run(class, at)
	} else if m.accepts(class, at) {
		most++
	}
	if quantifier == '+' {
		least++
	}
	for ; most >= least; most-- {
		if end := m.match(most, p); end != noMatch {
			return end
		}
	}
	return noMatch
}

func (m *matcher) open(at, p int) int {
	if m.count == maxCaptures {
		m.Fail("too many captures")
	}
	capture := &m.captures[m.count]
	capture.start = int32(at)
	capture.end = unfinished
	if strings.HasPrefix(m.pattern[p:], ")") {
		capture.end = atPosition
		p++
	}
	m.count++
	end := m.match(at, p)
	if end == noMatch {
		m.count--
	}
	return end
}

func (m *matcher) close(at, p int) int {
	for i := m.count - 1; i >= 0; i-- {
		if capture := &m.captures[i]; capture.end == unfinished {
			capture.end = int32(at)
			end := m.match(at, p)
			if end == noMatch {
				capture.end = unfinished
			}
			return end
		}
	}
	m.Fail("invalid pattern capture")
	return noMatch
}

func (m *matcher) balanced(at int, pair string) int {
	if len(pair) < 2 {
		m.Fail("unbalanced pattern")
	}
	if !strings.HasPrefix(m.text[at:], pair[:1]) {
		return noMatch
	}
	for open, i := 1, at+1; i < len(m.text); i++ {
		m.Spend(1)
		switch m.text[i] {
		case pair[1]:
			open--
			if open == 0 {
				return i + 1
			}
		case pair[0]:
			open++
		}
	}
	return noMatch
}

// captured returns the text to which %1 and the like refer.
func (m *matcher) captured(i int) string {
	if i < 0 || i >= m.count || m.captures[i].end < 0 {
		m.Fail("invalid capture index")
	}
	return m.text[m.captures[i].start:m.captures[i].end]
}

// capture returns a capture of the match. The whole match is the first one of a pattern that has none.
func (m *matcher) capture(i int) Value {
	switch {
	case i == 0 && m.count == 0:
		return m.NewString(m.text[m.start:m.end])
	case i < m.count && m.captures[i].end == atPosition:
		return Int(int(m.captures[i].start) + 1)
	case i < m.count && m.captures[i].end == unfinished:
		m.Fail("unfinished capture")
	}
	return m.NewString(m.captured(i))
}

func (m *matcher) pushCaptures(count int) int {
	for i := range count {
		m.Push(m.capture(i))
	}
	return count
}

// class returns the part of the pattern at p that stands for one byte.
func (m *matcher) class(p int) string {
	rest := m.pattern[p:]
	switch {
	case rest == "%":
		m.Fail("malformed pattern (ends with '%%')")
	case rest[0] == '%':
		return rest[:2]
	case rest[0] == '[':
		first := len(rest) - len(strings.TrimPrefix(rest[1:], "^")) // which may be a ]
		for i := first; i < len(rest); i++ {
			if rest[i] == '%' {
				i++
			} else if rest[i] == ']' && i > first {
				m.Spend(i / placesPerStep)
				return rest[:i+1]
			}
		}
		m.Fail("malformed pattern (missing ']')")
	}
	return rest[:1]
}

func inClass(class string, b byte) bool {
	switch {
	case len(class) == 1:
		return class[0] == b || class[0] == '.'
	case class[0] == '%':
		return inNamedClass(class[1], b)
	}
	set, negated := strings.CutPrefix(class[1:len(class)-1], "^")
	for found := false; set != ""; {
		switch {
		case set[0] == '%' && len(set) > 1:
			found, set = inNamedClass(set[1], b), set[2:]
		case len(set) > 2 && set[1] == '-':
			found, set = set[0] <= b && b <= set[2], set[3:]
		default:
			found, set = set[0] == b, set[1:]
		}
		if found {
			return !negated
		}
	}
	return negated
}

func isDigit(b byte) bool  { return b-'0' < 10 }
func isLetter(b byte) bool { return (b|0x20)-'a' < 26 }

func inNamedClass(name, b byte) bool { return namedClasses[name][b/64]>>(b%64)&1 != 0 }

// namedClasses has a bit for each byte that % and a name stand for.
var namedClasses = func() (classes [256][4]uint64) {
	for name := range 256 {
		for b := range 256 {
			if belongs(byte(b), byte(name)) {
				classes[name][b/64] |= 1 << (b % 64)
			}
		}
	}
	return classes
}()

func belongs(b, name byte) bool {
	var in bool
	switch name | 0x20 {
	case 'a':
		in = isLetter(b)
	case 'c':
		in = b < ' ' || b == 0x7f
	case 'd':
		in = isDigit(b)
	case 'l':
		in = b-'a' < 26
	case 'p':
		in = b > ' ' && b < 0x7f && !isLetter(b) && !isDigit(b)
	case 's':
		in = b == ' ' || b-'\t' < 5
	case 'u':
		in = b-'A' < 26
	case 'w':
		in = isLetter(b) || isDigit(b)
	case 'x':
		in = isDigit(b) || (b|0x20)-'a' < 6
	case 'z':
		in = b == 0
	default:
		return name == b
	}
	return in == (name >= 'a')
}
