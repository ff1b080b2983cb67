package rdb

import (
	"io"
	"slices"
)

const (
	auxLabel = "slotkv-backup"

	checksumSize = 8
)

// A Labeller passes a whole file on, with a label added to its header and a checksum to match.
type Labeller struct {
	out   *Sealer
	label []byte // until it is written
	held  []byte // what may yet turn out to be the old checksum
}

// NewLabeller returns a Labeller that writes to w. ReadHeader returns the label.
func NewLabeller(w io.Writer, label string) *Labeller {
	var e Encoder
	e.Aux(auxLabel, label)
	return &Labeller{out: NewSealer(w), label: e.Buf}
}

// Write takes the next bytes of the file.
func (l *Labeller) Write(p []byte) (int, error) {
	l.held = append(l.held, p...)
	if l.label != nil {
		if len(l.held) < len(magic) {
			return len(p), nil
		}
		l.held = slices.Insert(l.held, len(magic), l.label...)
		l.label = nil
	}
	ready := max(len(l.held)-checksumSize, 0)
	_, err := l.out.Write(l.held[:ready])
	l.held = slices.Delete(l.held, 0, ready)
	return len(p), err
}

// Close ends the file. It leaves the underlying writer open.
func (l *Labeller) Close() error { return l.out.Close() }
