package longdouble

import "strconv"

// MaxPlaces is the most decimals that a Number is printed with.
const MaxPlaces = 17

// Append appends a finite number as Valkey shows one to people: rounded to MaxPlaces decimals, with no
// zeros at their end, and no sign before a zero.
func (n Number) Append(dst []byte) []byte {
	start := len(dst)
	dst = n.AppendFixed(dst, MaxPlaces)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	if dst[len(dst)-1] == '.' {
		dst = dst[:len(dst)-1]
	}
	if string(dst[start:]) == "-0" {
		return append(dst[:start], '0')
	}
	return dst
}

// AppendFixed appends a finite number as C's %.*Lf does, with 1 to MaxPlaces decimals.
func (n Number) AppendFixed(dst []byte, places int) []byte {
	if n.exponent > 0 {
		return append(dst, n.big().Text('f', places)...)
	}
	point := uint(-n.exponent)
	whole := n.mantissa >> point
	one := powersOfFive[places] << places
	scaled := wide{low: n.mantissa - whole<<point}.times(one)
	if point <= 64 {
		scaled = scaled.shiftLeft(64 - point)
	} else {
		scaled = scaled.shiftRightSticky(point - 64)
	}
	decimals := scaled.nearest()
	if decimals == one {
		whole++
		decimals = 0
	}
	if n.negative {
		dst = append(dst, '-')
	}
	dst = strconv.AppendUint(dst, whole, 10)
	// A 1 before the decimals keeps their leading zeros, and then gives way to the point.
	at := len(dst)
	dst = strconv.AppendUint(dst, one+decimals, 10)
	dst[at] = '.'
	return dst
}
