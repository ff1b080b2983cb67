package rdb

import (
	"encoding/binary"
	"hash/crc64"
	"io"
)

// jones is the table of the CRC-64 that Redis uses.
var jones = crc64.MakeTable(0x95AC9329AC4BC9B5)

// checksum extends crc over p. It is fastest on blocks of 64 KB or more.
func checksum(crc uint64, p []byte) uint64 {
	return ^crc64.Update(^crc, jones, p) // Go inverts the value before and after; Redis does not.
}

// A Sealer passes an Encoder's bytes on, and ends them with their checksum.
type Sealer struct {
	w   io.Writer
	crc uint64
}

// NewSealer returns a Sealer that writes to w.
func NewSealer(w io.Writer) *Sealer { return &Sealer{w: w} }

// Write passes p on.
func (s *Sealer) Write(p []byte) (int, error) {
	n, err := s.w.Write(p)
	s.crc = checksum(s.crc, p[:n])
	return n, err
}

// Close appends the checksum. It leaves the underlying writer open.
func (s *Sealer) Close() error {
	_, err := s.w.Write(binary.LittleEndian.AppendUint64(nil, s.crc))
	return err
}
