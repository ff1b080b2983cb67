// Package longdouble reads, adds and prints numbers as C does with x86's long double, on any processor.
// INCRBYFLOAT computes in that, which is why 0.1 and 0.2 make 0.3.
//
// Every result is the exact one, rounded to the nearest and on a tie to the even. Usual numbers take
// integers of 128 bits for that, and the rest math/big.
package longdouble

import (
	"math"
	"math/big"
	"math/bits"
)

const (
	mantissaBits = 64
	maxExponent  = 16384 - mantissaBits  // of a finite Number
	minExponent  = -16445 - mantissaBits // of the least that Parse takes
)

// A Number is mantissa * 2^exponent. Unless it is zero, the mantissa's top bit is set.
type Number struct {
	mantissa uint64
	exponent int
	negative bool
}

var infinity = Number{mantissa: 1 << 63, exponent: maxExponent + 1}

// Of returns the Number that equals a finite float.
func Of(f float64) Number {
	fraction, exponent := math.Frexp(math.Abs(f))
	return Number{uint64(fraction*(1<<53)) << 11, exponent - mantissaBits, f < 0}
}

// IsInf reports whether n is an infinity.
func (n Number) IsInf() bool { return n.exponent > maxExponent }

// Sign returns -1, 0 or 1.
func (n Number) Sign() int {
	switch {
	case n.mantissa == 0:
		return 0
	case n.negative:
		return -1
	}
	return 1
}

// Float64 returns the nearest float.
func (n Number) Float64() float64 {
	f, _ := n.big().Float64()
	return f
}

func (n Number) big() *big.Float {
	f := new(big.Float).SetUint64(n.mantissa)
	if n.negative {
		f.Neg(f)
	}
	return f.SetMantExp(f, n.exponent)
}

// Add returns the sum, and whether that and both its terms are finite.
func (n Number) Add(other Number) (sum Number, finite bool) {
	if n.mantissa == 0 || other.mantissa != 0 && n.smallerThan(other) {
		n, other = other, n
	}
	if n.IsInf() || other.mantissa == 0 {
		return n, !n.IsInf()
	}
	// The top bit is left free for a carry. Bits that drop out at the bottom lie far below those that
	// are kept, and matter only in that they break a tie.
	larger := wide{high: n.mantissa}.shiftRight(1)
	smaller := wide{high: other.mantissa}.shiftRightSticky(uint(1 + n.exponent - other.exponent))
	if n.negative == other.negative {
		sum = larger.plus(smaller).round(n.exponent - 63)
	} else {
		sum = larger.minus(smaller).round(n.exponent - 63)
	}
	sum.negative = n.negative
	return sum, !sum.IsInf()
}

// smallerThan compares the sizes of two numbers that are not zero.
func (n Number) smallerThan(other Number) bool {
	return n.exponent < other.exponent || n.exponent == other.exponent && n.mantissa < other.mantissa
}

// A wide is an integer of 128 bits.
type wide struct{ high, low uint64 }

func (w wide) plus(other wide) wide {
	low, carry := bits.Add64(w.low, other.low, 0)
	return wide{w.high + other.high + carry, low}
}

func (w wide) minus(other wide) wide {
	low, borrow := bits.Sub64(w.low, other.low, 0)
	return wide{w.high - other.high - borrow, low}
}

func (w wide) times(factor uint64) wide {
	high, low := bits.Mul64(w.low, factor)
	return wide{w.high*factor + high, low}
}

func (w wide) shiftLeft(n uint) wide {
	if n >= 64 {
		return wide{high: w.low << (n - 64)}
	}
	return wide{w.high<<n | w.low>>(64-n), w.low << n}
}

func (w wide) shiftRight(n uint) wide {
	if n >= 64 {
		return wide{low: w.high >> (n - 64)}
	}
	return wide{w.high >> n, w.low>>n | w.high<<(64-n)}
}

// shiftRightSticky sets the lowest bit if any that was set drops out.
func (w wide) shiftRightSticky(n uint) wide {
	shifted := w.shiftRight(n)
	if shifted.shiftLeft(n) != w {
		shifted.low |= 1
	}
	return shifted
}

func (w wide) leadingZeros() int {
	if w.high == 0 {
		return 64 + bits.LeadingZeros64(w.low)
	}
	return bits.LeadingZeros64(w.high)
}

// nearest returns the upper half, rounded by the lower. It wraps around to 0.
func (w wide) nearest() uint64 {
	const half = 1 << 63
	if w.low > half || w.low == half && w.high%2 == 1 {
		return w.high + 1
	}
	return w.high
}

// round returns the Number that is nearest to w * 2^exponent.
func (w wide) round(exponent int) Number {
	if w == (wide{}) {
		return Number{}
	}
	zeros := w.leadingZeros()
	n := Number{mantissa: w.shiftLeft(uint(zeros)).nearest(), exponent: exponent + 64 - zeros}
	if n.mantissa == 0 {
		return Number{mantissa: 1 << 63, exponent: n.exponent + 1}
	}
	return n
}
