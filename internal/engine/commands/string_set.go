package commands

import (
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// setOptions are those of SET, and of GETEX and MSETEX, which have some of them.
type setOptions struct {
	ifMissing, ifExists, get bool
	comparison               comparison

	untimed bool      // KEEPTTL or PERSIST
	unit    *timeUnit // nil if no time is given
	time    []byte
}

// parse reads the options. One may be repeated, but not contradicted.
func (o *setOptions) parse(args [][]byte, untimed string) error {
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case engine.Is(arg, "nx") && !o.ifExists && !o.comparison.given:
			o.ifMissing = true
		case engine.Is(arg, "xx") && !o.ifMissing && !o.comparison.given:
			o.ifExists = true
		case engine.Is(arg, "get"):
			o.get = true
		case engine.Is(arg, untimed) && o.unit == nil:
			o.untimed = true
		case i+1 < len(args) && comparisonOf(arg, nil).given:
			if o.ifMissing || o.ifExists || o.comparison.given {
				return engine.ErrSyntax
			}
			i++
			o.comparison = comparisonOf(arg, args[i])
		default:
			unit := timeUnitOf(arg)
			i++
			if unit == nil || i == len(args) || o.untimed || o.unit != nil && o.unit != unit {
				return engine.ErrSyntax
			}
			o.unit, o.time = unit, args[i]
		}
	}
	return nil
}

// deadline returns what SET gives the key.
func (o *setOptions) deadline(c *engine.Call) (int64, error) {
	switch {
	case o.unit != nil:
		return o.unit.parse(c, o.time, 1)
	case o.untimed:
		return keyspace.KeepDeadline, nil
	}
	return keyspace.NoDeadline, nil
}

// SET key value [NX | XX | IFEQ value | IFNE value | IFDEQ digest | IFDNE digest] [GET]
// [EX seconds | PX milliseconds | EXAT unix-seconds | PXAT unix-milliseconds | KEEPTTL]
func set(c *engine.Call) error {
	if len(c.Args) > 3 {
		var o setOptions
		if err := o.parse(c.Args[3:], "keepttl"); err != nil {
			return err
		}
		return o.apply(c, c.Args[2])
	}
	e := c.Key(1)
	e.Set(keyspace.PlainString, c.Args[2], keyspace.NoDeadline)
	c.Changed(&e, stringEvent("set"))
	c.Reply.OK()
	return nil
}

// SETEX key seconds value, PSETEX key milliseconds value
func (u *timeUnit) setex(c *engine.Call) error {
	o := setOptions{unit: u, time: c.Args[2]}
	return o.apply(c, c.Args[3])
}

// GETSET key value
func getset(c *engine.Call) error {
	o := setOptions{get: true}
	return o.apply(c, c.Args[2])
}

func (o *setOptions) apply(c *engine.Call, value []byte) error {
	deadline, err := o.deadline(c)
	if err != nil {
		return err
	}
	e := c.Key(1)
	holds, err := o.comparison.holds(&e)
	if err != nil {
		return err
	}
	refused := !holds || o.ifMissing && e.Exists() || o.ifExists && !e.Exists()
	switch {
	case o.get:
		c.CountRead(&e)
		err = replyString(c, &e)
	case refused:
		c.Reply.Null()
	default:
		c.Reply.OK()
	}
	if err != nil || refused {
		return err
	}
	o.store(c, &e, value, deadline, o.comparison.given)
	return nil
}

// store sets a key. With respell it logs a plain SET, for a request that not every server could replay.
func (o *setOptions) store(c *engine.Call, e *keyspace.Entry, value []byte, deadline int64, respell bool) {
	if o.unit != nil && c.Passed(deadline) {
		if e.Exists() {
			c.ExpireNow(e)
		}
		return
	}
	e.Set(keyspace.PlainString, value, deadline)
	c.Changed(e, stringEvent("set"))
	switch {
	case o.unit != nil:
		c.Changed(e, keyEvent("expire"))
		c.LogAs("SET", e.Key, value, []byte("PXAT"), strconv.AppendInt(make([]byte, 0, 20), deadline, 10))
	case respell && o.untimed:
		c.LogAs("SET", e.Key, value, []byte("KEEPTTL"))
	case respell:
		c.LogAs("SET", e.Key, value)
	}
}

// setKeyUse lets a SET without GET do with the permission to write.
func setKeyUse(args [][]byte) engine.KeyUse {
	if hasWord(args[3:], "get") {
		return 0
	}
	return engine.OW | engine.Update
}
