package replication

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
)

// An Offset counts the bytes of the log since its history began.
type Offset int64

// An Epoch numbers the primaries of a cluster. A standalone node stays at 0.
type Epoch uint64

// A Position says how much of a shard's past a node holds. The zero Position holds none.
type Position struct {
	Epoch  Epoch  `json:"epoch"`
	Offset Offset `json:"offset"`
}

// Compare orders positions by epoch, then by offset.
func (p Position) Compare(q Position) int {
	return cmp.Or(cmp.Compare(p.Epoch, q.Epoch), cmp.Compare(p.Offset, q.Offset))
}

// A History is the log as one primary wrote it. It continues its predecessor's from Fork on.
type History struct {
	ID        string // the replication id
	Epoch     Epoch
	PrevID    string // empty if there is no predecessor
	PrevEpoch Epoch
	Fork      Offset
}

// NewID returns 40 random hexadecimal digits, the form of Redis's node, run and replication ids.
func NewID() string {
	var id [20]byte
	_, _ = rand.Read(id[:]) // never fails
	return hex.EncodeToString(id[:])
}

// IsID reports whether text has the form that NewID gives.
func IsID(text string) bool {
	id, err := hex.DecodeString(text)
	return err == nil && len(id) == 20
}

// Branch returns the history that a node begins when it becomes primary with its log at end.
func (h History) Branch(epoch Epoch, end Offset) History {
	id, prevEpoch := h.At(end)
	return History{ID: NewID(), Epoch: epoch, PrevID: id, PrevEpoch: prevEpoch, Fork: end}
}

// At returns the id and epoch that a log ending at end may claim. A replica that has adopted its new
// primary's history holds only the previous one until it has caught up with the fork.
func (h History) At(end Offset) (string, Epoch) {
	if end < h.Fork {
		return h.PrevID, h.PrevEpoch
	}
	return h.ID, h.Epoch
}

// Reached returns the position of a log that ends at end, by the epoch of its last record. Unlike a Stamp's,
// it does not rise with a promotion that nothing has been written after.
func (h History) Reached(end Offset) Position {
	_, epoch := h.At(end - 1)
	return Position{Epoch: epoch, Offset: end}
}

// Includes reports whether a log with this id, ending at end, is a prefix of h, supposing h is that long.
func (h History) Includes(id string, end Offset) bool {
	return id != "" && (id == h.ID || id == h.PrevID && end <= h.Fork)
}

// A Stamp says where in which history a stored or sent dataset stands. The zero Stamp says nothing.
type Stamp struct {
	History
	Offset Offset
	DB     int // the database that the log has selected at Offset
}

// Position returns what a node with this dataset holds.
func (s Stamp) Position() Position {
	_, epoch := s.At(s.Offset)
	return Position{Epoch: epoch, Offset: s.Offset}
}

const (
	stampFormat = "id=%s epoch=%d prev=%s prev-epoch=%d fork=%d offset=%d db=%d"
	noID        = "-"
)

// String returns the stamp as one line, the form that files and peers use.
func (s Stamp) String() string {
	return fmt.Sprintf(stampFormat, cmp.Or(s.ID, noID), s.Epoch, cmp.Or(s.PrevID, noID), s.PrevEpoch, s.Fork, s.Offset, s.DB)
}

// maxOffset leaves room to add to an offset from a file or a peer without overflow.
const maxOffset = 1 << 62

// ParseStamp reads what String wrote.
func ParseStamp(text string) (Stamp, error) {
	var s Stamp
	_, err := fmt.Sscanf(text, stampFormat, &s.ID, &s.Epoch, &s.PrevID, &s.PrevEpoch, &s.Fork, &s.Offset, &s.DB)
	valid := err == nil && s.Fork >= 0 && s.Offset >= 0 && s.Offset < maxOffset && s.DB >= 0
	for _, id := range []*string{&s.ID, &s.PrevID} {
		if *id == noID {
			*id = ""
		} else if !IsID(*id) {
			valid = false
		}
	}
	if !valid || s.String() != text {
		return Stamp{}, fmt.Errorf("%.200q is not a position in the log", text)
	}
	return s, nil
}
