package commands

import (
	"errors"
	"math"
	"strconv"

	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/dict"
	"github.com/slotkv/slotkv/internal/engine/filter"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
	"github.com/slotkv/slotkv/internal/format/rdb"
)

// DUMP key
func dumpKey(c *engine.Call) error {
	if e := c.Key(1); e.Exists() {
		c.Reply.Bulk(e.Dump())
	} else {
		c.Reply.Null()
	}
	return nil
}

type restoreOptions struct {
	replace, absolute bool
	idle, frequency   int64 // or -1
}

func parseRestoreOptions(args [][]byte) (o restoreOptions, err error) {
	for o.idle, o.frequency = -1, -1; len(args) > 0 && err == nil; args = args[1:] {
		switch option := args[0]; {
		case engine.Is(option, "replace"):
			o.replace = true
		case engine.Is(option, "absttl"):
			o.absolute = true
		case engine.Is(option, "idletime") && len(args) > 1 && o.frequency < 0:
			args = args[1:]
			o.idle, err = parseInt(args[0])
			if err == nil && o.idle < 0 {
				err = engine.Error("ERR Invalid IDLETIME value, must be >= 0")
			}
		case engine.Is(option, "freq") && len(args) > 1 && o.idle < 0:
			args = args[1:]
			o.frequency, err = parseInt(args[0])
			if err == nil && (o.frequency < 0 || o.frequency > math.MaxUint8) {
				err = engine.Error("ERR Invalid FREQ value, must be >= 0 and <= 255")
			}
		default:
			err = engine.ErrSyntax
		}
	}
	return o, err
}

func (o restoreOptions) deadline(c *engine.Call, arg []byte) (int64, error) {
	switch ttl, err := parseInt(arg); {
	case err != nil:
		return 0, err
	case ttl < 0:
		return 0, engine.Error("ERR Invalid TTL value, must be >= 0")
	case ttl == 0:
		return keyspace.NoDeadline, nil
	case o.absolute:
		return ttl, nil
	}
	return inMilliseconds.parse(c, arg, 0)
}

// RESTORE key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]
func restoreKey(c *engine.Call) error {
	o, err := parseRestoreOptions(c.Args[4:])
	if err != nil {
		return err
	}
	e := c.Peek(1)
	if e.Exists() && !o.replace {
		return engine.Error("BUSYKEY Target key name already exists.")
	}
	deadline, err := o.deadline(c, c.Args[2])
	if err != nil {
		return err
	}
	restored, err := decodeValue(c, e.Key, c.Args[3])
	if err != nil {
		return err
	}
	c.Reply.OK()
	if deadline != keyspace.NoDeadline && c.Passed(deadline) {
		restored.Delete()
		if e.Exists() {
			e.Delete()
			c.Changed(&e, deleted)
			c.LogAs("DEL", e.Key)
		}
		return nil
	}
	restored.SetDeadline(deadline)
	e.Take(&restored)
	if o.idle >= 0 {
		e.SetIdleSeconds(o.idle)
	} else if o.frequency >= 0 {
		e.SetFrequency(uint8(o.frequency))
	}
	c.Changed(&e, keyEvent("restore"))
	timed := c.Logging() && dict.Of(&e).IsTimed()
	if timed || deadline != keyspace.NoDeadline && !o.absolute {
		payload := c.Args[3]
		if timed { // A Redis or a Valkey that follows this node reads only its own dialect.
			payload = e.Dump()
		}
		args := [][]byte{e.Key, strconv.AppendInt(nil, max(deadline, 0), 10), payload, []byte("ABSTTL")}
		c.LogAs("RESTORE", append(args, c.Args[4:]...)...)
	}
	return nil
}

func decodeValue(c *engine.Call, key, payload []byte) (keyspace.Entry, error) {
	restored, err := c.DecodeValue(key, payload)
	switch {
	case errors.Is(err, rdb.ErrFooter):
		return restored, engine.Error("ERR DUMP payload version or checksum are wrong")
	case errors.Is(err, engine.ErrInflated), errors.Is(err, engine.ErrOOM):
		return restored, err
	case errors.Is(err, rdb.ErrCannotHold):
		return restored, engine.Errorf("ERR Bad data format: %v", errors.Unwrap(err))
	case err != nil:
		return restored, engine.Error("ERR Bad data format")
	}
	// A filter's zeros are not in the payload, so its size is only what the payload claims.
	if size := restored.Encoding().SparseSize; size != nil && int64(size(&restored)) > filterLimit(c) {
		restored.Delete()
		return restored, bloomType.refusal(c, filter.ErrTooLarge)
	}
	return restored, nil
}
