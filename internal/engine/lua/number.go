package lua

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

const spaces = " \t\n\v\f\r"

// smallInts spare the allocation that making a Value of a number takes.
var smallInts = func() (values [1024]Value) {
	for i := range values {
		values[i] = Number(i)
	}
	return values
}()

// Int returns an integer as a Value.
func Int(n int) Value {
	if uint(n) < uint(len(smallInts)) {
		return smallInts[n]
	}
	return Number(n)
}

// Truncate drops a fraction. What does not fit becomes the least integer, as in C on x86.
func Truncate(n float64) int64 {
	if n >= -(1<<63) && n < 1<<63 {
		return int64(n)
	}
	return math.MinInt64
}

// ToNumber returns a number, or the number that a string spells.
func ToNumber(v Value) (float64, bool) {
	switch v := v.(type) {
	case Number:
		return float64(v), true
	case String:
		return ParseNumber(string(v))
	}
	return 0, false
}

// ToString returns a string, or the text of a number.
func ToString(v Value) (string, bool) {
	switch v := v.(type) {
	case String:
		return string(v), true
	case Number:
		var room [32]byte
		return string(AppendNumber(room[:0], float64(v), 14)), true
	}
	return "", false
}

// ParseNumber reads a number as C's strtod does, with nothing but spaces around it.
func ParseNumber(text string) (float64, bool) {
	if n, ok := parseDigits(text); ok {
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

func parseDigits(text string) (float64, bool) {
	const exact = 15
	if len(text) == 0 || len(text) > exact {
		return 0, false
	}
	var n int64
	for i := range len(text) {
		digit := text[i] - '0'
		if digit > 9 {
			return 0, false
		}
		n = 10*n + int64(digit)
	}
	return float64(n), true
}

// AppendNumber writes a number as C's %g does with a precision.
func AppendNumber(buf []byte, n float64, precision int) []byte {
	switch whole := Truncate(n); {
	case float64(whole) == n && whole != 0 && math.Abs(n) < math.Pow10(precision) && whole != math.MinInt64:
		return strconv.AppendInt(buf, whole, 10)
	case math.Abs(n) <= math.MaxFloat64:
		return strconv.AppendFloat(buf, n, 'g', precision, 64)
	case math.Signbit(n):
		buf = append(buf, '-')
	}
	if math.IsNaN(n) {
		return append(buf, "nan"...)
	}
	return append(buf, "inf"...)
}
