package lua

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

const (
	spaces      = " \t\n\v\f\r"
	usualDigits = 14 // of a number that becomes text
)

// Truncate drops a fraction. What does not fit becomes the least integer, as in C on x86.
func Truncate(n float64) int64 {
	if n >= -(1<<63) && n < 1<<63 {
		return int64(n)
	}
	return math.MinInt64
}

// ToNumber returns a number, or the number that a string spells.
func ToNumber(v Value) (float64, bool) {
	switch {
	case v.IsNumber():
		return v.Float(), true
	case v.IsString():
		return ParseNumber(v.Text())
	}
	return 0, false
}

// ToString returns a string, or the text of a number.
func ToString(v Value) (string, bool) {
	switch {
	case v.IsNumber():
		return string(AppendNumber(nil, v.Float(), usualDigits)), true
	case v.IsString():
		return v.Text(), true
	}
	return "", false
}

func (vm *VM) numberText(n float64) Value {
	var room [32]byte
	return vm.NewBytes(AppendNumber(room[:0], n, usualDigits))
}

// ParseNumber reads a number as C's strtod does, with nothing but spaces around it.
func ParseNumber(text string) (float64, bool) {
	if n, size := ShortDecimal(text); size == len(text) && size > 0 {
		return n, true
	}
	text, _, _ = strings.Cut(text, "\x00")
	text = strings.Trim(text, spaces)
	switch unsigned := strings.TrimLeft(text, "+-"); {
	case strings.Contains(text, "_") || len(text) > len(unsigned)+1:
		return 0, false
	case strings.EqualFold(unsigned, "nan") && text[0] == '-':
		return math.Copysign(math.NaN(), -1), true
	case strings.EqualFold(unsigned, "nan"):
		return math.NaN(), true
	case len(unsigned) > 1 && unsigned[1]|0x20 == 'x' && !strings.ContainsAny(text, "pP"):
		text += "p0"
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil || errors.Is(err, strconv.ErrRange)
}

// ShortDecimal reads the digits with which a text starts, with any minus sign and point, and returns their size.
// That is 0 if there are none, or too many for one exact division to give the result.
func ShortDecimal(text string) (n float64, size int) {
	const exact = 15
	negative := text != "" && text[0] == '-'
	if negative {
		size++
	}
	var all int64
	digits, point := 0, -1
	for ; size < len(text) && digits <= exact; size++ {
		if b := text[size]; isDigit(b) {
			all = 10*all + int64(b-'0')
			digits++
		} else if b == '.' && point < 0 {
			point = digits
		} else {
			break
		}
	}
	if digits == 0 || digits > exact {
		return 0, 0
	}
	n = float64(all)
	if point >= 0 {
		n /= math.Pow10(digits - point)
	}
	if negative {
		n = -n
	}
	return n, size
}

// AppendNumber writes a number as C's %g does with a precision.
func AppendNumber(buf []byte, n float64, precision int) []byte {
	switch whole := Truncate(n); {
	case float64(whole) == n && (whole != 0 || !math.Signbit(n)) && math.Abs(n) < math.Pow10(precision) && whole != math.MinInt64:
		return strconv.AppendInt(buf, whole, 10)
	case math.Abs(n) <= math.MaxFloat64:
		if short, ok := appendShortDecimal(buf, n, precision); ok {
			return short
		}
		return strconv.AppendFloat(buf, n, 'g', precision, 64)
	case math.Signbit(n):
		buf = append(buf, '-')
	}
	if math.IsNaN(n) {
		return append(buf, "nan"...)
	}
	return append(buf, "inf"...)
}

// appendShortDecimal is the quick way for a number such as a price. If that is the double nearest to a decimal of no more
// digits than the precision, and those are at most 15, then rounding it gives that decimal.
func appendShortDecimal(buf []byte, n float64, precision int) ([]byte, bool) {
	const scale = 10000
	scaled := Truncate(float64(math.Abs(n)*scale) + 0.5)
	if precision > 15 || scaled <= 0 || float64(scaled) >= math.Pow10(precision) || float64(scaled)/scale != math.Abs(n) {
		return nil, false
	}
	if n < 0 {
		buf = append(buf, '-')
	}
	buf = append(strconv.AppendInt(buf, scaled/scale, 10), '.')
	for rest := scaled % scale; rest != 0; rest = rest * 10 % scale {
		buf = append(buf, byte('0'+rest*10/scale))
	}
	return buf, true
}
