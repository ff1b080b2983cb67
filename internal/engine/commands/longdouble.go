package commands

import (
	"bytes"
	"math/big"
	"strconv"
	"strings"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
)

// INCRBYFLOAT and HINCRBYFLOAT compute in x86's long double, which is why 0.1 and 0.2 make 0.3.
const (
	longDoubleBits   = 64
	longDoubleMaxExp = 16384  // every finite value is below 2 to this power
	longDoubleMinExp = -16445 // of the least value above zero
	longDoublePlaces = 17     // decimals in the text of a result
	maxLongDouble    = 5119   // bytes; a longer text is not a number
)

// parseLongDouble reads decimal or hexadecimal text or an infinity, as C does. It refuses NaN, and
// what is too large or too small to hold.
func parseLongDouble(arg []byte) (*big.Float, bool) {
	f := new(big.Float).SetPrec(longDoubleBits)
	if n, ok := resp.ParseInt(arg); ok {
		return f.SetInt64(n), true
	}
	if len(arg) == 0 || len(arg) > maxLongDouble {
		return nil, false
	}
	negative := arg[0] == '-'
	if negative || arg[0] == '+' {
		arg = arg[1:]
	}
	if engine.Is(arg, "inf") || engine.Is(arg, "infinity") {
		return f.SetInf(negative), true
	}
	exact, ok := parseExact(strings.ToLower(string(arg)))
	if !ok {
		return nil, false
	}
	f.SetRat(exact)
	if negative {
		f.Neg(f)
	}
	exp := f.MantExp(nil)
	return f, exp >= longDoubleMinExp && exp <= longDoubleMaxExp
}

// parseExact reads an unsigned number in lower case. It refuses an exponent that no digits could bring
// into range before computing anything with it.
func parseExact(text string) (*big.Rat, bool) {
	digits, marker, maxExponent := "0123456789", "e", int64(2*maxLongDouble)
	body, hexadecimal := strings.CutPrefix(text, "0x")
	if hexadecimal {
		digits, marker, maxExponent = "0123456789abcdef", "p", 8*maxLongDouble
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
		if err != nil || exponent > maxExponent || exponent < -maxExponent {
			return nil, false
		}
	}
	return new(big.Rat).SetString(text)
}

// addFloatText returns the text of the sum of a stored number and an increment from parseLongDouble.
// Pass "0" for a missing value. It returns notNumber if stored is none.
func addFloatText(stored []byte, increment *big.Float, notNumber engine.Error) ([]byte, error) {
	sum, ok := parseLongDouble(stored)
	if !ok {
		return nil, notNumber
	}
	if sum.IsInf() || increment.IsInf() || sum.Add(sum, increment).MantExp(nil) > longDoubleMaxExp {
		return nil, engine.Error("ERR increment would produce NaN or Infinity")
	}
	if n, accuracy := sum.Int64(); accuracy == big.Exact && sum.IsInt() {
		return strconv.AppendInt(nil, n, 10), nil
	}
	text := bytes.TrimSuffix(bytes.TrimRight(sum.Append(nil, 'f', longDoublePlaces), "0"), []byte("."))
	if string(text) == "-0" {
		return text[1:], nil
	}
	return text, nil
}
