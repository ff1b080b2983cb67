package lua

import (
	"bytes"
	"math"
	"strconv"
	"strings"
)

// A directive is what stands between % and a conversion of C's printf.
type directive struct {
	flags     string
	width     int
	precision int // -1 if there is none
}

func (d directive) has(flag byte) bool { return d.flags != "" && strings.IndexByte(d.flags, flag) >= 0 }

func stringFormat(c Call) int {
	out, format := c.Buffer(), c.String(1)
	for arg := 1; format != ""; {
		plain, rest, found := strings.Cut(format, "%")
		out = append(out, plain...)
		if !found {
			break
		}
		if strings.HasPrefix(rest, "%") {
			out, format = append(out, '%'), rest[1:]
			continue
		}
		arg++
		c.Require(arg <= c.Count(), arg, "no value")
		d, rest := parseDirective(c, rest)
		size := len(out)
		out, format = d.convert(c, out, rest[0], arg), rest[1:]
		c.Extend(size, len(out)-size)
	}
	return c.Return(c.Finish(out))
}

// parseDirective returns the rest of the format too, which starts with the conversion.
func parseDirective(c Call, format string) (directive, string) {
	const maxFlags, maxDigits = 5, 2
	if format != "" && isLetter(format[0]) {
		return directive{precision: -1}, format
	}
	rest := strings.TrimLeft(format, "-+ #0")
	d := directive{flags: format[:len(format)-len(rest)], precision: -1}
	if len(d.flags) > maxFlags {
		c.Fail("invalid format (repeated flags)")
	}
	number := func() (n int) {
		for digits := 0; rest != "" && isDigit(rest[0]); digits, rest = digits+1, rest[1:] {
			n = 10*n + int(rest[0]-'0')
			if digits == maxDigits {
				c.Fail("invalid format (width or precision too long)")
			}
		}
		return n
	}
	d.width = number()
	if strings.HasPrefix(rest, ".") {
		rest = rest[1:]
		d.precision = number()
	}
	if rest == "" {
		c.Fail("invalid option '%%' to 'format'")
	}
	return d, rest
}

func (d directive) convert(c Call, out []byte, conversion byte, arg int) []byte {
	switch conversion {
	case 'c':
		return d.pad(out, "", []byte{byte(c.Int(arg))}, false)
	case 'd', 'i':
		n := Truncate(c.Number(arg))
		return d.integer(out, d.sign(n < 0), uint64(max(n, -n)), conversion)
	case 'o', 'u', 'x', 'X':
		return d.integer(out, "", Unsigned(c.Number(arg)), conversion)
	case 'e', 'E', 'f', 'g', 'G':
		return d.float(out, c.Number(arg), conversion)
	case 'q':
		return appendQuoted(c, out, c.String(arg))
	case 's':
		const kept = 100 // Lua passes a shorter string through C, where it ends at a zero byte
		s := c.String(arg)
		if d.precision < 0 && len(s) >= kept {
			return append(out, s...)
		}
		s, _, _ = strings.Cut(s, "\x00")
		if d.precision >= 0 {
			s = s[:min(len(s), d.precision)]
		}
		return d.pad(out, "", []byte(s), false)
	}
	c.Fail("invalid option '%%%c' to 'format'", conversion)
	return nil
}

var quotedBytes = [256]string{'"': `\"`, '\\': `\\`, '\n': "\\\n", '\r': `\r`, 0: `\000`}

func appendQuoted(c Call, out []byte, s string) []byte {
	c.Extend(len(out), len(s))
	out = append(out, '"')
	for i := range len(s) {
		if escape := quotedBytes[s[i]]; escape == "" {
			out = append(out, s[i])
		} else {
			c.Extend(len(out), len(escape))
			out = append(out, escape...)
		}
	}
	return append(out, '"')
}

// Unsigned is Truncate for numbers up to 2^64. Negative ones wrap around.
func Unsigned(n float64) uint64 {
	if n >= 1<<63 {
		return uint64(Truncate(n-(1<<63))) ^ 1<<63
	}
	return uint64(Truncate(n))
}

func (d directive) sign(negative bool) string {
	switch {
	case negative:
		return "-"
	case d.has('+'):
		return "+"
	case d.has(' '):
		return " "
	}
	return ""
}

func (d directive) integer(out []byte, prefix string, n uint64, conversion byte) []byte {
	base := 10
	switch conversion {
	case 'o':
		base = 8
	case 'x', 'X':
		base = 16
		if d.has('#') && n != 0 {
			prefix = "0" + string(conversion)
		}
	}
	var room [24]byte
	digits := room[:0]
	if n != 0 || d.precision != 0 {
		digits = strconv.AppendUint(digits, n, base)
	}
	if len(digits) < d.precision {
		digits = append(bytes.Repeat([]byte{'0'}, d.precision-len(digits)), digits...)
	}
	if conversion == 'X' {
		shiftCase('a', 'A')(digits)
	}
	if base == 8 && d.has('#') && !bytes.HasPrefix(digits, []byte{'0'}) {
		prefix = "0"
	}
	return d.pad(out, prefix, digits, d.precision < 0)
}

func (d directive) float(out []byte, n float64, conversion byte) []byte {
	sign, finite, lower := d.sign(math.Signbit(n)), math.Abs(n) <= math.MaxFloat64, conversion|0x20
	n = math.Abs(n)
	if d.precision < 0 {
		d.precision = 6
	}
	var room [40]byte
	var digits []byte
	switch {
	case !finite || lower == 'g' && !d.has('#'):
		digits = AppendNumber(room[:0], n, max(d.precision, 1))
	case lower == 'g': // with its trailing zeros
		after := max(d.precision, 1) - 1
		digits = strconv.AppendFloat(room[:0], n, 'e', after, 64)
		if exponent, _ := strconv.Atoi(string(digits[bytes.IndexByte(digits, 'e')+1:])); exponent >= -4 && exponent <= after {
			digits = strconv.AppendFloat(room[:0], n, 'f', after-exponent, 64)
		}
	default:
		digits = strconv.AppendFloat(room[:0], n, lower, d.precision, 64)
	}
	if finite && d.has('#') && bytes.IndexByte(digits, '.') < 0 {
		mantissa, _, _ := bytes.Cut(digits, []byte{'e'})
		digits = []byte(string(mantissa) + "." + string(digits[len(mantissa):]))
	}
	if conversion != lower {
		shiftCase('a', 'A')(digits)
	}
	return d.pad(out, sign, digits, finite)
}

// pad appends a prefix and a body, filled up to the width.
func (d directive) pad(out []byte, prefix string, body []byte, zerosAllowed bool) []byte {
	fill := d.width - len(prefix) - len(body)
	switch {
	case fill <= 0:
		return append(append(out, prefix...), body...)
	case d.has('-'):
		return append(append(append(out, prefix...), body...), strings.Repeat(" ", fill)...)
	case d.has('0') && zerosAllowed:
		return append(append(append(out, prefix...), strings.Repeat("0", fill)...), body...)
	}
	return append(append(append(out, strings.Repeat(" ", fill)...), prefix...), body...)
}
