package archive

import (
	"cmp"
	"slices"
	"time"

	"github.com/slotkv/slotkv/internal/cluster/topology"
	"github.com/slotkv/slotkv/pkg/replication"
	"github.com/slotkv/slotkv/pkg/slots"
)

// slack is how long after its last commit a chain still counts. The last commit of a shard that is removed comes a
// little before its successor's claim. A restore promises the writes of a second before its moment, so this costs none.
const slack = 900 * time.Millisecond

// End stands for the moment at which each shard's archive ends.
var End = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// A Part is the data of some slots at a moment: a chain replayed up to that, and no further than an offset.
type Part struct {
	Chain *Chain
	Slots slots.Set
	Limit replication.Offset
	// AsOf is the moment, or an earlier time at which the chain or its claim has ended.
	AsOf time.Time
}

// A tenure is one claim of a chain.
type tenure struct {
	chain *Chain
	*Claim
	next *Claim // nil for the last
}

// tenures returns them all, those that prevail first.
func (c *Catalog) tenures() (all []tenure) {
	for _, chain := range c.Chains {
		for i := range chain.Claims {
			t := tenure{chain: chain, Claim: &chain.Claims[i]}
			if i+1 < len(chain.Claims) {
				t.next = &chain.Claims[i+1]
			}
			all = append(all, t)
		}
	}
	slices.Reverse(all)
	slices.SortStableFunc(all, func(a, b tenure) int { return cmp.Compare(b.Version, a.Version) })
	return all
}

// At returns the parts that make up some slots at a moment, and those of the slots that the archive does not have for it.
// At End, a slot comes from the last chain that has a snapshot for it.
func (c *Catalog) At(moment time.Time, wanted slots.Set) (parts []Part, missing slots.Set) {
	return c.at(c.tenures(), moment, wanted)
}

func (c *Catalog) at(tenures []tenure, moment time.Time, left slots.Set) (parts []Part, missing slots.Set) {
	for _, t := range tenures {
		if left == (slots.Set{}) {
			break
		}
		if t.Time.After(moment) {
			continue
		}
		part := Part{Chain: t.chain, Slots: t.Slots.Intersect(left), Limit: t.chain.End, AsOf: earlier(moment, t.chain.Until)}
		if t.next != nil {
			part.Limit = t.next.Offset
			part.AsOf = earlier(moment, t.next.Time)
		}
		based := len(t.chain.basesFor(moment, part.Limit)) > 0
		if part.Slots == (slots.Set{}) || !based && moment.Equal(End) {
			continue
		}
		left = left.Without(part.Slots)
		unsure := part.Slots
		if based {
			unsure = unsure.Intersect(c.unsure(t, moment))
		}
		missing = missing.Union(unsure)
		if part.Slots = part.Slots.Without(unsure); part.Slots != (slots.Set{}) {
			parts = append(parts, part)
		}
	}
	return parts, missing.Union(left)
}

// unsure returns the slots of a claim that may have had writes, by a moment, that its chain lacks. No later claim to
// them is known by then.
func (c *Catalog) unsure(t tenure, moment time.Time) slots.Set {
	ended := t.next != nil && !t.next.Time.After(moment)
	switch {
	case moment.Equal(End):
		return slots.Set{}
	case !ended && !t.chain.covers(moment):
		return t.Slots
	}
	// The slots that were leaving may be the target's by now. They have had no write there if its log is known,
	// and has yet to speak of a map in which they are gone from here.
	unwritten := slices.ContainsFunc(c.Chains, func(target *Chain) bool {
		return target.Shard == t.To && target.covers(moment) && (!ended || target.versionAt(moment) < t.next.Version)
	})
	switch {
	case ended && unwritten:
		return t.Slots.Without(t.Leaving)
	case ended:
		return t.Slots
	case unwritten:
		return slots.Set{}
	}
	return t.Leaving
}

func (c *Chain) covers(moment time.Time) bool {
	from, ok := c.from()
	return ok && !from.After(moment) && !moment.After(c.Until.Add(slack))
}

func (c *Chain) versionAt(moment time.Time) (version uint64) {
	for i := range c.Claims {
		if !c.Claims[i].Time.After(moment) {
			version = c.Claims[i].Version
		}
	}
	return version
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// A Span is a time in which any moment can be restored, or in which none can.
type Span struct {
	From, To time.Time
	// Missing are the slots that are lacking at some moment of a gap, and Cause is why, if a chain says so.
	Missing slots.Set
	Cause   string
}

// Gap reports whether the span is one.
func (s *Span) Gap() bool { return s.Missing != (slots.Set{}) }

// Spans returns the times for which the archive has some slots, and the gaps between them, in order.
func (c *Catalog) Spans(wanted slots.Set) (spans []Span) {
	// Coverage changes only at these moments.
	var moments []time.Time
	for _, chain := range c.Chains {
		if from, ok := chain.from(); ok {
			moments = append(moments, from, chain.Until.Add(slack+time.Millisecond))
		}
		for i := range chain.Claims {
			moments = append(moments, chain.Claims[i].Time)
		}
	}
	slices.SortFunc(moments, time.Time.Compare)
	tenures := c.tenures()
	for _, moment := range moments {
		_, missing := c.at(tenures, moment, wanted)
		span, last := Span{From: moment, To: moment, Missing: missing}, len(spans)-1
		switch {
		case last < 0 && span.Gap():
		case last >= 0 && span.Gap() == spans[last].Gap():
			spans[last].Missing = spans[last].Missing.Union(missing)
		default:
			if span.Gap() { // The slack is not advertised.
				span.From = moment.Add(-min(slack+time.Millisecond, moment.Sub(spans[last].From)))
			}
			if last >= 0 {
				spans[last].To = span.From
			}
			spans = append(spans, span)
		}
	}
	if n := len(spans); n > 0 && spans[n-1].Gap() { // That is the future.
		spans = spans[:n-1]
	}
	for i := range spans {
		spans[i].Cause = c.causeOf(&spans[i])
	}
	return spans
}

func (c *Catalog) causeOf(s *Span) string {
	for _, chain := range c.Chains {
		if from, ok := chain.from(); s.Gap() && ok && chain.Cause != "" && from.After(s.From) && !from.After(s.To) {
			return chain.Cause
		}
	}
	return ""
}

// Before returns the catalog without the chains that began with one of these losses, or after it in the same shard.
func (c *Catalog) Before(losses []topology.Loss) *Catalog {
	rest, lost := &Catalog{Cluster: c.Cluster}, map[topology.ShardID]bool{}
	for _, chain := range c.Chains {
		if slices.ContainsFunc(losses, func(l topology.Loss) bool { return l.Shard == chain.Shard && l.Version == chain.Loss }) {
			lost[chain.Shard] = true
		}
		if !lost[chain.Shard] {
			rest.Chains = append(rest.Chains, chain)
		}
	}
	return rest
}
