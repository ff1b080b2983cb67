package zset

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestScoresAreSpeltAsInValkey(t *testing.T) {
	for score, want := range map[float64]string{
		0: "0", -12: "-12", 0.1: "0.1", -1234.5: "-1234.5", 1e-6: "0.000001", 1e-7: "1e-7", 1e21: "1e+21",
		1 << 62: "4611686018427387904", 5e-324: "5e-324", math.Inf(-1): "-inf",
		1e23: "99999999999999990000000", 0.742625963: "0.7426259629999999", 72552906632238.12: "72552906632238.13",
	} {
		if got := string(AppendScore(nil, score)); got != want {
			t.Errorf("%v is spelt %s, want %s", score, got, want)
		}
	}
}

func TestTheShortCutSpellsAsGrisuDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1_000_000 {
		score := float64(random.Int64N(int64(math.Pow10(1+random.IntN(16))))) / math.Pow10(1+random.IntN(7))
		if score == math.Trunc(score) {
			continue
		}
		var a, b [32]byte
		if got, want := AppendScore(a[:0], score), appendDigits(b[:0], score); !bytes.Equal(got, want) {
			t.Fatalf("%v is spelt %s, want %s", score, string(got), string(want))
		}
	}
}

func TestShortScoresAreReadAsByStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`-{0,2}[0-9]{0,12}\.{0,2}[0-9]{0,9}`).Draw(t, "text")
		want, err := strconv.ParseFloat(text, 64)
		got, ok := ParseShortScore([]byte(text))
		if ok && (err != nil || math.Float64bits(got) != math.Float64bits(want)) || !ok && err == nil && len(text) <= 15 {
			t.Fatalf("got %v, %v; want %v, %v", got, ok, want, err)
		}
	})
}

func TestScoresReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		mantissa := rapid.Uint64Range(0, 1<<52-1).Draw(t, "mantissa")
		for exponent := range uint64(2047) {
			score := math.Float64frombits(exponent<<52 | mantissa)
			text := string(AppendScore(nil, score))
			if got, err := strconv.ParseFloat(text, 64); got != score || err != nil {
				t.Fatalf("%v is spelt %s", score, text)
			}
		}
	})
}
