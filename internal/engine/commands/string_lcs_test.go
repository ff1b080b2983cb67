package commands

import (
	"math/rand/v2"
	"testing"
)

func TestLCSChoicesAreThoseOfTheTableOfLengths(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		letters := 1 << random.IntN(9)
		text := func() []byte {
			text := make([]byte, random.IntN(1<<random.IntN(10)))
			for i := range text {
				text[i] = byte(random.IntN(letters))
			}
			return text
		}
		a, b := text(), text()
		skipA, above := lcsChoices(a, b), make([]int, len(b)+1)
		for i := range a {
			row := make([]int, len(b)+1)
			for j := range b {
				if a[i] == b[j] {
					row[j+1] = above[j] + 1
					continue
				}
				row[j+1] = max(above[j+1], row[j])
				if cell := i*len(b) + j; skipA[cell/64]>>(cell%64)&1 == 1 != (above[j+1] > row[j]) {
					t.Fatalf("%q and %q: a wrong choice at %d, %d", a, b, i, j)
				}
			}
			above = row
		}
	}
}
