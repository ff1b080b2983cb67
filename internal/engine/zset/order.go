package zset

import (
	"bytes"
	"cmp"
)

// An Item is a member with its score, which is never NaN.
type Item struct {
	Member []byte
	Score  float64
}

// Compare orders items as a sorted set does: by score, and then by member.
func Compare(a, b Item) int {
	if a.Score != b.Score {
		return cmp.Compare(a.Score, b.Score)
	}
	return bytes.Compare(a.Member, b.Member)
}

// A Bound divides a sorted set into the items below it and the rest.
type Bound struct {
	Item
	byScore, byMember bool
	after             bool // what equals the bound is below it
}

// ScoreBound returns the bound just before the items with a score, or just after them.
func ScoreBound(score float64, after bool) Bound {
	return Bound{Item: Item{Score: score}, byScore: true, after: after}
}

// MemberBound returns the bound just before a member, or just after it. It suits a set whose scores are
// all equal. In another it falls at some rank, which need not be the same in a copy of the set.
func MemberBound(member []byte, after bool) Bound {
	return Bound{Item: Item{Member: member}, byMember: true, after: after}
}

func boundAfter(item Item) Bound {
	return Bound{Item: item, byScore: true, byMember: true, after: true}
}

// settles reports whether a score alone tells on which side of the bound an item lies.
func (b *Bound) settles(score float64) bool { return b.byScore && score != b.Score }

// aboveMember reports whether an item is below the bound, if its score does not settle that.
func (b *Bound) aboveMember(member []byte) bool {
	if b.byMember {
		if order := bytes.Compare(member, b.Member); order != 0 {
			return order < 0
		}
	}
	return b.after
}
