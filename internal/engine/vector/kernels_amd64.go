package vector

import "golang.org/x/sys/cpu"

const (
	avx2   instructionSet = "AVX2"
	avx512 instructionSet = "AVX-512"
)

// available asks for VBMI and VPOPCNTDQ, and so leaves out the first processors with AVX-512, which
// slow down when they use it.
func available() []instructionSet {
	switch x := &cpu.X86; {
	case !x.HasAVX2:
		return []instructionSet{plain}
	case x.HasAVX512F && x.HasAVX512BW && x.HasAVX512VBMI && x.HasAVX512VPOPCNTDQ:
		return []instructionSet{plain, avx2, avx512}
	}
	return []instructionSet{plain, avx2}
}

// The functions that may get piece after piece are not inlined, since Go can interrupt them at their entry.

//go:noinline
func countBlocks(b []byte) int {
	if chosen == avx512 {
		return countAVX512(b)
	}
	return countAVX2(b)
}

//go:noinline
func skipBlocks(b []byte, filler byte) int {
	if chosen == avx512 {
		return skipAVX512(b, filler)
	}
	return skipAVX2(b, filler)
}

//go:noinline
func applyBlocks(op Op, dst, a, b []byte) {
	if chosen == avx512 {
		applyAVX512(op, dst, a, b)
	} else {
		applyAVX2(op, dst, a, b)
	}
}

func raiseBlocks(numbers, packed []byte) {
	if chosen == avx512 {
		raiseAVX512(numbers, packed)
	} else {
		raiseAVX2(numbers, packed)
	}
}

func packBlocks(packed, numbers []byte) { packAVX2(packed, numbers) }

func tallyBlocks(numbers []byte, first byte) uint64 {
	if chosen == avx512 {
		return tallyAVX512(numbers, first)
	}
	return tallyAVX2(numbers, first)
}

func sumRunsBlocks(b []byte, limit int) (taken, sum int) { return sumRunsAVX2(b, limit) }

//go:noescape
func countAVX2(b []byte) int

//go:noescape
func countAVX512(b []byte) int

//go:noescape
func skipAVX2(b []byte, filler byte) int

//go:noescape
func skipAVX512(b []byte, filler byte) int

//go:noescape
func applyAVX2(op Op, dst, a, b []byte)

//go:noescape
func applyAVX512(op Op, dst, a, b []byte)

//go:noescape
func raiseAVX2(numbers, packed []byte)

//go:noescape
func raiseAVX512(numbers, packed []byte)

//go:noescape
func packAVX2(packed, numbers []byte)

//go:noescape
func tallyAVX2(numbers []byte, first byte) uint64

//go:noescape
func tallyAVX512(numbers []byte, first byte) uint64

//go:noescape
func sumRunsAVX2(b []byte, limit int) (taken, sum int)
