package lua

import (
	"slices"
	"strings"
)

func (vm *VM) openString() {
	members := vm.Funcs(map[string]Builtin{
		"byte": stringByte, "char": stringChar, "rep": stringRep, "sub": stringSub, "format": stringFormat,
		"find": stringFind, "match": stringMatch, "gmatch": stringGMatch, "gfind": stringGMatch, "gsub": stringGSub,
		"lower": edited(shiftCase('A', 'a')), "upper": edited(shiftCase('a', 'A')), "reverse": edited(slices.Reverse[[]byte]),
		"len":  func(c Call) int { return c.Return(Int(len(c.String(1)))) },
		"dump": func(c Call) int { c.Fail("unable to dump given function"); return 0 },
	})
	library := vm.Library(members, "string")
	meta := vm.stringArithmetic()
	meta["__index"] = vm.Contents(library)
	vm.root.SetMetatable(String(""), meta.Table())
	vm.strings = vm.freeze(Record("__index", library))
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

func stringSub(c Call) int { return c.Return(String(between(c.String(1), c.Int(2), c.IntOr(3, -1)))) }

func stringByte(c Call) int {
	s := c.String(1)
	first := absolute(c.IntOr(2, 1), len(s))
	s = between(s, first, c.IntOr(3, first))
	c.Room(len(s), "stack overflow (string slice too long)")
	for i := range len(s) {
		c.Push(Int(int(s[i])))
	}
	return len(s)
}

func stringChar(c Call) int {
	text := make([]byte, c.Count())
	for i := range text {
		n := c.Int(i + 1)
		c.Require(n == int(byte(n)), i+1, "invalid value")
		text[i] = byte(n)
	}
	return c.Return(String(text))
}

func stringRep(c Call) int {
	s, n := c.String(1), min(max(c.Int(2), 0), MaxString+1)
	c.Reserve(len(s) * n)
	return c.Return(String(strings.Repeat(s, n)))
}

func edited(edit func([]byte)) Builtin {
	return func(c Call) int {
		text := []byte(c.String(1))
		c.Reserve(len(text))
		edit(text)
		return c.Return(String(text))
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
	s, pattern := c.String(1), c.String(2)
	from := searchStart(c, s)
	if Truthy(c.Arg(4)) || !strings.ContainsAny(pattern, "^$*+?.([%-") {
		c.Spend(len(s) / bytesPerStep)
		at := strings.Index(s[from:], pattern)
		if at < 0 {
			return c.Return(Nil)
		}
		c.Push(Int(from + at + 1))
		return 1 + c.Return(Int(from+at+len(pattern)))
	}
	m := newMatcher(c, s, pattern)
	if !m.search(from) {
		return c.Return(Nil)
	}
	c.Push(Int(m.start + 1))
	c.Push(Int(m.end))
	return 2 + m.pushCaptures(m.count)
}

func stringMatch(c Call) int {
	s := c.String(1)
	m := newMatcher(c, s, c.String(2))
	if !m.search(searchStart(c, s)) {
		return c.Return(Nil)
	}
	return m.pushCaptures(max(m.count, 1))
}

func stringGMatch(c Call) int {
	s, pattern, from := c.String(1), c.String(2), 0
	return c.Return(c.VM.Func("?", func(c Call) int {
		m := matcher{Call: c, text: s, pattern: pattern} // in which ^ is no anchor
		if !m.search(from) {
			return 0
		}
		from = max(m.end, m.start+1)
		return m.pushCaptures(max(m.count, 1))
	}))
}

func stringGSub(c Call) int {
	s := c.String(1)
	m := newMatcher(c, s, c.String(2))
	with, limit := c.Arg(3), c.IntOr(4, len(s)+1)
	switch with.(type) {
	case String, Number, *Table, *Function:
	default:
		c.Require(false, 3, "string/function/table expected")
	}
	var out []byte
	copied, count := 0, 0
	for from := 0; count < limit && (count == 0 || !m.anchored) && m.search(from); count++ {
		out = m.replace(append(out, s[copied:m.start]...), with)
		copied, from = m.end, max(m.end, m.start+1)
	}
	c.Extend(len(out), len(s)-copied)
	c.Push(String(append(out, s[copied:]...)))
	return 1 + c.Return(Int(count))
}

// replace appends what takes the place of the match.
func (m *matcher) replace(out []byte, with Value) []byte {
	var v Value
	switch with := with.(type) {
	case *Table:
		v = m.th.GetTable(with, m.capture(0))
	case *Function:
		m.Push(with)
		m.th.Call(m.pushCaptures(max(m.count, 1)), 1)
		v = m.th.Get(-1)
		m.th.Pop(1)
	default:
		template, _ := ToString(with)
		return m.expand(out, template)
	}
	text, ok := ToString(v)
	if !Truthy(v) {
		text = m.text[m.start:m.end]
	} else if !ok {
		m.Fail("invalid replacement value (a %s)", TypeName(v))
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
