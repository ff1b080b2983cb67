package commands

import (
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

// This file has what the pops of lists and of sorted sets share.

// firstToPop returns the first of n keys that exists, and starts a reply of width values with its name.
// If there is none it waits, for the timeout in an argument other than 0, or else replies in full.
func firstToPop(c *engine.Call, t keyspace.Type, width, first, n, timeoutAt int) (e keyspace.Entry, err error) {
	var timeout int64
	if timeoutAt > 0 {
		if timeout, err = parseTimeout(c, c.Args[timeoutAt]); err != nil {
			return e, err
		}
	}
	for i := first; i < first+n; i++ {
		e, err = c.Find(i, t)
		if e.Exists() {
			c.Reply.Array(width)
			c.Reply.Bulk(e.Key)
			return e, err
		}
	}
	if timeoutAt > 0 && c.MayBlock() {
		c.Block(c.Args[first:first+n], t, timeout)
	} else {
		c.Reply.NullArray()
	}
	return e, nil
}

// findMultiPop is firstToPop for "[timeout] numkeys key [key ...] end [COUNT count]".
func findMultiPop[End any](c *engine.Call, t keyspace.Type, parseEnd func([]byte) (End, error)) (e keyspace.Entry, end End, count int64, err error) {
	at := c.Command.Keys.Counted
	keys, err := parseAtLeast(c.Args[at], 1, "ERR numkeys should be greater than 0")
	if err != nil {
		return e, end, 0, err
	}
	if keys >= int64(len(c.Args)-at-1) {
		return e, end, 0, engine.ErrSyntax
	}
	options := c.Args[at+1+int(keys):]
	if end, err = parseEnd(options[0]); err != nil {
		return e, end, 0, err
	}
	count = 1
	options = options[1:]
	if len(options) >= 2 && engine.Is(options[0], "count") {
		if count, err = parseAtLeast(options[1], 1, "ERR count should be greater than 0"); err != nil {
			return e, end, 0, err
		}
		options = options[2:]
	}
	if len(options) > 0 {
		return e, end, 0, engine.ErrSyntax
	}
	e, err = firstToPop(c, t, 2, at+1, int(keys), at-1)
	return e, end, count, err
}
