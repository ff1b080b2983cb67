package lua

import "math"

func (vm *VM) openMath() {
	members := Funcs(map[string]Builtin{
		"min": extreme(-1), "max": extreme(1), "modf": modf, "frexp": frexp, "random": random,
		"randomseed": func(c Call) int { c.random.seed(uint32(c.Int(1))); return 0 },
		"ldexp":      func(c Call) int { return c.Return(Number(math.Ldexp(c.Number(1), int(int32(c.Int(2)))))) },
	})
	for name, f := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt, "exp": math.Exp, "log": func(x float64) float64 { return signed(math.Log(x), x) }, "log10": log10,
		"sin":  func(x float64) float64 { return signed(math.Sin(x), x) },
		"cos":  func(x float64) float64 { return signed(math.Cos(x), x) },
		"tan":  func(x float64) float64 { return signed(math.Tan(x), x) },
		"asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / (math.Pi / 180) },
		"rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		members[name] = Func(func(c Call) int { return c.Return(Number(f(c.Number(1)))) })
	}
	for name, f := range map[string]func(x, y float64) float64{"pow": power, "fmod": remainder, "mod": remainder, "atan2": math.Atan2} {
		members[name] = Func(func(c Call) int { return c.Return(Number(f(c.Number(1), c.Number(2)))) })
	}
	members["pi"], members["huge"] = Number(math.Pi), Number(math.Inf(1))
	vm.Library(members, "math")
}

// signed returns a result. If that is NaN, it gets the sign that C's has on x86, which tostring shows: that of
// an operand that is NaN, or else minus.
func signed(result float64, operands ...float64) float64 {
	if !math.IsNaN(result) {
		return result
	}
	for _, x := range operands {
		if math.IsNaN(x) {
			return x
		}
	}
	return math.Copysign(result, -1)
}

func remainder(x, y float64) float64 { return signed(math.Mod(x, y), x, y) }

// power is x^y. With a whole exponent it rounds only once, as C does. Go's own is off in the last digits for 1.05^12.
func power(x, y float64) float64 {
	const tiny, huge = 0x1p-900, 0x1p900 // beyond these the low parts would be lost
	if y == 0.5 && x > 0 {
		return math.Sqrt(x)
	}
	if y != math.Trunc(y) || math.Abs(y) > math.MaxInt32 {
		return signed(math.Pow(x, y), x, y)
	}
	result, factor := wide{1, 0}, wide{x, 0}
	for n := int(math.Abs(y)); n > 0; n /= 2 {
		if n%2 == 1 {
			result = result.times(factor)
		}
		factor = factor.times(factor)
	}
	if size := math.Abs(result.high); !(size > tiny && size < huge) {
		return signed(math.Pow(x, y), x, y)
	}
	if y >= 0 {
		return result.high
	}
	inverse := 1 / result.high
	return math.FMA(inverse, math.FMA(-inverse, result.low, math.FMA(-inverse, result.high, 1)), inverse)
}

// A wide number is the sum of two doubles, and has twice the digits of one.
type wide struct{ high, low float64 }

func (a wide) times(b wide) wide {
	product := float64(a.high * b.high)
	rest := math.FMA(a.high, b.low, math.FMA(a.low, b.high, math.FMA(a.high, b.high, -product)))
	high := product + rest
	return wide{high, rest - (high - product)}
}

// log10 is exact for powers of ten, by which scripts count digits. Go's gives 2.9999999999999996 for 1000.
func log10(x float64) float64 {
	y := math.Log10(x)
	if whole := math.Round(y); x > 0 && math.Pow10(int(whole)) == x {
		return whole
	}
	return y
}

func extreme(sign float64) Builtin {
	return func(c Call) int {
		best := c.Number(1)
		for i := 2; i <= c.Count(); i++ {
			if n := c.Number(i); sign*n > sign*best {
				best = n
			}
		}
		return c.Return(Number(best))
	}
}

func modf(c Call) int {
	whole, fraction := math.Modf(c.Number(1))
	if math.IsInf(whole, 0) {
		fraction = math.Copysign(0, whole)
	}
	c.Push(Number(whole))
	return 1 + c.Return(Number(fraction))
}

func frexp(c Call) int {
	fraction, exponent := math.Frexp(c.Number(1))
	c.Push(Number(fraction))
	return 1 + c.Return(Int(exponent))
}

// A rand48 is POSIX's generator, so that a seed gives the numbers that it gives in Redis.
type rand48 uint64

func (r *rand48) seed(seed uint32) { *r = rand48(seed)<<16 | 0x330E }

// next returns a number from 0 up to, but without, 1.
func (r *rand48) next() float64 {
	*r = (*r*0x5DEECE66D + 0xB) & (1<<48 - 1)
	return float64(*r>>17%math.MaxInt32) / math.MaxInt32
}

func random(c Call) int {
	r, low := c.random.next(), 1
	switch c.Count() {
	case 0:
		return c.Return(Number(r))
	case 1:
	case 2:
		low = c.Int(1)
	default:
		c.Fail("wrong number of arguments")
	}
	high := c.Int(c.Count())
	c.Require(low <= high, c.Count(), "interval is empty")
	return c.Return(Number(math.Floor(float64(r*(float64(high)-float64(low)+1))) + float64(low)))
}
