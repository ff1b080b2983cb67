package vector

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// A yard is memory between two pages that may not be touched.
type yard []byte

const yardSize = 2*piece + 64<<10 // whole pages, of any size

func newYard(t *testing.T) yard {
	page := os.Getpagesize()
	mem, err := unix.Mmap(-1, 0, yardSize+2*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(mem) })
	if err := unix.Mprotect(mem[page:page+yardSize], unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return mem[page : page+yardSize]
}

// A trial hands out slices of random bytes, and then checks that their surroundings are as they were.
type trial struct {
	*testing.T
	source *rand.ChaCha8
	random *rand.Rand
	yards  []yard
	gap    int // before each slice; -1 puts it at the end of its yard
	fences [][]byte
}

const fence = 0xA5

func (t *trial) slice(size int) []byte {
	y := t.yards[len(t.fences)/2]
	at := len(y) - size
	if t.gap >= 0 {
		at = t.gap * (len(t.fences) + 1) % block
	}
	for _, side := range [][]byte{y[max(0, at-block):at], y[at+size : min(len(y), at+size+block)]} {
		copy(side, bytes.Repeat([]byte{fence}, block))
		t.fences = append(t.fences, side)
	}
	_, _ = t.source.Read(y[at : at+size])
	return y[at : at+size : at+size]
}

// numbers returns a slice of numbers below 64: all the same, small, or any.
func (t *trial) numbers(size int) []byte {
	numbers := t.slice(size)
	mask, base := []byte{0, 7, 63}[t.random.IntN(3)], byte(t.random.IntN(64))
	for i := range numbers {
		numbers[i] = numbers[i]&mask ^ base
	}
	return numbers
}

// agree asks whether each instruction set agrees with plain Go: for every length up to some blocks and
// around each limit, at every alignment, and against either end of the memory.
func agree(t *testing.T, agrees func(t *trial, size int) bool) {
	source := rand.NewChaCha8([32]byte{})
	yards := []yard{newYard(t), newYard(t), newYard(t)}
	eachSet(func(set instructionSet) {
		try := func(size, gap int) {
			trial := &trial{T: t, source: source, random: rand.New(source), yards: yards, gap: gap}
			if !agrees(trial, size) {
				t.Fatalf("%s is wrong for %d bytes after a gap of %d", set, size, gap)
			}
			for _, side := range trial.fences {
				if bytes.Count(side, []byte{fence}) != len(side) {
					t.Fatalf("%s wrote outside %d bytes after a gap of %d", set, size, gap)
				}
			}
		}
		for size := range 4 * block {
			for gap := -1; gap < block; gap++ {
				try(size, gap)
			}
		}
		for _, limit := range []int{63 * block, 64 * block, 256 * block, piece, 2 * piece} {
			for _, size := range []int{limit - 1, limit, limit + block + 4} {
				try(size, -1)
				try(size, 0)
			}
		}
	})
}

func eachSet(run func(instructionSet)) {
	defer func(best instructionSet) { chosen = best }(chosen)
	for _, chosen = range available() {
		run(chosen)
	}
}

func TestCount(t *testing.T) {
	agree(t, func(t *trial, size int) bool {
		b, full := t.slice(size), t.slice(size)
		copy(full, bytes.Repeat([]byte{0xff}, size))
		return Count(b) == countPlain(b) && Count(full) == 8*size
	})
}

func TestSkip(t *testing.T) {
	agree(t, func(t *trial, size int) bool {
		b, filler, other := t.slice(size), []byte{0, 0xff, fence}[t.random.IntN(3)], t.random.IntN(size+1)
		copy(b, bytes.Repeat([]byte{filler}, size))
		all := Skip(b, filler)
		if other < size {
			b[other] ^= 1 << t.random.IntN(8)
		}
		return all == size && Skip(b, filler) == other
	})
}

