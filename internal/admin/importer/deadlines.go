package importer

import (
	"context"
	"strings"
	"time"

	"github.com/slotkv/slotkv/internal/format/resp"
)

// postponement is added to every deadline while a live source is followed. The copy runs behind, so by
// its own clock the cluster would drop a key whose deadline the source has since extended. The source's
// log says when a key goes. It is some 140,000 years, so a postponed deadline is known by its size.
const postponement = 1 << 52

// postpone returns the deadline, in Unix milliseconds, that the cluster is given for now.
func (c *copier) postpone(deadline int64) int64 {
	if !c.live {
		return deadline
	}
	c.postponing.Store(true)
	return min(max(deadline, 0), postponement-1) + postponement
}

// A unit is a way to state a deadline. Since version 7, Redis logs only pxat.
type unit struct {
	milliseconds int64
	relative     bool
}

var (
	ex, px, exat, pxat = unit{1000, true}, unit{1, true}, unit{1000, false}, unit{1, false}

	unitOfOption  = map[string]unit{"ex": ex, "px": px, "exat": exat, "pxat": pxat}
	unitOfCommand = map[string]unit{"expire": ex, "pexpire": px, "expireat": exat, "pexpireat": pxat, "setex": ex, "psetex": px}
)

func (u unit) deadline(arg []byte) int64 {
	n, _ := resp.ParseInt(arg)
	n = min(max(n, -postponement), postponement) * u.milliseconds
	if u.relative {
		n += time.Now().UnixMilli()
	}
	return n
}

func lower(arg []byte) string { return strings.ToLower(string(arg)) }

// postponed returns a command with the deadline that it states, if any, postponed.
func (c *copier) postponed(args [][]byte) []any {
	out := asAny(args)
	if !c.live || len(args) < 3 {
		return out
	}
	name := lower(args[0])
	if u, timed := unitOfFieldCommand[name]; timed {
		out[0] = "HPEXPIREAT"
		out[2] = c.postpone(u.deadline(args[2]))
	}
	switch u, timed := unitOfCommand[name]; {
	case timed && strings.HasSuffix(name, "setex") && len(args) == 4:
		return []any{"SET", args[1], args[3], "PXAT", c.postpone(u.deadline(args[2]))}
	case timed:
		out[0] = "PEXPIREAT"
		out[2] = c.postpone(u.deadline(args[2]))
	case name == "set":
		for i := 3; i < len(args)-1; i++ {
			if u, ok := unitOfOption[lower(args[i])]; ok {
				out[i] = "PXAT"
				out[i+1] = c.postpone(u.deadline(args[i+1]))
			}
		}
	case name == "hsetex":
		c.postponeInOptions(args, out, 2)
	case name == "hgetex":
		c.postponeInOptions(args, out, 1)
	case name == "restore" && len(args) > 3 && string(args[2]) != "0":
		u = px
		for _, option := range args[4:] {
			u.relative = u.relative && lower(option) != "absttl"
		}
		out[2] = c.postpone(u.deadline(args[2]))
		return append(out, "ABSTTL")
	}
	return out
}

// resumeDeadlines gives all keys and fields their real deadlines.
func (t *target) resumeDeadlines(ctx context.Context) error {
	inFields, err := t.hasFieldDeadlines(ctx)
	if err != nil {
		return err
	}
	return t.scanAll(ctx, func(keys []string) error {
		if inFields {
			if err := t.resumeFields(ctx, keys); err != nil {
				return err
			}
		}
		asked := make([]*request, len(keys))
		for i, key := range keys {
			asked[i] = t.add([]byte(key), true, "PEXPIRETIME", key)
		}
		if err := t.flush(ctx); err != nil {
			return err
		}
		for i, key := range keys {
			if deadline, _ := asked[i].reply.Int64(); deadline/postponement == 1 {
				t.add([]byte(key), true, "PEXPIREAT", key, deadline-postponement)
			}
		}
		return t.flush(ctx)
	})
}
