package commands

import (
	"bytes"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/engine/stream"
)

// Without LIMIT, a trim with ~ removes at most trimBlocks full blocks, and never more than mostTrimmed entries.
const (
	trimBlocks  = 100
	mostTrimmed = 1_000_000
)

// addOptions are those of XADD and XTRIM.
type addOptions struct {
	stream.Trim
	trims, hasLimit, existingOnly bool
	policy                        referencePolicy
	hasProducer                   bool

	idAt            int // in the arguments
	id              stream.ID
	autoMs, autoSeq bool
}

func (o *addOptions) parse(c *engine.Call, adds bool) (err error) {
	for o.idAt = 2; o.idAt < len(c.Args) && err == nil; o.idAt++ {
		switch arg, more := c.Args[o.idAt], o.idAt+1 < len(c.Args); {
		case more && (engine.Is(arg, "maxlen") || engine.Is(arg, "minid")):
			err = o.parseThreshold(c.Args)
		case more && engine.Is(arg, "limit"):
			o.idAt++
			o.hasLimit = true
			o.Most, err = parseTrimCount(c.Args[o.idAt], "LIMIT")
		case o.policy == noPolicy && policyOf(arg) != noPolicy:
			o.policy = policyOf(arg)
		case !adds:
			err = engine.ErrSyntax
		case engine.Is(arg, "nomkstream"):
			o.existingOnly = true
		case engine.Is(arg, "idmp"):
			err = o.skipProducer(c, 2)
		case engine.Is(arg, "idmpauto"):
			err = o.skipProducer(c, 1)
		default:
			if err := o.parseNewID(arg); err != nil {
				return err
			}
			return o.check(c, adds)
		}
	}
	if err != nil {
		return err
	}
	return o.check(c, adds)
}

// skipProducer passes over an option by which Redis refuses repeats. What it has logged was no repeat.
func (o *addOptions) skipProducer(c *engine.Call, values int) error {
	if !c.Replaying() {
		return engine.Error("ERR syntax error (slotkv lacks Redis 8's idempotent producers of streams)")
	}
	o.idAt += values
	o.hasProducer = true
	return nil
}

func parseTrimCount(arg []byte, option string) (int, error) {
	n, err := parseInt(arg)
	if err == nil && n < 0 {
		err = engine.Errorf("ERR The %s argument must be >= 0.", option)
	}
	return int(n), err
}

func (o *addOptions) parseThreshold(args [][]byte) (err error) {
	if o.trims {
		return engine.Error("ERR syntax error, MAXLEN and MINID options at the same time are not compatible")
	}
	byLength := engine.Is(args[o.idAt], "maxlen")
	o.trims = true
	o.idAt++
	if sign := string(args[o.idAt]); o.idAt+1 < len(args) && (sign == "~" || sign == "=") {
		o.WholeBlocks = sign == "~"
		o.idAt++
	}
	if byLength {
		o.Through = stream.MaxID
		o.Keep, err = parseTrimCount(args[o.idAt], "MAXLEN")
		return err
	}
	least, err := parseID(args[o.idAt], 0)
	if through, ok := least.Previous(); ok {
		o.Through = through
	}
	return err
}

func (o *addOptions) parseNewID(arg []byte) (err error) {
	o.autoMs = string(arg) == "*"
	if o.autoMs {
		o.autoSeq = true
		return nil
	}
	arg, o.autoSeq = bytes.CutSuffix(arg, []byte("-*"))
	if o.autoSeq && bytes.IndexByte(arg, '-') >= 0 {
		return errStreamID
	}
	o.id, err = parseID(arg, 0)
	return err
}

func (o *addOptions) check(c *engine.Call, adds bool) error {
	switch {
	case o.Most > 0 && !o.trims:
		return engine.Error("ERR syntax error, LIMIT cannot be used without specifying a trimming strategy")
	case !adds && !o.trims:
		return engine.Error("ERR syntax error, XTRIM must be called with a trimming strategy")
	case c.Replaying(): // Redis logs the exact outcome, and leaves the LIMIT in
		o.Most = 0
	case o.hasLimit && !o.WholeBlocks:
		return engine.Error("ERR syntax error, LIMIT cannot be used without the special ~ option")
	case !o.hasLimit && o.WholeBlocks:
		perBlock := c.Limits.StreamBlockEntries
		if perBlock == 0 {
			perBlock = trimBlocks
		}
		o.Most = trimBlocks * min(perBlock, mostTrimmed/trimBlocks)
	}
	return nil
}

// idAfter returns the ID of the entry to add.
func (o *addOptions) idAfter(last stream.ID, now int64) (stream.ID, error) {
	id := o.id
	next, ok := last.Next()
	if o.autoMs {
		id.Ms = max(uint64(now), next.Ms)
	}
	if o.autoSeq && id.Ms == next.Ms {
		id = next
	}
	switch {
	case !ok:
		return id, engine.Error("ERR The stream has exhausted the last possible ID, unable to add more items")
	case id.Less(next):
		return id, engine.Error("ERR The ID specified in XADD is equal or smaller than the target stream top item")
	}
	return id, nil
}

