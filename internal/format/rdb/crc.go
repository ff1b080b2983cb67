package rdb

import (
	"encoding/binary"
	"hash/crc64"
)

// jones is the polynomial of the CRC-64 that Redis uses, lowest power first.
const jones = 0x95AC9329AC4BC9B5

// crcTables[n] has the checksum of each byte with n zeros after it. Package crc64 keeps such tables only for its own
// polynomials, and would build ours again in each call.
var crcTables = func() (tables [8]crc64.Table) {
	tables[0] = *crc64.MakeTable(jones)
	for n := 1; n < len(tables); n++ {
		for i, crc := range tables[n-1] {
			tables[n][i] = tables[0][byte(crc)] ^ crc>>8
		}
	}
	return tables
}()

// checksumByTable is checksum for any processor.
func checksumByTable(crc uint64, p []byte) uint64 {
	t := &crcTables
	for ; len(p) >= 8; p = p[8:] {
		w := crc ^ binary.LittleEndian.Uint64(p)
		crc = t[7][byte(w)] ^ t[6][byte(w>>8)] ^ t[5][byte(w>>16)] ^ t[4][byte(w>>24)] ^
			t[3][byte(w>>32)] ^ t[2][byte(w>>40)] ^ t[1][byte(w>>48)] ^ t[0][w>>56]
	}
	for _, b := range p {
		crc = t[0][byte(crc)^b] ^ crc>>8
	}
	return crc
}
