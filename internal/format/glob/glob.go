// Package glob matches byte strings against the patterns of KEYS, SCAN and CONFIG GET.
//
// A pattern is made of:
//
//	?      any one byte
//	*      any run of bytes
//	[abc]  one of these bytes; [a-z] is a range, in either order, and [^abc] the opposite
//	\x     the byte x itself
//
// No pattern is malformed. As in Valkey, a class that stays open ends with the pattern, "[]" matches
// nothing, "[a-]" opens a range up to "]", and a final backslash stands for itself. The empty text
// matches only the empty pattern and a lone "*".
package glob

import "bytes"

// Match reports whether all of text matches pattern. It takes at most len(pattern) steps for each
// byte of text, and allocates nothing.
func Match(pattern, text []byte) bool { return match(pattern, text, false) }

// MatchFold is like Match, but ignores the case of ASCII letters.
func MatchFold(pattern, text []byte) bool { return match(pattern, text, true) }

// A Pattern is ready to be matched against many texts. Most patterns begin or end with plain bytes,
// which rule out most texts at once.
type Pattern struct{ whole, prefix, middle, suffix []byte }

// Compile returns a Pattern that refers to pattern.
func Compile(pattern []byte) Pattern {
	start, end := len(pattern), len(pattern) // of what is not plain
	for at := 0; at < len(pattern); {
		size, _ := matchByte(pattern[at:], 0, false)
		if isSpecial(pattern[at]) {
			start, end = min(start, at), at+size
		}
		at += size
	}
	return Pattern{pattern, pattern[:start], pattern[start:end], pattern[end:]}
}

func isSpecial(c byte) bool { return c == '*' || c == '?' || c == '[' || c == '\\' }

// Match is the function of that name.
func (p *Pattern) Match(text []byte) bool {
	if len(text) == 0 {
		return Match(p.whole, text)
	}
	end := len(text) - len(p.suffix)
	if end < len(p.prefix) || len(p.suffix) > 0 && text[len(text)-1] != p.suffix[len(p.suffix)-1] {
		return false
	}
	return bytes.HasSuffix(text, p.suffix) && bytes.HasPrefix(text, p.prefix) && matchAll(p.middle, text[len(p.prefix):end], false)
}

func match(pattern, text []byte, fold bool) bool {
	if len(text) == 0 {
		return len(pattern) == 0 || string(pattern) == "*"
	}
	return matchAll(pattern, text, fold)
}

// matchAll only ever returns to the latest star: whatever an earlier one could swallow, so can it.
func matchAll(pattern, text []byte, fold bool) bool {
	p, afterStar, swallowed := 0, -1, 0
	for t := 0; t < len(text); {
		if p < len(pattern) {
			if pattern[p] == '*' {
				p++
				if p == len(pattern) {
					return true
				}
				afterStar, swallowed = p, t
				continue
			}
			if size, ok := matchByte(pattern[p:], text[t], fold); ok {
				p += size
				t++
				continue
			}
		}
		if afterStar < 0 {
			return false
		}
		swallowed++
		if next := pattern[afterStar]; !fold && !isSpecial(next) {
			skipped := bytes.IndexByte(text[swallowed:], next)
			if skipped < 0 {
				return false
			}
			swallowed += skipped
		}
		p, t = afterStar, swallowed
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// matchByte tests c against the first element of pattern, and returns that element's size.
func matchByte(pattern []byte, c byte, fold bool) (size int, ok bool) {
	switch {
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchClass(pattern, c, fold)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, lower(pattern[1], fold) == lower(c, fold)
	}
	return 1, lower(pattern[0], fold) == lower(c, fold)
}

func matchClass(pattern []byte, c byte, fold bool) (size int, ok bool) {
	rest := pattern[1:]
	negated := len(rest) > 0 && rest[0] == '^'
	if negated {
		rest = rest[1:]
	}
	found, folded := false, lower(c, fold)
	for len(rest) > 0 && rest[0] != ']' {
		switch {
		case rest[0] == '\\' && len(rest) > 1: // Valkey never folds an escaped member.
			found = found || rest[1] == c
			rest = rest[2:]
		case len(rest) > 2 && rest[1] == '-':
			first, last := min(rest[0], rest[2]), max(rest[0], rest[2])
			found = found || lower(first, fold) <= folded && folded <= lower(last, fold)
			rest = rest[3:]
		default:
			found = found || lower(rest[0], fold) == folded
			rest = rest[1:]
		}
	}
	return len(pattern) - max(len(rest)-1, 0), found != negated
}

func lower(c byte, fold bool) byte {
	if fold && 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
