package commands

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestShortDecimalsAgreeWithStrconv(t *testing.T) {
	const alphabet = "00123456789990123456789..-"
	random, short := rand.New(rand.NewPCG(1, 2)), 0
	for range 200_000 {
		text := make([]byte, random.IntN(19))
		for i := range text {
			text[i] = alphabet[random.IntN(len(alphabet))]
		}
		got, ok := toShortDecimal(text)
		if !ok {
			continue
		}
		short++
		if want, err := strconv.ParseFloat(string(text), 64); err != nil || math.Float64bits(got) != math.Float64bits(want) {
			t.Fatalf("%q is read as %v, not %v (%v)", text, got, want, err)
		}
	}
	if short < 10_000 {
		t.Errorf("only %d texts were short", short)
	}
}
