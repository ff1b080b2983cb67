package rdb

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// PartCommand carries a small value, or a part of a big one, much as the file has it, so that it can be built in bulk.
// Load emits it. It is never logged, and so is no stored format.
//
//	PartCommand key head body
//	head = type:uint8 first:uint8 total:uint32 deadline:int64 [rawID]
//
// The body of a List, Set, Hash, ZSet or valkeyTimedHash is its items with no compression. That of a packed type is
// the packed string, and that of a Stream is a listpack, which counts from the rawID, or nothing.
const PartCommand = "slotkv.part"

const (
	partHead = 14

	// maxPacked bounds a packed body. A larger one is taken apart beforehand.
	maxPacked = 1 << 20
)

// TimedHash is the Type of a Part of a hash whose fields have deadlines.
const TimedHash = valkeyTimedHash

// A shape is an item of a collection: one or two strings, and perhaps a number of 8 bytes.
type shape struct{ strings, number int }

var shapes = [...]shape{List: {1, 0}, Set: {1, 0}, Hash: {2, 0}, ZSet: {1, 8}, TimedHash: {2, 8}}

// A Part is what a PartCommand holds. It borrows the body, and its slices are reused by the next Parse.
type Part struct {
	Type     Type // String, List, Set, Hash, TimedHash, ZSet or Stream
	First    bool
	Total    int // the items of the whole value, if the file is to be believed
	Deadline int64

	Strings   [][]byte // a string; elements or members; or each field and its value
	Intset    Intset   // a Set's members, in place of Strings
	Deadlines []int64  // of fields
	Scores    []float64
	Block     Block

	cursor cursor
	digits []byte // of the elements that are stored as integers
}

var errDamagedPart = errors.New("its value is damaged")

// Parse checks all that it reads.
func (p *Part) Parse(head, body []byte) error {
	p.Strings, p.Deadlines, p.Scores, p.digits = p.Strings[:0], p.Deadlines[:0], p.Scores[:0], p.digits[:0]
	p.Intset = Intset{}
	if len(head) < partHead {
		return errDamagedPart
	}
	p.Type = Type(head[0])
	p.First = head[1] != 0
	p.Total = int(binary.LittleEndian.Uint32(head[2:]))
	p.Deadline = int64(binary.LittleEndian.Uint64(head[6:]))
	if p.Deadline < NoDeadline || !p.parseBody(head[partHead:], body) {
		return errDamagedPart
	}
	return nil
}

// Release lets go of the body, and of the room that an unusual part has needed.
func (p *Part) Release() {
	if max(cap(p.Strings), cap(p.Deadlines)) > batchSize {
		*p = Part{}
	}
	clear(p.Strings)
	p.Block.Body, p.Intset.Members, p.cursor.rest = nil, nil, nil
}

func (p *Part) parseBody(rawID, body []byte) (sound bool) {
	switch p.Type {
	case String:
		p.Strings = append(p.Strings, body)
		return true
	case List, Set, Hash, ZSet, TimedHash:
		return p.items(shapes[p.Type], body)
	case Stream:
		return len(body) == 0 || p.Block.parse(rawID, body)
	case setIntset:
		p.Intset, sound = parseIntset(body)
		p.Type, p.Total = Set, p.Intset.Len
		return sound && len(body) <= maxPacked
	case setListpack:
		return p.listpack(Set, 1, body)
	case listListpacks:
		return p.listpack(List, 1, body)
	case hashListpack:
		return p.listpack(Hash, 2, body)
	case zsetListpack:
		return p.listpack(ZSet, 2, body) && p.takeScores()
	}
	return false
}

// plainString returns where the string at an offset starts and ends, if it has one of the two short lengths.
// Otherwise, and if it is cut short, end is beyond b.
func plainString(b []byte, at int) (start, end int) {
	switch {
	case at < len(b) && b[at] < length14:
		return at + 1, at + 1 + int(b[at])
	case at+1 < len(b) && b[at] < length32:
		return at + 2, at + 2 + int(b[at]-length14)<<8 + int(b[at+1])
	}
	return 0, len(b) + 1
}

func (p *Part) items(s shape, body []byte) bool {
	for at := 0; at < len(body); {
		for range s.strings {
			start, end := plainString(body, at)
			if end > len(body) {
				long := source{window: body, at: at, limit: maxString}
				size := len(long.take(long.stringSize(long.byte())))
				if long.err != nil {
					return false
				}
				start, end = long.at-size, long.at
			}
			p.Strings = append(p.Strings, body[start:end:end])
			at = end
		}
		if s.number > 0 && !p.number(body[at:]) {
			return false
		}
		at += s.number
	}
	return true
}

// number takes the score or the deadline that ends an item.
func (p *Part) number(b []byte) bool {
	if len(b) < 8 {
		return false
	}
	word := binary.LittleEndian.Uint64(b)
	if p.Type == TimedHash {
		p.Deadlines = append(p.Deadlines, int64(word))
		return int64(word) >= NoDeadline
	}
	score := math.Float64frombits(word)
	p.Scores = append(p.Scores, score)
	return !math.IsNaN(score)
}

// listpack reads one with so many elements to an item.
func (p *Part) listpack(t Type, perItem int, body []byte) bool {
	if len(body) > maxPacked {
		return false
	}
	c := &p.cursor
	*c = cursor{rest: body}
	c.size()
	announced := c.uint(2)
	strings, rest := p.Strings, c.rest
	for len(rest) > 1 {
		if size := int(rest[0]) - ListpackText6; uint(size) < 1<<6 && size+1 < len(rest) && int(rest[size+1]) == size+1 {
			strings = append(strings, rest[1:1+size:1+size])
			rest = rest[size+2:]
			continue
		}
		c.rest = rest
		element := c.listpackEntry()
		if spelt := len(element) > 0 && &element[0] == &c.digits[0]; spelt {
			p.digits = append(p.digits, element...)
			strings = append(strings, p.digits[len(p.digits)-len(element):])
		} else {
			strings = append(strings, element)
		}
		rest = c.rest
	}
	c.rest = rest
	c.end(announced, uint64(len(strings)))
	p.Type, p.Strings, p.Total = t, strings, len(strings)/perItem
	return !c.damaged && len(strings)%perItem == 0
}

// takeScores moves every second string to Scores.
func (p *Part) takeScores() bool {
	for i := range p.Total {
		score := parseScore(p.Strings[2*i+1])
		if math.IsNaN(score) {
			return false
		}
		p.Strings[i] = p.Strings[2*i]
		p.Scores = append(p.Scores, score)
	}
	clear(p.Strings[p.Total:])
	p.Strings = p.Strings[:p.Total]
	return true
}

// parseScore returns NaN for anything but a number.
func parseScore(text []byte) float64 {
	if n, ok := resp.ParseInt(text); ok {
		return float64(n)
	}
	score, err := strconv.ParseFloat(string(text), 64)
	if err != nil {
		return math.NaN()
	}
	return score
}
