package archive

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/replication"
)

const readSize = 256 << 10

// A stream takes apart what a primary sends: its log, and the commits between the records.
type stream struct {
	in     io.Reader
	parser resp.Parser

	buf    []byte // the log from start, committed or not, and then input that has not been parsed
	logged int    // how much of it is log
	start  replication.Offset
	claims []Claim // that have not been taken
}

func (s *stream) end() replication.Offset { return s.start + replication.Offset(s.logged) }

// next reads up to the next commit.
func (s *stream) next() (commit topology.Commit, err error) {
	s.parser.MaxBulk = maxSegment // proto-max-bulk-len may have been raised
	var room [][]byte             // not kept in the stream, where old arguments would hold on to the buffers that it has let go of
	for {
		args, size, err := s.parser.Next(s.buf[s.logged:], room[:0])
		if err == nil && size == 0 {
			err = s.fill()
		}
		if err != nil {
			return commit, err
		}
		room = args
		if len(args) == 2 && size > 0 && engine.Is(args[0], topology.MsgCommit) {
			commit, err = s.commit(args[1])
			s.buf = slices.Delete(s.buf, s.logged, s.logged+size)
			return commit, err
		}
		if mark, is := engine.ParseMark(args); is && size > 0 && len(mark.Note) > 0 {
			claim := Claim{Offset: s.end(), Time: mark.Before.UTC()}
			if err := json.Unmarshal(mark.Note, &claim.Claim); err != nil {
				return commit, fmt.Errorf("the log has a claim that cannot be read: %w", err)
			}
			s.claims = append(s.claims, claim)
		}
		s.logged += size
	}
}

func (s *stream) fill() error {
	if len(s.buf) > maxSegment {
		return errors.New("too much of the log has come without a commit")
	}
	s.buf = slices.Grow(s.buf, readSize)
	n, err := s.in.Read(s.buf[len(s.buf):][:readSize])
	s.buf = s.buf[:len(s.buf)+n]
	if n > 0 {
		return nil
	}
	return err
}

func (s *stream) commit(text []byte) (commit topology.Commit, err error) {
	if err := json.Unmarshal(text, &commit); err != nil || commit.Offset < s.start || commit.Offset > s.end() {
		return commit, fmt.Errorf("the primary has sent a commit that does not fit its log: %.200q", text)
	}
	commit.Time = commit.Time.UTC()
	if commit.Claim != nil { // Its time must not be before that of any earlier mark.
		claim := Claim{Claim: *commit.Claim, Offset: commit.Offset, Time: commit.Time.Add(engine.MarkEvery)}
		s.claims = slices.Insert(s.claims, s.claimsBefore(commit.Offset), claim)
	}
	return commit, nil
}

func (s *stream) claimsBefore(offset replication.Offset) (n int) {
	for n < len(s.claims) && s.claims[n].Offset < offset {
		n++
	}
	return n
}

// take passes the log up to a commit to use, and returns the claims that the commit covers.
func (s *stream) take(upTo replication.Offset, use func(log []byte)) (claims []Claim) {
	size := int(upTo - s.start)
	use(s.buf[:size])
	s.buf = append(recycle(s.buf), s.buf[size:]...)
	s.logged -= size
	s.start = upTo
	n := s.claimsBefore(upTo + 1)
	claims, s.claims = slices.Clone(s.claims[:n]), slices.Delete(s.claims, 0, n)
	return claims
}

// recycle empties a buffer, or lets go of one that a burst or a large value has left far larger than its contents.
func recycle(buf []byte) []byte {
	if cap(buf) > 4*max(len(buf), segmentSize) {
		return nil
	}
	return buf[:0]
}
