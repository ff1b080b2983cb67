package lua

import (
	"slices"
	"strings"
)

func (vm *VM) openString() {
	members := Funcs(map[string]Builtin{
		"byte": stringByte, "char": stringChar, "rep": stringRep, "sub": stringSub, "format": stringFormat,
		"find": stringFind, "match": stringMatch, "gmatch": stringGMatch, "gfind": stringGMatch, "gsub": stringGSub,
		"lower": edited(shiftCase('A', 'a')), "upper": edited(shiftCase('a', 'A')), "reverse": edited(slices.Reverse[[]byte]),
		"len":  func(c Call) int { return c.Return(Int(len(c.text(1)))) },
		"dump": func(c Call) int { c.Fail("unable to dump given function"); return 0 },
	})
	vm.stringLibrary = vm.Library(members, "string")
	vm.stringMeta = vm.frozen(Members{"__index": vm.stringLibrary.Value()})
}

// absolute turns a position that may count from the end into one that counts from 1, or into 0.
func absolute(position, length int) int {
	if position < 0 {
		return max(position+length+1, 0)
	}
	return position
}

func between(s string, first, last int) string {
	first, last = max(absolute(first, len(s)), 1), min(absolute(last, len(s)), len(s))
	if first > last {
		return ""
	}
	return s[first-1 : last]
}

func stringSub(c Call) int {
	return c.Return(c.NewString(between(c.text(1), c.Int(2), c.IntOr(3, -1))))
}

func stringByte(c Call) int {
	s := c.text(1)
	first := absolute(c.IntOr(2, 1), len(s))
	s = between(s, first, c.IntOr(3, first))
	c.Room(len(s), "stack overflow (string slice too long)")
	for i := range len(s) {
		c.Push(Int(int(s[i])))
	}
	return len(s)
}

func stringChar(c Call) int {
	v, text := c.newText(c.Count())
	for i := range text {
		n := c.Int(i + 1)
		c.Require(n == int(byte(n)), i+1, "invalid value")
		text[i] = byte(n)
	}
	return c.Return(v)
}

func stringRep(c Call) int {
	s, n := c.String(1), min(max(c.Int(2), 0), MaxString+1)
	v, text := c.newText(len(s) * n)
	for done := copy(text, s); done < len(text); {
		done += copy(text[done:], text[:done])
	}
	return c.Return(v)
}

func edited(edit func([]byte)) Builtin {
	return func(c Call) int {
		s := c.String(1)
		v, text := c.newText(len(s))
		copy(text, s)
		edit(text)
		return c.Return(v)
	}
}

func shiftCase(from, to byte) func([]byte) {
	return func(text []byte) {
		for i, b := range text {
			if b-from < 26 {
				text[i] = b - from + to
			}
		}
	}
}

// searchStart returns the offset at which the third argument says to start.
func searchStart(c Call, s string) int { return min(max(absolute(c.IntOr(3, 1), len(s))-1, 0), len(s)) }

func stringFind(c Call) int {
	s, pattern := c.text(1), c.String(2)
	from := searchStart(c, s)
	if c.Arg(4).Truthy() || !strings.ContainsAny(pattern, "^$*+?.([%-") {
		at := strings.Index(s[from:], pattern)
		if at < 0 {
			c.Spend((len(s) - from) / bytesPerStep)
			return c.Return(Nil)
		}
		c.Spend(at / bytesPerStep)
		c.Push(Int(from + at + 1))
		return 1 + c.Return(Int(from+at+len(pattern)))
	}
	var m matcher
	m.prepare(c, s, pattern)
	if !m.search(from) {
		return c.Return(Nil)
	}
	c.Push(Int(m.start + 1))
	c.Push(Int(m.end))
	return 2 + m.pushCaptures(m.count)
}

func stringMatch(c Call) int {
	s := c.text(1)
	var m matcher
	m.prepare(c, s, c.String(2))
	if !m.search(searchStart(c, s)) {
		return c.Return(Nil)
	}
	return m.pushCaptures(max(m.count, 1))
}

func stringGMatch(c Call) int {
	s, pattern, from := c.String(1), c.String(2), 0
	return c.Return(c.Closure(func(c Call) int {
		var m matcher
		m.Call, m.text, m.pattern = c, s, pattern // in which ^ is no anchor
		if !m.search(from) {
			return 0
		}
		from = max(m.end, m.start+1)
		return m.pushCaptures(max(m.count, 1))
	}, alias(s), alias(pattern)))
}

func stringGSub(c Call) int {
	s := c.String(1)
	var m matcher
	m.prepare(c, s, c.String(2))
	with, limit := c.Arg(3), c.IntOr(4, len(s)+1)
	c.Require(isText(with) || with.Table() != nil || with.Function() != nil, 3, "string/function/table expected")
	out := c.Buffer()
	copied, count := 0, 0
	for from := 0; count < limit && (count == 0 || !m.anchored) && m.search(from); count++ {
		out = m.replace(append(out, s[copied:m.start]...), with)
		copied, from = m.end, max(m.end, m.start+1)
	}
	c.Extend(len(out), len(s)-copied)
	c.Push(c.Finish(append(out, s[copied:]...)))
	return 1 + c.Return(Int(count))
}

// replace appends what takes the place of the match.
func (m *matcher) replace(out []byte, with Value) []byte {
	if template, ok := ToString(with); ok {
		return m.expand(out, template)
	}
	m.Extend(len(out), 0)
	m.Push(alias(view(out))) // for a census to count while the script runs
	if with.Table() != nil {
		m.Push(m.index(&with, m.capture(0)))
	} else {
		at := m.th.top
		m.Push(with)
		m.pushCaptures(max(m.count, 1))
		m.call(m.th, at, 1)
	}
	v := m.Pop()
	m.Pop()
	text, ok := ToString(v)
	if !v.Truthy() {
		text = m.text[m.start:m.end]
	} else if !ok {
		m.Fail("invalid replacement value (a %s)", v.Kind())
	}
	m.Extend(len(out), len(text))
	return append(out, text...)
}

func (m *matcher) expand(out []byte, template string) []byte {
	for template != "" {
		plain, rest, escaped := strings.Cut(template, "%")
		piece := ""
		switch {
		case !escaped:
		case rest == "":
			piece = "\x00"
		case rest[0] == '0':
			piece = m.text[m.start:m.end]
		case isDigit(rest[0]):
			piece, _ = ToString(m.capture(int(rest[0] - '1')))
		default:
			piece = rest[:1]
		}
		m.Extend(len(out), len(plain)+len(piece))
		out, template = append(append(out, plain...), piece...), rest[min(1, len(rest)):]
	}
	return out
}
