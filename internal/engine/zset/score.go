package zset

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"sync"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// ParseShortScore reads a plain decimal number of up to 15 digits, and nothing else. A double holds those digits
// exactly, and the power of ten too, so their quotient is rounded correctly.
func ParseShortScore(text []byte) (float64, bool) {
	const mostDigits = 15
	sign := 1.0
	if len(text) > 0 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	var n int64
	digits, decimals := len(text), 0
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			n = n*10 + int64(c-'0')
		case c == '.' && digits == len(text):
			digits, decimals = digits-1, digits-1-i
		default:
			return 0, false
		}
	}
	return sign * float64(n) / math.Pow10(decimals), digits > 0 && digits <= mostDigits
}

// AppendScore appends a score as Valkey prints it. That is not always the shortest text that reads back
// the same, which strconv would give: Valkey takes its digits from Loitsch's Grisu2, and so does this.
func AppendScore(dst []byte, score float64) []byte {
	size := math.Abs(score)
	switch {
	case size == 0 || math.IsInf(size, 0):
		return resp.AppendFloat(dst, score)
	case size <= 1<<62 && float64(int64(score)) == score:
		return strconv.AppendInt(dst, int64(score), 10)
	}
	if score < 0 {
		dst = append(dst, '-')
	}
	if millionths, ok := inMillionths(size); ok {
		return appendMillionths(dst, millionths)
	}
	return appendDigits(dst, size)
}

// inMillionths is a short cut for prices and the like. It returns a number of at most 15 digits, six of them
// after the point, if that lies so well within what reads back as f that Grisu2 would find it too.
func inMillionths(f float64) (uint64, bool) {
	if f < 1e-3 || f >= 1e9 {
		return 0, false
	}
	n := math.RoundToEven(f * 1e6)
	gap := math.Float64frombits(math.Float64bits(f)>>52<<52) * 0x1p-52 // to the next double
	return uint64(int64(n)), math.Abs(math.FMA(f, 1e6, -n)) < 0.48e6*gap
}

// appendMillionths takes a number that is not whole.
func appendMillionths(dst []byte, n uint64) []byte {
	dst = append(strconv.AppendUint(dst, n/1e6, 10), '.')
	for rest := n % 1e6; rest != 0; rest = rest % 1e5 * 10 {
		dst = append(dst, byte('0'+rest/1e5))
	}
	return dst
}

// appendDigits takes any positive, finite number.
func appendDigits(dst []byte, size float64) []byte {
	const zeros = "000000000"
	var room [20]byte
	n, last := grisu2(size)
	digits := strconv.AppendUint(room[:0], n, 10)
	switch whole := len(digits) + last; { // digits before the point
	case last >= 0 && last < 8:
		return append(append(dst, digits...), zeros[:last]...)
	case last >= 0 || last <= -7 && (whole > 4 || whole < -2):
		dst = append(dst, digits[0])
		if len(digits) > 1 {
			dst = append(append(dst, '.'), digits[1:]...)
		}
		dst = append(dst, 'e')
		if whole > 0 {
			dst = append(dst, '+')
		}
		return strconv.AppendInt(dst, int64(whole-1), 10)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	default:
		return append(append(append(dst, "0."...), zeros[:-whole]...), digits...)
	}
}

// A wide is the number mantissa * 2^exponent.
type wide struct {
	mantissa uint64
	exponent int
}

// times returns the upper half of the product of the mantissas, rounded.
func (w wide) times(mantissa uint64) uint64 {
	high, low := bits.Mul64(w.mantissa, mantissa)
	return high + low>>63
}

const firstPower, powerStep, powerCount = -348, 8, 87

// powersOfTen returns 10^(firstPower + i*powerStep), rounded to 64 bits.
var powersOfTen = sync.OnceValue(func() *[powerCount]wide {
	var powers [powerCount]wide
	for i := range powers {
		exact, _ := new(big.Rat).SetString("1e" + strconv.Itoa(firstPower+i*powerStep))
		f := new(big.Float).SetPrec(64).SetRat(exact)
		powers[i].exponent = f.MantExp(f) - 64
		powers[i].mantissa, _ = f.SetMantExp(f, 64).Uint64()
	}
	return &powers
})

// scaleFor returns a power of ten that leaves 32 to 60 bits of a 64-bit mantissa after the point.
func scaleFor(exponent int) (scale wide, power int) {
	powers := powersOfTen()
	for i := (int(float64(-exponent-87)*(math.Ln2/math.Ln10)) - firstPower) / powerStep; ; {
		switch fraction := -(exponent + powers[i].exponent + 64); {
		case fraction > 60:
			i++
		case fraction < 32:
			i--
		default:
			return powers[i], firstPower + i*powerStep
		}
	}
}

// grisu2 returns a number digits * 10^last that reads back as f, which must be positive and finite.
func grisu2(f float64) (digits uint64, last int) {
	const hidden = 1 << 52
	raw := math.Float64bits(f)
	v := wide{raw % hidden, max(int(raw/hidden), 1) - 1075}
	if raw >= hidden {
		v.mantissa += hidden
	}
	// Whatever lies less than half way to a neighbour reads back as f.
	shift := bits.LeadingZeros64(v.mantissa)
	v = wide{v.mantissa << shift, v.exponent - shift}
	above, below := uint64(1)<<(shift-1), uint64(1)<<(shift-1)
	if raw >= hidden && raw%hidden == 0 {
		below /= 2
	}
	scale, power := scaleFor(v.exponent)
	top := scale.times(v.mantissa+above) - 1 // both ends give up their rounding error
	width, toValue := top-(scale.times(v.mantissa-below)+1), top-scale.times(v.mantissa)

	// Keep as few digits of top as leave the rest within the width. The last one counts in units.
	point := -(v.exponent + scale.exponent + 64)
	unit := uint64(1) << point
	digits, last = top>>point, -power
	rest := top & (unit - 1)
	for digits >= 10 && rest+digits%10*unit <= width {
		digits, last, rest, unit = digits/10, last+1, rest+digits%10*unit, unit*10
	}
	for rest > width || rest == width && last < -power {
		rest, width, toValue = rest*10, width*10, toValue*10
		digits, last, rest = digits*10+rest>>point, last-1, rest&(unit-1)
	}
	// Of the numbers with that many digits, take the nearest.
	for rest < toValue && width-rest >= unit && (rest+unit < toValue || toValue-rest > rest+unit-toValue) {
		digits, rest = digits-1, rest+unit
	}
	return digits, last
}
