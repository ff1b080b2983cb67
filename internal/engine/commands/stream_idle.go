package commands

import (
	"math"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/stream"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

// leastClaimPause is how many milliseconds a blocked XREADGROUP with CLAIM sleeps at least, unless it knows
// of an entry that becomes idle sooner.
const leastClaimPause = 100

func parseMinIdle(arg []byte) (int64, error) {
	ms, err := parseAtLeast(arg, math.MinInt64, "ERR min-idle-time is not an integer or out of range")
	if err == nil && ms < 0 {
		err = engine.Error("ERR min-idle-time must be a positive integer")
	}
	return ms, err
}

// deliverIdle serves the CLAIM of XREADGROUP. It replies with the group's idle entries, the longest idle first,
// and returns their number. It lowers o.pause to when the next entry becomes idle.
func (m *groupMember) deliverIdle(o *readOptions) int {
	c, by := m.c, int64(math.MaxInt64-1)
	if o.minIdle > 0 {
		by = c.Now() - o.minIdle
	}
	idle, earliest, ended := m.group.FindIdle(by, o.count)
	switch {
	case !ended:
		o.pause = min(o.pause, leastClaimPause)
	case earliest < math.MaxInt64:
		o.pause = min(o.pause, max(1, o.minIdle-max(0, c.Now()-earliest)))
	}
	for _, p := range idle {
		entry, _ := m.group.Lookup(p.ID)
		replyDelivery(c, &entry, max(0, c.Now()-p.Time), p.Count)
		m.take(p.ID, c.Now(), stream.OneMore(p.Count))
		m.activate()
	}
	return len(idle)
}

// replyDelivery replies with an entry, the time since it was last delivered, and how often it has been.
func replyDelivery(c *engine.Call, e *stream.Entry, idle, deliveries int64) {
	c.Reply.Array(4)
	replyIDAndFields(c, e)
	c.Reply.Int(idle)
	c.Reply.Int(deliveries)
}

// releaseOptions are those of XNACK.
type releaseOptions struct {
	ids                  []stream.ID
	silent, fatal, force bool
	count                int64 // of deliveries, if not negative
}

func (o *releaseOptions) parse(args [][]byte) (err error) {
	o.silent, o.fatal = engine.Is(args[0], "silent"), engine.Is(args[0], "fatal")
	if !o.silent && !o.fatal && !engine.Is(args[0], "fail") {
		return engine.Error("ERR mode must be SILENT, FAIL, or FATAL")
	}
	for args = args[1:]; len(args) > 0 && err == nil; {
		switch more := len(args) > 1; {
		case more && o.ids == nil && engine.Is(args[0], "ids"):
			o.ids, args, err = parseIDList(args[1:])
		case more && engine.Is(args[0], "retrycount"):
			o.count, err = parseAtLeast(args[1], 0, "ERR Invalid RETRYCOUNT value, must be >= 0")
			args = args[2:]
		case engine.Is(args[0], "force"):
			o.force, args = true, args[1:]
		default:
			err = engine.ErrSyntax
		}
	}
	if err == nil && o.ids == nil {
		err = engine.Error("ERR IDS option is required")
	}
	return err
}

func (o *releaseOptions) deliveries(had int64) int64 {
	switch {
	case o.count >= 0:
		return o.count
	case o.fatal:
		return math.MaxInt64
	case o.silent:
		return max(0, had-1)
	}
	return had
}

// XNACK key group SILENT|FAIL|FATAL IDS numids id [id ...] [RETRYCOUNT count] [FORCE]
//
// Every pending entry has a consumer here, so a released one goes to rdb.ReleasedTo, as idle as can be.
func (x *streams) release(c *engine.Call) error {
	o := releaseOptions{count: -1}
	if err := o.parse(c.Args[3:]); err != nil {
		return err
	}
	e, g, err := findGroup(c)
	if err != nil {
		return err
	}
	released := 0
	for _, id := range o.ids {
		_, exists := g.Lookup(id)
		switch p, pending := g.Pending(id); {
		case exists && (pending || o.force):
			m := x.join(c, &e, g, []byte(rdb.ReleasedTo))
			m.take(id, 0, o.deliveries(p.Count))
			released++
		case x.record.acknowledge(c, &e, g, id): // nobody can be given a deleted entry
			released++
		}
	}
	c.SignalReady(&e)
	c.Reply.Count(released)
	return nil
}
