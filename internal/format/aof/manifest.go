package aof

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// The kinds of file, as a manifest spells them.
const (
	baseKind        = "b"
	incrementalKind = "i"
	obsoleteKind    = "h"
)

const (
	// manifestPrefix starts the comment that holds the checksum of the lines after it.
	manifestPrefix = "# slotkv crc="

	// maxSequence leaves room to count on. A manifest with a higher number is refused.
	maxSequence = math.MaxInt64 / 2
)

// A part is one file of the AOF.
type part struct {
	name     string
	sequence int64
	kind     string
}

// A manifest lists the parts in the order of loading: the base, if any, comes first. One of ours with
// no parts says that there is no complete AOF, and that the files beside it are leftovers.
type manifest []part

// next names the file of a kind that follows those in m.
func (m manifest) next(prefix, kind string) part {
	p := part{sequence: 1, kind: kind}
	for _, other := range m {
		if other.kind == kind {
			p.sequence = other.sequence + 1
		}
	}
	suffix := map[string]string{baseKind: "base.rdb", incrementalKind: "incr.aof"}[kind]
	for ; ; p.sequence++ {
		p.name = fmt.Sprintf("%s.%d.%s", prefix, p.sequence, suffix)
		if !m.has(p.name) {
			return p
		}
	}
}

func (m manifest) has(name string) bool {
	return slices.ContainsFunc(m, func(p part) bool { return p.name == name })
}

func (m manifest) encode() []byte {
	var lines []byte
	for _, p := range m {
		lines = fmt.Appendf(lines, "file %s seq %d type %s\n", resp.QuoteWord(p.name), p.sequence, p.kind)
	}
	return slices.Concat(appendChecksum([]byte(manifestPrefix), lines), []byte("\n"), lines)
}

func parseManifest(text []byte) (m manifest, err error) {
	rest, ours := bytes.CutPrefix(text, []byte(manifestPrefix))
	if crc, lines, _ := bytes.Cut(rest, []byte("\n")); ours && !hasChecksum(lines, crc) {
		return nil, errChecksum
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if line[0] == '#' {
			continue
		}
		p, ok := parsePart(line)
		switch {
		case !ok:
			return nil, fmt.Errorf("line %d is damaged: %.100q", number, line)
		case p.kind == obsoleteKind:
		case p.kind == baseKind && (len(m) == 0 || m[0].kind != baseKind):
			m = slices.Insert(m, 0, p)
		case p.kind == incrementalKind && (len(m) == 0 || m[len(m)-1].kind == baseKind || m[len(m)-1].sequence < p.sequence):
			m = append(m, p)
		default:
			return nil, fmt.Errorf("line %d is out of place: %.100q", number, line)
		}
	}
	if len(m) == 0 && !ours {
		return nil, errors.New("it lists no files")
	}
	return m, nil
}

// parsePart reads pairs of words, and passes over those that it does not know.
func parsePart(line []byte) (p part, ok bool) {
	words, ok := resp.SplitWords(bytes.TrimSpace(line), nil)
	if !ok || len(words)%2 != 0 {
		return p, false
	}
	for pair := range slices.Chunk(words, 2) {
		switch string(pair[0]) {
		case "file":
			p.name = string(pair[1])
		case "seq":
			p.sequence, _ = resp.ParseInt(pair[1])
		case "type":
			p.kind = string(pair[1])
		}
	}
	return p, filepath.IsLocal(p.name) && filepath.Base(p.name) == p.name && p.sequence > 0 && p.sequence <= maxSequence
}