func TestApply(t *testing.T) {
	for op, want := range map[Op]byte{And: 0x88, Or: 0xee, Xor: 0x66, AndNot: 0x44, Nor: 0x11} {
		if got := byte(op.of(0xcc, 0xaa)); got != want {
			t.Errorf("operation %d has the table %#x", op, got)
		}
		agree(t, func(t *trial, size int) bool {
			slices, want := [][]byte{t.slice(size), t.slice(size), t.slice(size)}, make([]byte, size)
			applyPlain(op, want, slices[0], slices[1])
			dst := slices[t.random.IntN(3)]
			op.Apply(dst, slices[0], slices[1])
			return bytes.Equal(dst, want)
		})
	}
}

func TestRaiseToPacked(t *testing.T) {
	agree(t, func(t *trial, size int) bool {
		numbers, packed := t.numbers(size&^3), t.slice(packedSize(size))
		want := bytes.Clone(numbers)
		raisePlain(want, packed)
		RaiseToPacked(numbers, packed)
		return bytes.Equal(numbers, want)
	})
}

func TestPack(t *testing.T) {
	agree(t, func(t *trial, size int) bool {
		numbers, packed, back := t.numbers(size&^3), t.slice(packedSize(size)), make([]byte, size&^3)
		Pack(packed, numbers)
		raisePlain(back, packed)
		return bytes.Equal(back, numbers)
	})
}

func TestTally(t *testing.T) {
	agree(t, func(t *trial, size int) bool {
		var want [64]int
		numbers := t.numbers(size)
		tallyPlain(&want, numbers)
		return Tally(numbers) == want
	})
}

// sumRunsByBytes reads one run after another, and so does not count on a byte's neighbours.
func sumRunsByBytes(b []byte, limit int) (taken, sum int) {
	total, tagsInARow, second := 0, 0, false
	for i, x := range b {
		tagsInARow++
		if x>>6 != 1 {
			tagsInARow = 0
		}
		switch {
		case second:
			total += int(x) + 1
		case x>>6 == 1:
			total += int(x&63) << 8
		case x>>6 == 0:
			total += int(x) + 1
		default:
			total += int(x&3) + 1
		}
		second = !second && x>>6 == 1
		if tagsInARow == 3 || total > limit {
			break
		}
		if i%8 == 7 {
			taken, sum = i+1, total
		}
	}
	return taken, sum
}

func TestSumRuns(t *testing.T) {
	agree(t, func(t *trial, size int) bool {
		b, sound := t.slice(size), t.random.IntN(4) > 0
		for i := 2; i < size && sound; i++ {
			if b[i]>>6 == 1 && b[i-1]>>6 == 1 && b[i-2]>>6 == 1 {
				b[i] ^= 0x80
			}
		}
		_, exact := sumRunsByBytes(b[:t.random.IntN(size+1)], math.MaxInt)
		limit := []int{math.MaxInt, exact, exact - 1}[t.random.IntN(3)]
		taken, sum := SumRuns(b, limit)
		wantTaken, wantSum := sumRunsByBytes(b, limit)
		return taken == wantTaken && sum == wantSum
	})
}

func BenchmarkKernels(b *testing.B) {
	const size = 16 << 10
	x, y, zeros, ranks := make([]byte, size), make([]byte, size), make([]byte, size), make([]byte, size)
	for i := range ranks {
		ranks[i] = byte(2 * rand.ExpFloat64())
	}
	for name, kernel := range map[string]func(){
		"Count": func() { Count(x) }, "Skip": func() { Skip(zeros, 0) }, "Apply": func() { Or.Apply(x, x, y) },
		"RaiseToPacked": func() { RaiseToPacked(x, y) }, "Pack": func() { Pack(y, ranks) }, "Tally": func() { Tally(ranks) },
		"SumRuns": func() { SumRuns(ranks, math.MaxInt) },
	} {
		eachSet(func(set instructionSet) {
			b.Run(name+"/"+string(set), func(b *testing.B) {
				b.SetBytes(size)
				for b.Loop() {
					kernel()
				}
			})
		})
	}
}