// XADD key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [MAXLEN|MINID [=|~] threshold [LIMIT count]] *|id field value [field value ...]
//
// What ~ removes depends on the blocks, which a copy may have cut otherwise, so the log has the length it left.
func (x *streams) add(c *engine.Call) error {
	var o addOptions
	if err := o.parse(c, true); err != nil {
		return err
	}
	pairs := c.Args[min(o.idAt+1, len(c.Args)):]
	if len(pairs) == 0 || len(pairs)%2 != 0 {
		return c.Command.WrongArity()
	}
	if !o.autoSeq && o.id == (stream.ID{}) {
		return engine.Error("ERR The ID specified in XADD must be greater than 0-0")
	}
	e, err := c.Find(1, stream.Type)
	var last stream.ID
	switch {
	case err != nil:
		return err
	case e.Exists():
		last = stream.Of(&e).Last
	case o.existingOnly:
		c.Reply.Null()
		return nil
	}
	id, err := o.idAfter(last, c.Now())
	if err != nil {
		return err
	}
	if stream.TextSize(pairs) > stream.MaxEntrySize {
		return engine.Error("ERR Elements are too large to be stored")
	}
	s := stream.Of(&e)
	s.Add(id, pairs, stream.Limits{Bytes: c.Limits.StreamBlockBytes, Entries: c.Limits.StreamBlockEntries})
	c.Changed(&e, streamEvent("xadd"))
	trimmed := o.trims && !o.policy.minds() && s.Trim(o.Trim) > 0
	if trimmed {
		c.MetadataChanged(&e, streamEvent("xtrim"))
	}
	if c.Logging() && (o.autoSeq || o.WholeBlocks || o.policy != noPolicy || o.hasProducer) {
		x.record.add(e.Key)
		if trimmed {
			x.record.word("MAXLEN").number(int64(s.Len))
		}
		x.record.id(id).add(pairs...).log(c, "XADD")
	}
	o.InSteps = o.WholeBlocks // or each XADD would look at every pending entry
	if o.trims && o.policy.minds() && x.trimMinding(c, &e, o.Trim, o.policy) > 0 {
		c.MetadataChanged(&e, streamEvent("xtrim"))
	}
	replyID(c, id)
	return nil
}

// XTRIM key MAXLEN|MINID [=|~] threshold [LIMIT count] [KEEPREF | DELREF | ACKED]
func (x *streams) trim(c *engine.Call) error {
	var o addOptions
	if err := o.parse(c, false); err != nil {
		return err
	}
	e, err := c.Find(1, stream.Type)
	if err != nil || !e.Exists() {
		c.Reply.Int(0)
		return err
	}
	s := stream.Of(&e)
	had := s.Len
	if o.policy.minds() {
		x.trimMinding(c, &e, o.Trim, o.policy)
	} else if s.Trim(o.Trim) > 0 {
		x.record.add(e.Key).word("MAXLEN").number(int64(s.Len)).log(c, "XTRIM")
	}
	removed := had - s.Len
	if removed > 0 {
		c.Changed(&e, streamEvent("xtrim"))
	}
	c.Reply.Count(removed)
	return nil
}

// XDEL key id [id ...]
func xdel(c *engine.Call) error {
	e, err := c.Find(1, stream.Type)
	if err != nil || !e.Exists() {
		c.Reply.Int(0)
		return err
	}
	if err := checkIDs(c.Args[2:]); err != nil {
		return err
	}
	s, removed := stream.Of(&e), 0
	for _, arg := range c.Args[2:] {
		if id, _ := parseID(arg, 0); s.Delete(id) {
			removed++
		}
	}
	if removed > 0 {
		c.Changed(&e, streamEvent("xdel"))
	}
	c.Reply.Count(removed)
	return nil
}

// XSETID key last-id [ENTRIESADDED count] [MAXDELETEDID id]
func xsetid(c *engine.Call) error {
	last, err := parseID(c.Args[2], 0)
	added, maxDeleted := int64(stream.Unknown), stream.ID{}
	for args := c.Args[3:]; len(args) > 0 && err == nil; args = args[min(2, len(args)):] {
		switch {
		case len(args) > 1 && engine.Is(args[0], "entriesadded"):
			added, err = parseInt(args[1])
			if err == nil && added < 0 {
				err = engine.Error("ERR entries_added must be positive")
			}
		case len(args) > 1 && engine.Is(args[0], "maxdeletedid"):
			maxDeleted, err = parseID(args[1], 0)
			if err == nil && last.Less(maxDeleted) {
				err = engine.Error("ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id")
			}
		default:
			err = engine.ErrSyntax
		}
	}
	if err != nil {
		return err
	}
	e, err := findStream(c, 1)
	if err != nil {
		return err
	}
	s := stream.Of(&e)
	switch {
	case last.Less(s.MaxDeleted):
		return engine.Error("ERR The ID specified in XSETID is smaller than current max_deleted_entry_id")
	case last.Less(s.Top()):
		return engine.Error("ERR The ID specified in XSETID is smaller than the target stream top item")
	case added == stream.Unknown:
		added = s.Added
	case added < int64(s.Len):
		return engine.Error("ERR The entries_added specified in XSETID is smaller than the target stream length")
	}
	if maxDeleted == (stream.ID{}) {
		maxDeleted = s.MaxDeleted
	}
	s.SetHistory(last, maxDeleted, added)
	c.MetadataChanged(&e, streamEvent("xsetid"))
	c.Reply.OK()
	return nil
}

// findStream locates a stream that must exist.
func findStream(c *engine.Call, i int) (keyspace.Entry, error) {
	e, err := c.Find(i, stream.Type)
	if err == nil && !e.Exists() {
		err = engine.ErrNoSuchKey
	}
	return e, err
}
