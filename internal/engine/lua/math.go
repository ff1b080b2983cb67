package lua

import "math"

func (vm *VM) openMath() {
	members := vm.Funcs(map[string]Builtin{
		"min": extreme(-1), "max": extreme(1), "modf": modf, "frexp": frexp, "random": random,
		"randomseed": func(c Call) int { c.VM.random.seed(uint32(c.Int(1))); return 0 },
		"ldexp":      func(c Call) int { return c.Return(Number(math.Ldexp(c.Number(1), int(int32(c.Int(2)))))) },
	})
	for name, f := range map[string]func(float64) float64{
		"abs": math.Abs, "ceil": math.Ceil, "floor": math.Floor, "sqrt": math.Sqrt, "exp": math.Exp, "log": math.Log, "log10": log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"sinh": math.Sinh, "cosh": math.Cosh, "tanh": math.Tanh,
		"deg": func(x float64) float64 { return x / (math.Pi / 180) },
		"rad": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		members[name] = vm.Func(name, func(c Call) int { return c.Return(Number(f(c.Number(1)))) })
	}
	for name, f := range map[string]func(x, y float64) float64{"pow": math.Pow, "fmod": math.Mod, "mod": math.Mod, "atan2": math.Atan2} {
		members[name] = vm.Func(name, func(c Call) int { return c.Return(Number(f(c.Number(1), c.Number(2)))) })
	}
	members["pi"], members["huge"] = Number(math.Pi), Number(math.Inf(1))
	vm.Library(members, "math")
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
		best, at := c.Number(1), 1
		for i := 2; i <= c.Count(); i++ {
			if n := c.Number(i); sign*n > sign*best {
				best, at = n, i
			}
		}
		if _, text := c.Arg(at).(String); text {
			return c.Return(Number(best))
		}
		return c.Return(c.Arg(at))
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
	return 1 + c.Return(Number(exponent))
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
	r, low := c.VM.random.next(), 1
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
	return c.Return(Number(math.Floor(r*(float64(high)-float64(low)+1)) + float64(low)))
}
