package longdouble

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

const trials = 100_000

// randomNumber favours long runs of ones and zeros, which make ties and carries.
func randomNumber(random *rand.Rand) Number {
	mantissa := random.Uint64()
	switch random.IntN(4) {
	case 0:
		mantissa <<= random.IntN(65)
	case 1:
		mantissa = ^(mantissa >> random.IntN(65))
	case 2:
		mantissa >>= random.IntN(65)
	}
	if random.IntN(50) == 0 {
		return Number{}
	}
	spread := []int{2, 70, 140}[random.IntN(3)]
	return Number{mantissa | 1<<63, random.IntN(2*spread) - spread - 64, random.IntN(2) == 0}
}

func TestAddAgreesWithBig(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range trials {
		a, b := randomNumber(random), randomNumber(random)
		want := new(big.Float).SetPrec(mantissaBits).Add(a.big(), b.big())
		if got, finite := a.Add(b); !finite || got.big().Cmp(want) != 0 || got.mantissa != 0 && got.mantissa < 1<<63 {
			t.Fatalf("%+v and %+v make %+v, not %s", a, b, got, want.Text('p', 0))
		}
	}
}

func TestPrintingAgreesWithBig(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range trials {
		n, places := randomNumber(random), 1+random.IntN(MaxPlaces)
		if got, want := string(n.AppendFixed(nil, places)), n.big().Text('f', places); got != want {
			t.Fatalf("%+v is printed as %s, not %s", n, got, want)
		}
		if f := n.Float64(); Of(f).big().Cmp(big.NewFloat(f)) != 0 {
			t.Fatalf("%v became %+v", f, Of(f))
		}
	}
}

func checkShort(t *testing.T, text string) bool {
	got, short := parseShort([]byte(text))
	if want, ok := parseAny(lowerASCII([]byte(text))); short && (!ok || got != want) {
		t.Fatalf("%q is read as %+v, not %+v, %v", text, got, want, ok)
	}
	return short
}

func TestShortTextsAgreeWithBig(t *testing.T) {
	random, short := rand.New(rand.NewPCG(5, 6)), 0
	digits := func() string {
		text, alphabet := make([]byte, random.IntN(30)), []string{"0123456789", "9", "0", "05"}[random.IntN(4)]
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		return string(text)
	}
	for range trials {
		// An odd number of 65 bits lies half way between two Numbers.
		tie := new(big.Float).SetPrec(65).SetUint64(random.Uint64() | 1<<63)
		tie.Add(tie, big.NewFloat(0.5))
		shift := random.IntN(20)
		text := []string{
			digits(), digits() + "." + digits(), digits() + "." + digits() + "e" + strconv.Itoa(random.IntN(80)-40),
			tie.SetMantExp(tie, -shift).Text('f', shift+1),
		}[random.IntN(4)]
		if checkShort(t, text) {
			short++
		}
	}
	if short < trials/2 {
		t.Errorf("only %d texts were short", short)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"", ".", "1.", ".5", "1..", "1e", "1E+5", "e5", "1e-27", "0e99", "1e1_0", "0x1p3", "1 ", "1e+-1"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) { checkShort(t, text[:min(len(text), maxText)]) })
}

func TestTheEndsOfTheRange(t *testing.T) {
	for _, c := range []struct{ a, b, sum string }{
		{"0.1", "0.2", "0.3"}, {"-1e-30", "0", "0"}, {"-0", "-0", "0"}, {"5", "-5", "0"}, {"100", "0x1p-16446", "100"},
		{"18446744073709551615", "1", "18446744073709551616"}, {"0.999999999999999999", "0", "1"},
		{"0x1p16383", "0x1p16383", "infinite"}, {"INF", "-inf", "infinite"}, {"0", "Infinity", "infinite"},
		{"0x1p16384", "0", "refused"}, {"0x1p-16447", "0", "refused"}, {"nan", "0", "refused"}, {"İnf", "0", "refused"},
		{strings.Repeat("0", maxText+1), "0", "refused"},
	} {
		a, okA := Parse([]byte(c.a))
		b, okB := Parse([]byte(c.b))
		got := "refused"
		if sum, finite := a.Add(b); okA && okB && finite {
			got = string(sum.Append(nil))
		} else if okA && okB {
			got = "infinite"
		}
		if got != c.sum {
			t.Errorf("%.20s and %s: %s, not %s", c.a, c.b, got, c.sum)
		}
	}
	if !math.IsInf(infinity.Float64(), 1) {
		t.Errorf("infinity is the float %v", infinity.Float64())
	}
}
