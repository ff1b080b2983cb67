package rdb

import "golang.org/x/sys/cpu"

// Multiplying 16 bytes by a power of x, modulo the polynomial, moves them onto later bytes and keeps the checksum.
// So a long input folds into 16 bytes, with two carry-less multiplications for each 16.
const (
	foldLane  = 16
	foldLanes = 4 * foldLane
)

// foldFactors move the two halves of a lane by foldLanes bytes, and then by foldLane. Each power is one short, since
// the multiplication of reversed bits adds one.
var foldFactors = [4]uint64{powerOfX(8*foldLanes + 63), powerOfX(8*foldLanes - 1), powerOfX(8*foldLane + 63), powerOfX(8*foldLane - 1)}

func powerOfX(n int) uint64 {
	power := uint64(1) << 63
	for range n {
		power = power>>1 ^ jones*(power&1)
	}
	return power
}

// fold needs whole lanes, and at least foldLanes bytes.
//
//go:noescape
func fold(crc uint64, p []byte, factors *[4]uint64, folded *[foldLane]byte)

// checksum extends crc over p.
func checksum(crc uint64, p []byte) uint64 {
	if len(p) < foldLanes || !cpu.X86.HasPCLMULQDQ {
		return checksumByTable(crc, p)
	}
	var folded [foldLane]byte
	whole := len(p) &^ (foldLane - 1)
	fold(crc, p[:whole], &foldFactors, &folded)
	return checksumByTable(checksumByTable(0, folded[:]), p[whole:])
}
