package engine

import (
	"errors"
	"fmt"

	"github.com/slotkv/slotkv/internal/format/resp"
	"github.com/slotkv/slotkv/pkg/slots"
)

// ErrLacked refuses a log that holds an unknown command.
var ErrLacked = errors.New("slotkv lacks this command")

// ErrLoggedScript refuses a log that holds a script in place of what it did.
var ErrLoggedScript = errors.New("the source logs its scripts, not their effects; run it with lua-replicate-commands yes, or use its RDB file")

// changesNoData reports whether a record of another server's log concerns only what slotkv does not copy:
//
//	SCRIPT LOAD, SCRIPT FLUSH           the cache of scripts, in Redis 5 and 6
//	PFDEBUG                             the encoding of a HyperLogLog
//	CLUSTER SETSLOT, CLUSTER SYNCSLOTS  the state of a slot's migration, in Valkey and Redis 8
func changesNoData(args [][]byte) bool {
	return hasName(args, "script", "load") || hasName(args, "script", "flush") || Is(args[0], "pfdebug") ||
		hasName(args, "cluster", "setslot") || hasName(args, "cluster", "syncslots")
}

func hasName(args [][]byte, command, subcommand string) bool {
	return len(args) > 1 && Is(args[0], command) && Is(args[1], subcommand)
}

// EmptiedSlots returns the slots whose keys a record of another server's log deletes, if it is one of these:
//
//	CLUSTER FLUSHSLOT slot [SYNC | ASYNC]               Valkey 9
//	TRIMSLOTS RANGES count first last [first last ...]  Redis 8.4
func EmptiedSlots(args [][]byte) (set slots.Set, ok bool) {
	var bounds [][]byte
	switch {
	case hasName(args, "cluster", "flushslot") && len(args) > 2:
		bounds = [][]byte{args[2], args[2]}
	case hasName(args, "trimslots", "ranges") && len(args) > 3 && len(args)%2 == 1:
		bounds = args[3:]
	}
	for ; len(bounds) > 0; bounds = bounds[2:] {
		first, firstOK := resp.ParseInt(bounds[0])
		last, lastOK := resp.ParseInt(bounds[1])
		if !firstOK || !lastOK || first < 0 || first > last || last >= slots.Count {
			return slots.Set{}, false
		}
		set = set.Union(slots.Span(slots.Slot(first), slots.Slot(last)))
	}
	return set, set != slots.Set{}
}

// lacked names the key of a command that slotkv does not have, and none of its values.
func lacked(args [][]byte) error {
	if len(args) == 1 {
		return ErrLacked
	}
	return fmt.Errorf("%w, whose key or first argument is %.100q", ErrLacked, args[1])
}

// runForeign runs a record that no log of slotkv's holds, or says why it cannot be run.
func (r *Replayer) runForeign(request *Request) error {
	args := request.Args
	emptied, empties := EmptiedSlots(args)
	switch {
	case changesNoData(args):
		return nil
	case empties:
		return r.runAs([]byte(dropCommand), []byte(emptied.String()))
	case Is(args[0], "restore-asking"): // how a node of Redis Cluster logs a key that MIGRATE has brought
		return r.runAs(append([][]byte{[]byte("restore")}, args[1:]...)...)
	case Is(args[0], "eval"), Is(args[0], "evalsha"):
		return ErrLoggedScript
	case request.command == nil:
		return lacked(args)
	}
	if err := Check(request.command, args); err != nil {
		return err
	}
	return errors.New("it has no place in a log")
}

func (r *Replayer) runAs(args ...[]byte) error {
	request := Request{Session: r.session, Args: args}
	r.engine.resolve(&request)
	return r.run(&request)
}
