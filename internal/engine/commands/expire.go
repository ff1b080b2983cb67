package commands

import (
	"math"
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// A timeUnit is one of the four ways to state a deadline.
type timeUnit struct {
	option       string // in SET and GETEX
	milliseconds int64
	relative     bool
}

var (
	inSeconds      = &timeUnit{"ex", 1000, true}
	inMilliseconds = &timeUnit{"px", 1, true}
	atSeconds      = &timeUnit{"exat", 1000, false}
	atMilliseconds = &timeUnit{"pxat", 1, false}
)

func expireCommands() []engine.Command {
	const writes, reads, conditions = engine.Write | engine.Fast, engine.ReadOnly | engine.Fast, " [NX | XX | GT | LT]"
	one := engine.KeyAt(1)
	return []engine.Command{
		{Name: "expire", Arity: -3, Flags: writes, Keys: one.Use(engine.RW | engine.Update), ACL: engine.Keyspace, Run: inSeconds.expire,
			Doc: doc("key seconds"+conditions, "Gives a key a time to live.", "O(1)")},
		{Name: "pexpire", Arity: -3, Flags: writes, Keys: one.Use(engine.RW | engine.Update), ACL: engine.Keyspace, Run: inMilliseconds.expire,
			Doc: doc("key milliseconds"+conditions, "Is EXPIRE in milliseconds.", "O(1)")},
		{Name: "expireat", Arity: -3, Flags: writes, Keys: one.Use(engine.RW | engine.Update), ACL: engine.Keyspace, Run: atSeconds.expire,
			Doc: doc("key unix-seconds"+conditions, "Gives a key a deadline.", "O(1)")},
		{Name: "pexpireat", Arity: -3, Flags: writes, Keys: one.Use(engine.RW | engine.Update), ACL: engine.Keyspace, Run: atMilliseconds.expire,
			Doc: doc("key unix-milliseconds"+conditions, "Is EXPIREAT in milliseconds.", "O(1)")},
		{Name: "persist", Arity: 2, Flags: writes, Keys: one.Use(engine.RW | engine.Update), ACL: engine.Keyspace, Run: persist,
			Doc: doc("key", "Removes a key's deadline.", "O(1)")},
		{Name: "ttl", Arity: 2, Flags: reads, Keys: one, ACL: engine.Keyspace, Run: inSeconds.ttl,
			Doc: doc("key", "Returns the seconds that a key has left: -1 if it has no deadline, -2 if it is missing.", "O(1)")},
		{Name: "pttl", Arity: 2, Flags: reads, Keys: one, ACL: engine.Keyspace, Run: inMilliseconds.ttl,
			Doc: doc("key", "Is TTL in milliseconds.", "O(1)")},
		{Name: "expiretime", Arity: 2, Flags: reads, Keys: one, ACL: engine.Keyspace, Run: atSeconds.ttl,
			Doc: doc("key", "Returns a key's deadline in Unix seconds: -1 if it has none, -2 if it is missing.", "O(1)")},
		{Name: "pexpiretime", Arity: 2, Flags: reads, Keys: one, ACL: engine.Keyspace, Run: atMilliseconds.ttl,
			Doc: doc("key", "Is EXPIRETIME in milliseconds.", "O(1)")},
	}
}

func timeUnitOf(option []byte) *timeUnit {
	for _, u := range [...]*timeUnit{inSeconds, inMilliseconds, atSeconds, atMilliseconds} {
		if engine.Is(option, u.option) {
			return u
		}
	}
	return nil
}

func (u *timeUnit) origin(c *engine.Call) int64 {
	if u.relative {
		return c.Now()
	}
	return 0
}

// parse returns the deadline that a number of at least low states. It is never negative.
func (u *timeUnit) parse(c *engine.Call, arg []byte, low int64) (int64, error) {
	n, err := parseInt(arg)
	if err != nil {
		return 0, err
	}
	if n < low || n > (math.MaxInt64-u.origin(c))/u.milliseconds {
		return 0, engine.Errorf("ERR invalid expire time in '%s' command", c.Command.Name)
	}
	return max(u.origin(c)+n*u.milliseconds, 0), nil
}

type expireConditions struct{ nx, xx, gt, lt bool }

func parseExpireConditions(args [][]byte) (o expireConditions, err error) {
	for _, arg := range args {
		switch {
		case engine.Is(arg, "nx"):
			o.nx = true
		case engine.Is(arg, "xx"):
			o.xx = true
		case engine.Is(arg, "gt"):
			o.gt = true
		case engine.Is(arg, "lt"):
			o.lt = true
		default:
			return o, engine.Errorf("ERR Unsupported option %.128s", arg)
		}
	}
	if o.nx && (o.xx || o.gt || o.lt) {
		err = engine.Error("ERR NX and XX, GT or LT options at the same time are not compatible")
	} else if o.gt && o.lt {
		err = engine.Error("ERR GT and LT options at the same time are not compatible")
	}
	return o, err
}

// allow counts no deadline as later than any.
func (o expireConditions) allow(current, wanted int64) bool {
	if current == keyspace.NoDeadline {
		return !o.xx && !o.gt
	}
	return !o.nx && (!o.gt || wanted > current) && (!o.lt || wanted < current)
}

// EXPIRE key seconds [NX | XX | GT | LT], and likewise PEXPIRE, EXPIREAT and PEXPIREAT
func (u *timeUnit) expire(c *engine.Call) error {
	conditions, err := parseExpireConditions(c.Args[3:])
	if err != nil {
		return err
	}
	deadline, err := u.parse(c, c.Args[2], math.MinInt64/u.milliseconds)
	if err != nil {
		return err
	}
	e := c.Key(1)
	allowed := e.Exists() && conditions.allow(e.Deadline(), deadline)
	if allowed {
		giveDeadline(c, &e, deadline)
	}
	c.Reply.Flag(allowed)
	return nil
}

func giveDeadline(c *engine.Call, e *keyspace.Entry, deadline int64) {
	if c.Passed(deadline) {
		c.ExpireNow(e)
		return
	}
	e.SetDeadline(deadline)
	c.Changed(e, keyEvent("expire"))
	c.LogAs("PEXPIREAT", e.Key, strconv.AppendInt(make([]byte, 0, 20), deadline, 10))
}

// PERSIST key
func persist(c *engine.Call) error {
	e := c.Key(1)
	c.Reply.Flag(e.Exists() && removeDeadline(c, &e))
	return nil
}

func removeDeadline(c *engine.Call, e *keyspace.Entry) bool {
	if e.Deadline() == keyspace.NoDeadline {
		return false
	}
	e.SetDeadline(keyspace.NoDeadline)
	c.Changed(e, keyEvent("persist"))
	return true
}

// TTL key, PTTL key, EXPIRETIME key, PEXPIRETIME key
func (u *timeUnit) ttl(c *engine.Call) error {
	switch e := inspectKey(c, 1); {
	case !e.Exists():
		c.Reply.Int(-2)
	case e.Deadline() == keyspace.NoDeadline:
		c.Reply.Int(-1)
	default:
		c.Reply.Int(u.express(c, e.Deadline()))
	}
	return nil
}

// express states a deadline, rounded to the nearest.
func (u *timeUnit) express(c *engine.Call, deadline int64) int64 {
	left := deadline - u.origin(c)
	return left/u.milliseconds + left%u.milliseconds*2/u.milliseconds
}
