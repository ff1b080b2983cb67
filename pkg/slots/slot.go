// Package slots maps keys to Redis Cluster's 16384 hash slots and plans how shards share them.
package slots

import (
	"bytes"

	"github.com/sigurn/crc16"
)

// Count is the number of hash slots.
const Count = 16384

// A Slot is a hash slot, below Count.
type Slot uint16

// Of returns the slot of a key. If the key has a hash tag, a non-empty part between its first "{"
// and the next "}", only the tag counts.
func Of(key []byte) Slot {
	if open := bytes.IndexByte(key, '{'); open >= 0 {
		if size := bytes.IndexByte(key[open+1:], '}'); size > 0 {
			key = key[open+1 : open+1+size]
		}
	}
	return Slot(checksum(key) % Count)
}

// followed[n][b] is the checksum of the byte b followed by n zeros. The checksum is linear, so
// eight look-ups that do not wait for each other replace eight that do.
var followed = func() (tables [8][256]uint16) {
	xmodem := crc16.MakeTable(crc16.CRC16_XMODEM)
	for b := range 256 {
		message := [8]byte{byte(b)}
		for n := range tables {
			tables[n][b] = crc16.Checksum(message[:n+1], xmodem)
		}
	}
	return tables
}()

func checksum(p []byte) (crc uint16) {
	t := &followed
	for ; len(p) >= 8; p = p[8:] {
		crc = t[7][p[0]^byte(crc>>8)] ^ t[6][p[1]^byte(crc)] ^ t[5][p[2]] ^ t[4][p[3]] ^
			t[3][p[4]] ^ t[2][p[5]] ^ t[1][p[6]] ^ t[0][p[7]]
	}
	for _, b := range p {
		crc = crc<<8 ^ t[0][b^byte(crc>>8)]
	}
	return crc
}
