package commands

import (
	"bytes"
	"math"
	"slices"
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/longdouble"
	"github.com/slotkv/slotkv/internal/format/resp"
)

func parseInt(arg []byte) (int64, error) {
	n, ok := resp.ParseInt(arg)
	if !ok {
		return 0, engine.ErrNotInteger
	}
	return n, nil
}

// parseAtLeast returns an integer of at least low, and otherwise the given error.
func parseAtLeast(arg []byte, low int64, wrong engine.Error) (int64, error) {
	n, ok := resp.ParseInt(arg)
	if !ok || n < low {
		return 0, wrong
	}
	return n, nil
}

// toFloat reads a double as C does, but for NaN and for numbers too large or too small to hold.
func toFloat(arg []byte) (float64, bool) {
	if n, ok := resp.ParseInt(arg); ok {
		return float64(n), true
	}
	if f, ok := toShortDecimal(arg); ok {
		return f, true
	}
	f, err := strconv.ParseFloat(string(arg), 64)
	if f == 0 {
		digits, _, _ := bytes.Cut(bytes.ToLower(arg), []byte("e"))
		if bytes.ContainsAny(digits, "123456789") {
			return 0, false
		}
	}
	return f, err == nil && !math.IsNaN(f) && bytes.IndexByte(arg, '_') < 0
}

// toShortDecimal reads up to 15 digits around a point. Those and their power of ten are exact as floats,
// so one division gives the nearest.
func toShortDecimal(arg []byte) (float64, bool) {
	sign := 1.0
	if len(arg) > 0 && arg[0] == '-' {
		sign, arg = -1, arg[1:]
	}
	if len(arg) < 2 || len(arg) > 16 {
		return 0, false
	}
	var digits, scale int64 // the scale is 0 before the point
	for _, c := range arg {
		switch {
		case c-'0' <= 9:
			digits = 10*digits + int64(c-'0')
			scale *= 10
		case c == '.' && scale == 0:
			scale = 1
		default:
			return 0, false
		}
	}
	return sign * float64(digits) / float64(scale), scale > 0
}

// parseTimeout turns the seconds that a blocking command is given into the milliseconds that Block takes.
func parseTimeout(c *engine.Call, arg []byte) (int64, error) {
	seconds, ok := toFloat(arg)
	if !ok { // Valkey reads a long double, which has more range
		if long, isLong := longdouble.Parse(arg); isLong {
			seconds, ok = long.Float64()+float64(long.Sign())*math.SmallestNonzeroFloat64, true // only 0 means for ever
		}
	}
	switch ms := math.Ceil(seconds * 1000); {
	case !ok:
		return 0, engine.Error("ERR timeout is not a float or out of range")
	case ms < 0:
		return 0, engine.Error("ERR timeout is negative")
	case ms >= float64(math.MaxInt64-c.Now()):
		return 0, engine.Error("ERR timeout is out of range")
	default:
		return int64(ms), nil
	}
}

func hasWord(args [][]byte, word string) bool {
	return slices.ContainsFunc(args, func(arg []byte) bool { return engine.Is(arg, word) })
}
