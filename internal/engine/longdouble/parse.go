package longdouble

import (
	"math/big"
	"math/bits"
	"strconv"
	"strings"
)

const (
	maxText = 5119 // bytes; a longer text is not a number

	maxShortDigits = 38 // fit 127 bits
	maxShortPower  = 27 // of five, in 64 bits
)

var powersOfFive = func() (powers [maxShortPower + 1]uint64) {
	powers[0] = 1
	for i := range maxShortPower {
		powers[i+1] = 5 * powers[i]
	}
	return powers
}()

// Parse reads decimal or hexadecimal text or an infinity, as C does. It refuses NaN, and what is too
// large or too small to hold.
func Parse(text []byte) (Number, bool) {
	if len(text) == 0 || len(text) > maxText {
		return Number{}, false
	}
	negative := text[0] == '-'
	if negative || text[0] == '+' {
		text = text[1:]
	}
	n, ok := parseShort(text)
	if !ok {
		n, ok = parseAny(lowerASCII(text))
	}
	n.negative = negative
	return n, ok
}

// parseShort reads an unsigned decimal number, if that has few digits and a small exponent.
func parseShort(text []byte) (Number, bool) {
	var digits wide
	count, point, at := 0, -1, 0
	for ; at < len(text); at++ {
		if digit := text[at] - '0'; digit <= 9 {
			digits = digits.times(10).plus(wide{low: uint64(digit)})
			count++
		} else if text[at] == '.' && point < 0 {
			point = count
		} else {
			break
		}
	}
	power, ok := parseShortExponent(text[at:])
	if point >= 0 {
		power -= count - point
	}
	switch {
	case !ok || count == 0 || count+max(power, 0) > maxShortDigits || power < -maxShortPower || power > maxShortPower:
		return Number{}, false
	case power >= 0:
		return digits.times(powersOfFive[power]).round(power), true
	}
	return divide(digits, powersOfFive[-power], power), true
}

// parseShortExponent reads what follows the digits: nothing, or an exponent of up to three bytes.
func parseShortExponent(text []byte) (int, bool) {
	if len(text) == 0 {
		return 0, true
	}
	if len(text) > 4 || text[0] != 'e' && text[0] != 'E' {
		return 0, false
	}
	power, err := strconv.Atoi(string(text[1:]))
	return power, err == nil
}

// divide returns the Number nearest to dividend / divisor * 2^exponent. The dividend is below 2^127.
func divide(dividend wide, divisor uint64, exponent int) Number {
	// Both are scaled so that the quotient has exactly 64 bits.
	up, down := dividend.leadingZeros(), bits.LeadingZeros64(divisor)
	divisor <<= down
	if dividend.shiftLeft(uint(up)).high >= divisor {
		up--
	}
	dividend = dividend.shiftLeft(uint(up))
	quotient, remainder := bits.Div64(dividend.high, dividend.low, divisor)
	// Of what follows the quotient, rounding needs only how it compares with a half.
	var fraction uint64
	if remainder >= divisor-remainder {
		fraction = 1 << 63
	}
	if remainder > divisor-remainder {
		fraction++
	}
	return wide{quotient, fraction}.round(exponent + down - up - 64)
}

// parseAny reads an unsigned number in lower case.
func parseAny(text string) (Number, bool) {
	if text == "inf" || text == "infinity" {
		return infinity, true
	}
	exact, ok := parseExact(text)
	if !ok || exact.Sign() == 0 {
		return Number{}, ok
	}
	f := new(big.Float).SetPrec(mantissaBits).SetRat(exact)
	exponent := f.MantExp(f) - mantissaBits
	mantissa, _ := f.SetMantExp(f, mantissaBits).Uint64()
	return Number{mantissa: mantissa, exponent: exponent}, exponent >= minExponent && exponent <= maxExponent
}

// parseExact refuses an exponent that no digits could bring into range before computing anything with it.
func parseExact(text string) (*big.Rat, bool) {
	digits, marker, maxPower := "0123456789", "e", int64(2*maxText)
	body, hexadecimal := strings.CutPrefix(text, "0x")
	if hexadecimal {
		digits, marker, maxPower = "0123456789abcdef", "p", 8*maxText
	}
	mantissa, power, scaled := strings.Cut(body, marker)
	mantissa = strings.Replace(mantissa, ".", "", 1)
	if mantissa == "" || strings.Trim(mantissa, digits) != "" {
		return nil, false
	}
	if scaled {
		exponent, err := strconv.ParseInt(power, 10, 64)
		if err == nil && strings.Trim(mantissa, "0") == "" {
			return new(big.Rat), true
		}
		if err != nil || exponent > maxPower || exponent < -maxPower {
			return nil, false
		}
	}
	return new(big.Rat).SetString(text)
}

// lowerASCII leaves other letters alone, of which Unicode would turn one into the i of "inf".
func lowerASCII(text []byte) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, string(text))
}
