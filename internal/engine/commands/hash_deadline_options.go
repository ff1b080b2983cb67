package commands

import (
	"github.com/slotkv/slotkv/internal/engine"
	"github.com/slotkv/slotkv/internal/engine/keyspace"
)

const errFieldCount engine.Error = "ERR numfields should be greater than 0 and match the provided number of fields"

// parseFields reads "[option ...] FIELDS count field ...", in which each field takes width arguments, and returns those.
// Redis also takes options after them.
func parseFields(args [][]byte, width int, parseOptions func([][]byte) error) ([][]byte, error) {
	at := 0
	for at < len(args)-1 && !engine.Is(args[at], "fields") {
		at++
	}
	if at == len(args)-1 {
		return nil, errFieldCount
	}
	if err := parseOptions(args[:at]); err != nil {
		return nil, err
	}
	count, err := parseInt(args[at+1])
	if err != nil {
		return nil, err
	}
	rest := args[at+2:]
	if count < 1 || count > int64(len(rest)/width) {
		return nil, errFieldCount
	}
	fields, after := rest[:int(count)*width], rest[int(count)*width:]
	if len(after) > 0 && parseOptions(append(args[:at:at], after...)) != nil {
		return nil, errFieldCount
	}
	return fields, nil
}

// parseOnlyFields is parseFields for a command that has no options.
func parseOnlyFields(c *engine.Call, wrongCount error) ([][]byte, error) {
	if !engine.Is(c.Args[2], "fields") {
		return nil, engine.ErrSyntax
	}
	count, err := parseInt(c.Args[3])
	if err == nil && count != int64(len(c.Args)-4) {
		err = wrongCount
	}
	return c.Args[4:], err
}

// fieldOptions are those of HSETEX, and of HGETEX, which has some of them.
type fieldOptions struct {
	keyMissing, keyExists bool
	noneExists, allExist  bool

	untimed bool      // KEEPTTL or PERSIST
	unit    *timeUnit // nil if no time is given
	time    []byte
}

// parse reads the options. One may be repeated, but not contradicted, except in a log: of two times, Valkey rewrites only the last.
func (o *fieldOptions) parse(c *engine.Call, args [][]byte, sets bool) error {
	*o = fieldOptions{}
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case sets && engine.Is(arg, "nx") && !o.keyExists:
			o.keyMissing = true
		case sets && engine.Is(arg, "xx") && !o.keyMissing:
			o.keyExists = true
		case sets && engine.Is(arg, "fnx") && !o.allExist:
			o.noneExists = true
		case sets && engine.Is(arg, "fxx") && !o.noneExists:
			o.allExist = true
		case o.unit == nil && (sets && engine.Is(arg, "keepttl") || !sets && engine.Is(arg, "persist")):
			o.untimed = true
		default:
			unit := timeUnitOf(arg)
			i++
			if unit == nil || i == len(args) || o.untimed || o.unit != nil && o.unit != unit && !c.Replaying() {
				return engine.ErrSyntax
			}
			o.unit, o.time = unit, args[i]
		}
	}
	return nil
}

// deadline returns the one that a time states, or NoDeadline.
func (o *fieldOptions) deadline(c *engine.Call) (int64, error) {
	if o.unit == nil {
		return keyspace.NoDeadline, nil
	}
	return o.unit.parse(c, o.time, 0)
}
