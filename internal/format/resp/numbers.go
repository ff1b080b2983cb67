package resp

import (
	"bytes"
	"math"
	"strconv"
)

// ParseInt accepts only the one way in which Redis prints an integer: no "+1", "007" or "-0".
func ParseInt(text []byte) (int64, bool) {
	digits, negative := text, len(text) > 0 && text[0] == '-'
	if negative {
		digits = text[1:]
	}
	if len(digits) == 0 || len(digits) > 19 || digits[0] == '0' && len(text) > 1 {
		return 0, false
	}
	var n uint64
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, false
		}
		n = n*10 + uint64(c-'0')
	}
	if negative {
		return -int64(n), n <= 1<<63
	}
	return int64(n), n <= math.MaxInt64
}

// AppendFloat appends the shortest text that reads back as f, in the notation that Valkey picks.
func AppendFloat(dst []byte, f float64) []byte {
	switch {
	case math.IsNaN(f):
		return append(dst, "nan"...)
	case math.IsInf(f, 1):
		return append(dst, "inf"...)
	case math.IsInf(f, -1):
		return append(dst, "-inf"...)
	case f == 0 && math.Signbit(f):
		return append(dst, "-0"...)
	case math.Abs(f) <= 1<<62 && f == math.Trunc(f):
		return strconv.AppendInt(dst, int64(f), 10)
	}
	var room [32]byte
	mantissa, power, _ := bytes.Cut(strconv.AppendFloat(room[:0], math.Abs(f), 'e', -1, 64), []byte{'e'})
	exponent := 0
	for _, c := range power[1:] {
		exponent = exponent*10 + int(c-'0')
	}
	lastDigit := exponent // the power of ten of the last significant digit
	if power[0] == '-' {
		lastDigit = -exponent
	}
	lastDigit -= max(len(mantissa)-2, 0)
	if lastDigit > -7 && lastDigit < 8 || lastDigit < 0 && exponent < 4 {
		return strconv.AppendFloat(dst, f, 'f', -1, 64)
	}
	if f < 0 {
		dst = append(dst, '-')
	}
	dst = append(append(dst, mantissa...), 'e', power[0])
	return strconv.AppendInt(dst, int64(exponent), 10)
}
