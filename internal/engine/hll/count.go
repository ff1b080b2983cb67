package hll

import (
	"math"

	"github.com/slotkv/slotkv/internal/engine/vector"
)

// Registers are the union of some values, a byte to a register.
type Registers [registerCount]uint8

// Merge adds the elements of a value.
func (r *Registers) Merge(value []byte) bool {
	if IsDense(value) {
		vector.RaiseToPacked(r[:], value[headerSize:])
		return true
	}
	return sparse(value[headerSize:]).mergeInto(r)
}

// Count estimates the number of distinct elements, by the improved raw estimator of Otmar Ertl's
// "New cardinality estimation algorithms for HyperLogLog sketches".
func (r *Registers) Count() int64 {
	const m, alpha = float64(registerCount), 1 / (2 * math.Ln2)
	tally := vector.Tally(r[:])
	having := func(rank int) float64 { return float64(tally[rank]) }
	sum := m * tau(1-having(rankBits+1)/m)
	for rank := rankBits; rank > 0; rank-- {
		sum = (sum + having(rank)) / 2
	}
	sum += m * sigma(having(0)/m)
	if estimate := math.Round(alpha * m * m / sum); estimate < math.MaxInt64 {
		return int64(estimate)
	}
	return math.MaxInt64
}

// sigma corrects for the share x of registers that are empty.
func sigma(x float64) float64 {
	if x == 1 {
		return math.Inf(1)
	}
	sum := x
	for weight, had := 1.0, -1.0; sum != had; weight *= 2 {
		x *= x
		had, sum = sum, sum+x*weight
	}
	return sum
}

// tau corrects for the registers that are full, given the share x of the others.
func tau(x float64) float64 {
	if x == 0 || x == 1 {
		return 0
	}
	sum := 1 - x
	for weight, had := 0.5, -1.0; sum != had; weight /= 2 {
		x = math.Sqrt(x)
		had, sum = sum, sum-(1-x)*(1-x)*weight
	}
	return sum / 3
}
