// Package vector has the loops over many bytes that bitmaps and HyperLogLogs need, in the widest
// instructions that the processor has: AVX-512 or AVX2 on amd64, and NEON on arm64.
//
// Each function gives whole blocks of 64 bytes to a kernel in assembly, and the rest to its version in
// plain Go, which is also what the tests compare the kernels with. No kernel touches a byte outside its
// slices, and none needs them aligned.
package vector

const (
	block = 64
	// piece is the most that a kernel gets at once. Go cannot interrupt assembly, so a longer stay there
	// would hold up the collector, and with it every other goroutine.
	piece = 256 << 10
)

// An instructionSet is a choice of kernels. Each architecture lists its own in available, the best last.
type instructionSet string

const plain instructionSet = "plain"

var chosen = available()[len(available())-1]

// portion returns how many of n bytes the next call of a kernel takes.
func portion(n int) int {
	if chosen == plain {
		return 0
	}
	return min(n, piece) &^ (block - 1)
}

// Count returns the number of bits that are set.
func Count(b []byte) (ones int) {
	for n := portion(len(b)); n > 0; n = portion(len(b)) {
		ones += countBlocks(b[:n])
		b = b[n:]
	}
	return ones + countPlain(b)
}

// Skip returns how many bytes at the start of b equal filler.
func Skip(b []byte, filler byte) (skipped int) {
	for n := portion(len(b)); n > 0; n = portion(len(b)) {
		equal := skipBlocks(b[:n], filler)
		skipped += equal
		b = b[equal:]
		if equal < n {
			break
		}
	}
	return skipped + skipPlain(b, filler)
}

// An Op makes one bit of two.
type Op uint8

// The operations on a bit a and a bit b.
const (
	And    Op = iota // a & b
	Or               // a | b
	Xor              // a ^ b
	AndNot           // a &^ b
	Nor              // ^(a | b)
)

// Apply fills dst from as many bytes of a and b. Either may start where dst does, but not overlap it otherwise.
func (op Op) Apply(dst, a, b []byte) {
	for n := portion(len(dst)); n > 0; n = portion(len(dst)) {
		applyBlocks(op, dst[:n], a[:n], b[:n])
		dst, a, b = dst[n:], a[n:], b[n:]
	}
	applyPlain(op, dst, a, b)
}

// packedSize returns the bytes that n numbers of six bits take, for a multiple of four.
func packedSize(n int) int { return n / 4 * 3 }

// RaiseToPacked raises each of numbers to its counterpart in packed, if that is higher. There a number
// takes six bits, the lowest first. The length of numbers must be a multiple of four.
func RaiseToPacked(numbers, packed []byte) {
	for n := portion(len(numbers)); n > 0; n = portion(len(numbers)) {
		raiseBlocks(numbers[:n], packed[:packedSize(n)])
		numbers, packed = numbers[n:], packed[packedSize(n):]
	}
	raisePlain(numbers, packed)
}

// Pack writes numbers, which must be below 64, as RaiseToPacked reads them.
func Pack(packed, numbers []byte) {
	for n := portion(len(numbers)); n > 0; n = portion(len(numbers)) {
		packBlocks(packed[:packedSize(n)], numbers[:n])
		numbers, packed = numbers[n:], packed[packedSize(n):]
	}
	packPlain(packed, numbers)
}

// Tally returns how often each number occurs. All must be below 64, and it is fastest if they are small.
func Tally(numbers []byte) (times [64]int) {
	const most = 63 * block // the kernels count in bytes, in as few as 16 lanes
	for n := min(portion(len(numbers)), most); n > 0; n = min(portion(len(numbers)), most) {
		for first, left := 0, n; left > 0 && first < len(times); first += 4 {
			four := tallyBlocks(numbers[:n], byte(first))
			for i := range 4 {
				found := int(uint16(four >> (16 * i)))
				times[first+i] += found
				left -= found
			}
		}
		numbers = numbers[n:]
	}
	tallyPlain(&times, numbers)
	return times
}
