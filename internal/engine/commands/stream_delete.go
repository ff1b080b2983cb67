package commands

import (
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/stream"
)

// A referencePolicy says what deleting an entry means for the groups that still need it. Valkey has none
// of them, so what they do is logged as XACK, XDEL and XTRIM.
type referencePolicy uint8

const (
	noPolicy       referencePolicy = iota // which acts as keepReferences
	keepReferences                        // the entry stays pending
	dropReferences                        // it is acknowledged in every group
	onlyAcked                             // it is not deleted
)

const policySyntax = "[KEEPREF | DELREF | ACKED]"

func policyOf(word []byte) referencePolicy {
	switch {
	case engine.Is(word, "keepref"):
		return keepReferences
	case engine.Is(word, "delref"):
		return dropReferences
	case engine.Is(word, "acked"):
		return onlyAcked
	}
	return noPolicy
}

// What XDELEX and XACKDEL answer for an ID.
const (
	entryMissing = -1
	entryDeleted = 1
	entryNeeded  = 2
)

// parseIDList reads the "numids id [id ...]" after IDS, and returns the arguments that follow.
func parseIDList(args [][]byte) (ids []stream.ID, rest [][]byte, err error) {
	n, err := parseAtLeast(args[0], 1, "ERR Number of IDs must be a positive integer")
	if err != nil {
		return nil, nil, err
	}
	if n >= int64(len(args)) {
		return nil, nil, engine.Error("ERR The `numids` parameter must match the number of arguments")
	}
	ids = make([]stream.ID, n)
	for i := 0; i < len(ids) && err == nil; i++ {
		ids[i], err = parseID(args[1+i], 0)
	}
	return ids, args[1+n:], err
}

// parseDeletion reads a policy and the IDs, in either order.
func parseDeletion(args [][]byte) (policy referencePolicy, ids []stream.ID, err error) {
	for len(args) > 0 && err == nil {
		switch named := policyOf(args[0]); {
		case named != noPolicy && policy == noPolicy:
			policy, args = named, args[1:]
		case len(args) > 1 && ids == nil && engine.Is(args[0], "ids"):
			ids, args, err = parseIDList(args[1:])
		default:
			err = engine.ErrSyntax
		}
	}
	if err == nil && ids == nil {
		err = engine.Error("ERR IDS option is required")
	}
	return policy, ids, err
}

// XDELEX key [KEEPREF | DELREF | ACKED] IDS numids id [id ...]
func (x *streams) deleteEntries(c *engine.Call) error {
	policy, ids, err := parseDeletion(c.Args[2:])
	if err != nil {
		return err
	}
	e, err := c.Find(1, stream.Type)
	if err != nil {
		return err
	}
	var removed []stream.ID
	c.Reply.Array(len(ids))
	for _, id := range ids {
		outcome := entryMissing
		if e.Exists() {
			outcome = x.deleteEntry(c, &e, id, policy)
		}
		if outcome == entryDeleted {
			removed = append(removed, id)
		}
		c.Reply.Count(outcome)
	}
	x.deleted(c, &e, removed)
	return nil
}

// XACKDEL key group [KEEPREF | DELREF | ACKED] IDS numids id [id ...]
func (x *streams) ackAndDelete(c *engine.Call) error {
	policy, ids, err := parseDeletion(c.Args[3:])
	if err != nil {
		return err
	}
	e, err := c.Find(1, stream.Type)
	if err != nil {
		return err
	}
	g, noGroup := groupIn(&e, c.Args[2])
	var removed []stream.ID
	c.Reply.Array(len(ids))
	for _, id := range ids {
		if noGroup != nil || !x.record.acknowledge(c, &e, g, id) {
			c.Reply.Count(entryMissing)
			continue
		}
		switch x.deleteEntry(c, &e, id, policy) {
		case entryDeleted:
			removed = append(removed, id)
			c.Reply.Count(entryDeleted)
		case entryMissing: // it was deleted while it was pending
			c.Reply.Count(entryDeleted)
		default:
			c.Reply.Count(entryNeeded)
		}
	}
	x.deleted(c, &e, removed)
	return nil
}

// deleteEntry applies a policy to an ID, and returns the outcome. It logs all but the deletion itself.
func (x *streams) deleteEntry(c *engine.Call, e *keyspace.Entry, id stream.ID, policy referencePolicy) int {
	s := stream.Of(e)
	switch {
	case policy == dropReferences:
		x.acknowledgeEverywhere(c, e, id)
	case policy == onlyAcked && s.IsPending(id):
		return entryNeeded
	case policy == onlyAcked && s.DeliveredToAll().Less(id) && s.Has(id):
		return entryNeeded
	}
	if s.Delete(id) {
		return entryDeleted
	}
	return entryMissing
}

func (x *streams) acknowledgeEverywhere(c *engine.Call, e *keyspace.Entry, id stream.ID) {
	for g := range stream.Of(e).Groups() {
		x.record.acknowledge(c, e, g, id)
	}
}

// acknowledge ends the pending of an entry and logs that. It reports whether the entry was pending.
func (r *logRecord) acknowledge(c *engine.Call, e *keyspace.Entry, g stream.Group, id stream.ID) bool {
	if !g.Acknowledge(id) {
		return false
	}
	c.MetadataChanged(e, engine.Event{})
	r.add(e.Key, g.Name()).id(id).log(c, "XACK")
	return true
}

// deleted announces and logs the deletion of some entries, if there are any.
func (x *streams) deleted(c *engine.Call, e *keyspace.Entry, ids []stream.ID) {
	if len(ids) > 0 {
		c.Changed(e, streamEvent("xdel"))
		x.logDeletions(c, e, ids)
	}
}

func (x *streams) logDeletions(c *engine.Call, e *keyspace.Entry, ids []stream.ID) {
	for some := range slices.Chunk(ids, claimsPerRecord) {
		x.record.add(e.Key)
		for _, id := range some {
			x.record.id(id)
		}
		x.record.log(c, "XDEL")
	}
}

// minds reports whether a trim must look at the groups.
func (p referencePolicy) minds() bool { return p == dropReferences || p == onlyAcked }

// trimMinding trims and logs under a policy that minds the groups, and returns how many entries it removed.
// Those that lie behind a spared entry are deleted one by one.
func (x *streams) trimMinding(c *engine.Call, e *keyspace.Entry, t stream.Trim, policy referencePolicy) int {
	s := stream.Of(e)
	ids, leading := s.PlanTrim(t, policy == onlyAcked)
	if policy == dropReferences {
		for _, id := range ids {
			x.acknowledgeEverywhere(c, e, id)
		}
	}
	if leading > 0 {
		s.Trim(stream.Trim{Keep: s.Len - leading, Through: stream.MaxID})
		x.record.add(e.Key).word("MAXLEN").number(int64(s.Len)).log(c, "XTRIM")
	}
	for _, id := range ids[leading:] {
		s.Delete(id)
	}
	x.logDeletions(c, e, ids[leading:])
	return len(ids)
}
