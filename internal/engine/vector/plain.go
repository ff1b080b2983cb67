package vector

import (
	"encoding/binary"
	"math/bits"
)

var words = binary.LittleEndian

func countPlain(b []byte) (ones int) {
	for ; len(b) >= 8; b = b[8:] {
		ones += bits.OnesCount64(words.Uint64(b))
	}
	for _, x := range b {
		ones += bits.OnesCount8(x)
	}
	return ones
}

func skipPlain(b []byte, filler byte) (at int) {
	for at+8 <= len(b) && words.Uint64(b[at:]) == 0x0101010101010101*uint64(filler) {
		at += 8
	}
	for at < len(b) && b[at] == filler {
		at++
	}
	return at
}

func applyPlain(op Op, dst, a, b []byte) {
	for ; len(dst) >= 8; dst, a, b = dst[8:], a[8:], b[8:] {
		words.PutUint64(dst, op.of(words.Uint64(a), words.Uint64(b)))
	}
	for i := range dst {
		dst[i] = byte(op.of(uint64(a[i]), uint64(b[i])))
	}
}

func (op Op) of(a, b uint64) uint64 {
	switch op {
	case And:
		return a & b
	case Or:
		return a | b
	case Xor:
		return a ^ b
	case AndNot:
		return a &^ b
	default:
		return ^(a | b)
	}
}

func raisePlain(numbers, packed []byte) {
	for ; len(numbers) >= 4; numbers, packed = numbers[4:], packed[3:] {
		numbers[0] = max(numbers[0], packed[0]&63)
		numbers[1] = max(numbers[1], (packed[0]>>6|packed[1]<<2)&63)
		numbers[2] = max(numbers[2], (packed[1]>>4|packed[2]<<4)&63)
		numbers[3] = max(numbers[3], packed[2]>>2)
	}
}

func packPlain(packed, numbers []byte) {
	for ; len(numbers) >= 4; numbers, packed = numbers[4:], packed[3:] {
		packed[0] = numbers[0] | numbers[1]<<6
		packed[1] = numbers[1]>>2 | numbers[2]<<4
		packed[2] = numbers[2]>>4 | numbers[3]<<2
	}
}

func tallyPlain(times *[64]int, numbers []byte) {
	for _, n := range numbers {
		times[n]++
	}
}
