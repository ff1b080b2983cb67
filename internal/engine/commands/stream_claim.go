package commands

import (
	"math"
	"slices"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/stream"
)

// claimOptions are those of XCLAIM and XAUTOCLAIM.
type claimOptions struct {
	minIdle, time int64
	count         int64 // of deliveries, if not negative
	force, justID bool
	last          stream.ID
}

func (o *claimOptions) parse(c *engine.Call, args [][]byte) (err error) {
	for len(args) > 0 && err == nil {
		used := 2
		switch option, more := args[0], len(args) > 1; {
		case engine.Is(option, "force"):
			o.force, used = true, 1
		case engine.Is(option, "justid"):
			o.justID, used = true, 1
		case more && engine.Is(option, "idle"):
			o.time, err = parseAtLeast(args[1], math.MinInt64, "ERR Invalid IDLE option argument for XCLAIM")
			o.time = c.Now() - o.time
		case more && engine.Is(option, "time"):
			o.time, err = parseAtLeast(args[1], math.MinInt64, "ERR Invalid TIME option argument for XCLAIM")
		case more && engine.Is(option, "retrycount"):
			o.count, err = parseAtLeast(args[1], math.MinInt64, "ERR Invalid RETRYCOUNT option argument for XCLAIM")
		case more && engine.Is(option, "lastid"):
			o.last, err = parseID(args[1], 0)
		default:
			return engine.Errorf("ERR Unrecognized XCLAIM option '%s'", option)
		}
		args = args[used:]
	}
	if o.time < 0 || o.time > c.Now() && !c.Replaying() { // A client's clock may be ahead, and so may a primary's.
		o.time = c.Now()
	}
	return err
}

func isIdle(c *engine.Call, p stream.Pending, least int64) bool {
	return least <= 0 || c.Now()-p.Time >= least
}

// claim takes an entry that has been delivered count times, and replies with it.
func (m *groupMember) claim(entry *stream.Entry, count int64, o *claimOptions) {
	if o.count >= 0 {
		count = o.count
	} else if !o.justID {
		count = stream.OneMore(count)
	}
	m.take(entry.ID, o.time, count)
	m.activate()
	if o.justID {
		replyID(m.c, entry.ID)
	} else {
		replyEntry(m.c, entry)
	}
}

// XCLAIM key group consumer min-idle-time id [id ...] [option ...]
//
// Once the reply is too long, the remaining IDs are not claimed.
func (x *streams) claim(c *engine.Call) error {
	e, g, err := findGroup(c)
	if err != nil {
		return err
	}
	o := claimOptions{time: c.Now(), count: -1}
	o.minIdle, err = parseAtLeast(c.Args[4], math.MinInt64, "ERR Invalid min-idle-time argument for XCLAIM")
	if err != nil {
		return err
	}
	end := 5
	for end < len(c.Args) && checkIDs(c.Args[end:end+1]) == nil {
		end++
	}
	if err := o.parse(c, c.Args[end:]); err != nil {
		return err
	}
	m := x.join(c, &e, g, c.Args[3])
	if g.Delivered.Less(o.last) {
		g.MoveTo(stream.Position{Delivered: o.last, Read: g.Read})
		m.logPosition()
	}
	start, n := c.Reply.Mark(), 0
	for i := 5; i < end && !c.ReplyTooLong(); i++ {
		id, _ := parseID(c.Args[i], 0)
		entry, exists := g.Lookup(id)
		switch p, pending := g.Pending(id); {
		case !exists:
			m.forget(id)
		case pending && isIdle(c, p, o.minIdle):
			m.claim(&entry, p.Count, &o)
			n++
		case !pending && o.force:
			m.claim(&entry, 1, &o)
			n++
		}
	}
	if n > 0 && o.time < c.Now() { // They become idle sooner than a blocked XREADGROUP with CLAIM expects.
		c.SignalReady(&e)
	}
	c.Reply.ArrayAt(start, n)
	return nil
}

// XAUTOCLAIM key group consumer min-idle-time start [COUNT count] [JUSTID]
func (x *streams) autoClaim(c *engine.Call) (err error) {
	const (
		looksPerClaim              = 10
		mostClaims                 = math.MaxInt64 / 16
		errCount      engine.Error = "ERR COUNT must be > 0"
	)
	o, most := claimOptions{time: c.Now(), count: -1}, int64(100)
	o.minIdle, err = parseAtLeast(c.Args[4], math.MinInt64, "ERR Invalid min-idle-time argument for XAUTOCLAIM")
	if err != nil {
		return err
	}
	from, err := parseStart(c.Args[5])
	for i := 6; i < len(c.Args) && err == nil; i++ {
		switch {
		case engine.Is(c.Args[i], "justid"):
			o.justID = true
		case engine.Is(c.Args[i], "count") && i+1 < len(c.Args):
			i++
			most, err = parseAtLeast(c.Args[i], 1, errCount)
			if most > mostClaims {
				err = errCount
			}
		default:
			err = engine.ErrSyntax
		}
	}
	if err != nil {
		return err
	}
	e, g, err := findGroup(c)
	if err != nil {
		return err
	}
	m := x.join(c, &e, g, c.Args[3])
	var next stream.ID
	var gone []stream.ID
	start, claimed, looks := c.Reply.Mark(), 0, most*looksPerClaim
	for p := range g.PendingFrom(from, stream.Consumer{}) {
		looks--
		if looks < 0 || int64(claimed+len(gone)) == most {
			next = p.ID
			break
		}
		if entry, exists := g.Lookup(p.ID); !exists {
			m.forget(p.ID)
			gone = append(gone, p.ID)
		} else if isIdle(c, p, o.minIdle) {
			m.claim(&entry, p.Count, &o)
			claimed++
		}
	}
	c.Reply.ArrayAt(start, claimed)
	end := c.Reply.Mark()
	c.Reply.Array(3)
	replyID(c, next)
	var room [stream.MaxIDText + 16]byte // The cursor is known last, and goes first.
	head := append(room[:0], c.Reply.Buf[end:]...)
	c.Reply.Buf = slices.Insert(c.Reply.Buf[:end], int(start), head...)
	c.Reply.Array(len(gone))
	for _, id := range gone {
		replyID(c, id)
	}
	return nil
}
