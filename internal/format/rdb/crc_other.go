//go:build !amd64

package rdb

// checksum extends crc over p.
func checksum(crc uint64, p []byte) uint64 { return checksumByTable(crc, p) }
