package vector

// runsContext bytes before a byte of a sparse HyperLogLog tell what that byte is.
const runsContext = 2

// SumRuns adds up the lengths of the runs at the start of a sparse HyperLogLog, eight bytes at a time, for
// as long as the sum is at most limit. It returns how many bytes it has taken.
//
//	00llllll            a length less one
//	01llllll llllllll   likewise; if only the first byte is taken, that counts 256 times its l
//	1.....ll            likewise
//
// It also stops before the third byte in a row that starts with 01, which no writer makes. Up to there, such a
// byte is the first of two unless it follows another, and so each byte can be judged without the rest.
func SumRuns(b []byte, limit int) (taken, sum int) {
	taken, sum = sumRunsPlain(b[:min(len(b), 8)], 0, limit)
	if taken == 0 {
		return 0, 0
	}
	if n := portion(len(b) - taken); n > 0 {
		blocks, more := sumRunsBlocks(b[taken-runsContext:taken+n], limit-sum)
		taken += blocks
		sum += more
	}
	taken, more := sumRunsPlain(b, taken, limit-sum)
	return taken, sum + more
}

// sumRunsPlain starts at an offset, and returns that of its end. Its sets of bytes have the lowest bit of each member.
func sumRunsPlain(b []byte, at, limit int) (end, sum int) {
	const each = 0x0101010101010101
	tagsOf := func(word uint64) uint64 { return word >> 6 &^ (word >> 7) & each }
	var last uint64 // the tags of the word before
	if at > 0 {
		last = tagsOf(words.Uint64(b[at-8:]))
	}
	for ; at+8 <= len(b); at += 8 {
		word := words.Uint64(b[at:])
		tags := tagsOf(word)
		after1, after2 := tags<<8|last>>56, tags<<16|last>>48
		firsts, seconds, ranked := tags&^after1, after1&^after2, word>>7&each
		more := sumOfBytes(word & (63*(each-firsts)&^(60*ranked) | 0xff*seconds))
		more += int((each - firsts) * each >> 56)
		more += int(word&(63*firsts)*each>>56) << 8 // at most four, so their sum fits a byte
		if tags&after1&after2 != 0 || sum+more > limit {
			break
		}
		sum += more
		last = tags
	}
	return at, sum
}

func sumOfBytes(word uint64) int {
	const even, eachPair = 0x00ff00ff00ff00ff, 0x0001000100010001
	return int((word&even + word>>8&even) * eachPair >> 48)
}
