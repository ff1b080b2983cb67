package rdb

import (
	"encoding/binary"
	"io"
)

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
